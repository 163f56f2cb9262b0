"""What an unpenalised fit says beyond its estimates: errors, tests and marginal effects."""
