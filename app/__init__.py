"""logitd: logistic regression as a REST service."""

__version__ = "0.2.0"
