"""A date, as a trend over the years and as its place in the calendar. Its column holds seconds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from app.core.arrays import Floats
from app.core.blocks import Columns
from app.core.pieces import Coded
from app.options import Coding
from app.tables.schema.calendar import CYCLES, YEAR, iso, place_in
from app.tables.schema.schema import Schema
from app.terms.number import Number
from app.terms.term import Contrast, Encoder, Term, positions


@dataclass(frozen=True)
class Trend(Number):
    """Years since the first date of training."""

    kind = "trend"

    @classmethod
    def propose(cls, schema: Schema, coding: Coding) -> Sequence[Self]:
        return [cls((feature,), feature.low or 0.0, YEAR) for feature in schema.dates]

    def contrasts(self) -> list[Contrast]:
        return [Contrast("trend per year")]

    def listed(self, coefficients: Floats) -> tuple[list[str], Floats]:
        ends = [self.origin, self.features[0].high or 0.0]
        years = (np.array(ends) - self.origin) / YEAR
        return [f"trend at {iso(end)}" for end in ends], np.outer(years - self.mean, coefficients)

    def summary(self) -> dict[str, Any]:
        return {}


@dataclass(frozen=True)
class Cycle(Term):
    """The month, weekday or hour. It has an effect for each that training met, and a last one for
    the others and for gaps."""

    kind = "cycle"

    cycle: str
    places: Sequence[int]
    reference: int | None

    @classmethod
    def propose(cls, schema: Schema, coding: Coding) -> Sequence[Self]:
        return [
            cls((feature,), cycle, places, 0 if coding.intercept else None)
            for feature in schema.dates
            for cycle, places in zip(CYCLES, feature.cycles, strict=True)
            if len(places) > 1
        ]

    @classmethod
    def encoder(cls, terms: Sequence[Self], schema: Schema) -> Encoder:
        parts, width = [], 0
        for term, position in zip(terms, positions(terms, schema.numbers), strict=True):
            codes = np.full(len(CYCLES[term.cycle]) + 1, width + term.width - 1, np.int32)
            codes[list(term.places)] = width + np.arange(len(term.places))
            parts.append((codes, term.cycle, position))
            width += term.width

        def encode(columns: Columns) -> Coded:
            found = [own[place_in(cycle, columns.numbers[:, j])] for own, cycle, j in parts]
            return Coded(np.stack(found, axis=1), width)

        return encode

    @property
    def width(self) -> int:
        return len(self.places) + 1

    @property
    def names(self) -> list[str]:
        return [CYCLES[self.cycle][place] for place in self.places]

    def contrasts(self) -> list[Contrast]:
        return [Contrast(name, column, self.reference) for column, name in enumerate(self.names)]

    def complete(self, coefficients: Floats, means: Floats) -> None:
        coefficients[:, means == 0] = (coefficients @ means)[:, None]

    def listed(self, coefficients: Floats) -> tuple[list[str], Floats]:
        own = coefficients[:, :-1].T
        return self.names, own - own.mean(axis=0)
