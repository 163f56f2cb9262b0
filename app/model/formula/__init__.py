"""From a formula to the options and the terms that any other fit has."""
