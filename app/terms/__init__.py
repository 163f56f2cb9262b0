"""Terms: from typed columns to the design that a model is linear in."""
