"""The web page and its plots."""
