"""A number column as a straight line."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from app.core.arrays import Floats
from app.core.blocks import Columns
from app.core.pieces import Dense
from app.errors import BadInputError, quote
from app.options import Coding
from app.tables.schema.feature import Feature
from app.tables.schema.schema import Schema
from app.tables.table import selector
from app.terms.term import Contrast, Encoder, Term, positions

_FAR_FROM_ZERO = 1e-4
"""A range this small beside its middle, as of timestamps, would lose digits in a sum of squares."""
_ORDINARY_SIZES = (1e-6, 1e9)
"""Columns of such sizes are used as they are, which spares a copy."""
_LARGEST_UNSCALED = 1e120
"""Squares of larger numbers, times weights, overflow."""
_REACH = 1e150
"""A row with a larger number is scaled down, which keeps its score finite and of the same sign."""


@dataclass(frozen=True)
class Number(Term):
    kind = "number"
    dense = True

    origin: float = 0.0
    unit: float = 1.0
    """The design holds (x - origin) / unit, and the two fields below are on that scale."""
    mean: float = 0.0
    """It fills gaps."""
    deviation: float = 1.0

    @classmethod
    def propose(cls, schema: Schema, coding: Coding) -> Sequence[Self]:
        numbers = (feature for feature in schema.numbers if feature.kind == "number")
        return [cls((feature,), *_conversion(feature, coding)) for feature in numbers]

    @classmethod
    def encoder(cls, terms: Sequence[Self], schema: Schema) -> Encoder:
        chosen = selector(positions(terms, schema.numbers))
        origins, units, fills = np.array([(t.origin, t.unit, t.mean) for t in terms]).T
        converts = bool(origins.any() or (units != 1).any())

        def encode(columns: Columns) -> Dense:
            numbers = columns.numbers[:, chosen]
            if converts:
                with np.errstate(over="ignore", invalid="ignore"):
                    numbers = (numbers - origins) / units
            if converts or not columns.tame:
                numbers = np.where(np.isnan(numbers), fills, numbers)
                if max(numbers.max(initial=0), -numbers.min(initial=0)) > _REACH:
                    np.nan_to_num(numbers, copy=False)
                    numbers /= np.maximum(np.abs(numbers).max(axis=1, keepdims=True) / _REACH, 1)
            return Dense(numbers, len(terms))

        return encode

    @property
    def slope(self) -> float:
        return 1 / self.unit

    def contrasts(self) -> list[Contrast]:
        return [Contrast(origin=self.origin, unit=self.unit)]

    def settled(self, means: Floats, deviations: Floats) -> Self:
        moments = means.item(), deviations.item()
        return type(self)(self.features, self.origin, self.unit, *moments, place=self.place)

    def summary(self) -> dict[str, Any]:
        mean = self.origin + self.unit * self.mean
        return {"mean": mean, "deviation": self.unit * self.deviation}


def _conversion(feature: Feature, coding: Coding) -> tuple[float, float]:
    """An origin and a unit that tame extreme offsets and sizes. A power of two loses no digit."""
    low, high = feature.low or 0.0, feature.high or 0.0
    middle, reach = low / 2 + high / 2, high / 2 - low / 2
    origin = middle if coding.centre and 0 < reach < _FAR_FROM_ZERO * abs(middle) else 0.0
    size = max(abs(low - origin), abs(high - origin))
    if not coding.standardize and size > _LARGEST_UNSCALED:
        detail = (
            f"Column {quote(feature.name)} is too large to fit as it is. Leave `standardize` on."
        )
        raise BadInputError("overflow", detail)
    extreme = coding.standardize and size and not _ORDINARY_SIZES[0] < size < _ORDINARY_SIZES[1]
    return origin, math.ldexp(0.5, math.frexp(size)[1]) if extreme else 1.0
