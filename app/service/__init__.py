"""Train, predict, evaluate and promote: what every interface calls."""
