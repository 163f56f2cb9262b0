"""The fitted model, the recipe that makes one, and its report."""
