"""The `logitd` command: the server, and a client for it."""
