"""Which rows belong together: groups, times, weights and copies, and what follows for a fit."""
