"""Train, predict, evaluate and promote: what every interface calls. It knows nothing of HTTP."""
