"""Unpenalised fits, and how uncertain their estimates are."""
