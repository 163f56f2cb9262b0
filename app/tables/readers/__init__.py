"""From the bytes of a file or a body to tables."""
