"""Terms: the parts of a score. Each kind has one file, and `kinds.py` lists them."""
