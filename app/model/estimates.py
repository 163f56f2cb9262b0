"""The coefficient table as it is stored, in arrays. Its rows are made when someone asks."""

from typing import Any, NamedTuple

import numpy as np

from app.core.arrays import Floats, Ints
from app.model.fitted import Model
from app.terms.contrasts import Contrasts


class Estimates(NamedTuple):
    """NaN stands for null."""

    values: Floats
    """(classes shown, contrasts), per unit of the raw values."""
    inference: Floats | None
    """(4, classes shown, contrasts): standard error, p-value, and the odds ratio's interval."""
    rows: Floats | None = None
    """The training rows in each cell of the effects' tables."""


class CoefficientTable:
    """Its rows are numbered through, one class after the other."""

    def __init__(self, model: Model, estimates: Estimates) -> None:
        self.estimates, self.contrasts = estimates, Contrasts(model.terms, model.intercept)
        self.labels = model.classes.values[-len(estimates.values) :]

    def places(self, feature: str | None = None) -> Ints:
        """Of all rows, or of one feature's."""
        kept = np.full(self.estimates.values.shape, feature is None)
        for term, run in self.contrasts.runs:
            kept[:, run] |= feature == ":".join(own.name for own in term.features)
        return np.flatnonzero(kept)

    def described(self) -> Ints:
        """The rows that a description has: of a large term, only the strongest."""
        values = self.estimates.values
        order = np.arange(values.size).reshape(values.shape)
        for term, run in self.contrasts.runs:
            if (chosen := term.described(values[:, run])) is not None:
                for own, columns in zip(order[:, run], chosen, strict=True):
                    own[: len(columns)], own[len(columns) :] = own[columns], -1
        return order[order >= 0]

    def rows(self, places: Ints) -> list[dict[str, Any]]:
        """As `description.Coefficient` documents them. JSON writes what is not finite as null."""
        inference = self.estimates.inference
        values, (outputs, indices) = (
            self.estimates.values.take(places),
            np.divmod(places, len(self.contrasts.columns)),
        )
        rest = (
            np.full((4, len(places)), np.nan)
            if inference is None
            else inference[:, outputs, indices]
        )
        with np.errstate(over="ignore"):
            numbers = np.column_stack([values, np.exp(values), *rest]).tolist()
        return [
            {
                "class": self.labels[output],
                "term": named.name,
                "feature": named.feature,
                "level": named.level,
                "estimate": estimate,
                "std_error": error,
                "p_value": p_value,
                "odds_ratio": ratio,
                "odds_ratio_low": low,
                "odds_ratio_high": high,
            }
            for output, named, (estimate, ratio, error, p_value, low, high) in zip(
                outputs.tolist(), self.contrasts.named(indices), numbers, strict=True
            )
        ]
