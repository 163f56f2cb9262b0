"""Holding rows out, and judging predictions on them."""
