"""Formulas in R's notation, parsed against a closed list and never evaluated as code."""
