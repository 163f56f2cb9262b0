"""HTTP: routes, keys, limits, metrics and the Open Inference Protocol."""
