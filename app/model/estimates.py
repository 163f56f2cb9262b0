"""The coefficient table as it is stored, in arrays. Its rows are made when someone asks."""

from typing import Any, NamedTuple

import numpy as np

from app.core.arrays import Floats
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


def coefficient_rows(model: Model, estimates: Estimates) -> list[dict[str, Any]]:
    """As `description.Coefficient` documents them. JSON writes what is not finite as null."""
    values, shown = estimates.values, Contrasts(model.terms, model.intercept).shown
    inference = estimates.inference
    if inference is None:
        inference = np.broadcast_to(np.nan, (4, *values.shape))
    with np.errstate(over="ignore"):
        columns = np.stack([values, np.exp(values), *inference], axis=-1).tolist()
    return [
        {
            "class": label,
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
        for label, rows in zip(model.classes.values[-len(values) :], columns, strict=True)
        for named, (estimate, ratio, error, p_value, low, high) in zip(shown, rows, strict=True)
    ]
