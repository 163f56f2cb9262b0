"""The Open Inference Protocol, with its binary tensor extension."""
