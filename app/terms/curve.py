"""A number column as a curve: straight between its points, and level beyond them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from app.core.arrays import Floats
from app.core.blocks import Columns
from app.core.pieces import Coded
from app.tables.schema.feature import MISSING_LEVEL
from app.tables.schema.schema import Schema
from app.tables.table import selector
from app.terms.ruler import Ruler
from app.terms.term import Contrast, Encoder, Term, positions


@dataclass(frozen=True)
class Curve(Term):
    """It has a coefficient for each point, and a last one for gaps."""

    kind = "curve"
    entries = 2

    points: Sequence[float]
    shown: Sequence[int]
    reference: int
    """The points that the coefficient table lists, and the one that it compares them with."""
    mean: float | None
    deviation: float | None

    @classmethod
    def encoder(cls, terms: Sequence[Self], schema: Schema) -> Encoder:
        chosen, ruler = selector(positions(terms, schema.numbers)), Ruler([t.points for t in terms])
        width = sum(term.width for term in terms)

        def encode(columns: Columns) -> Coded:
            cells, shares = ruler.locate(columns.numbers[:, chosen], columns.tame)
            codes = np.concatenate([cells, cells + 1], axis=1)
            return Coded(codes, width, np.concatenate([1.0 - shares, shares], axis=1))

        return encode

    @property
    def width(self) -> int:
        return len(self.points) + 1

    def grid(self) -> Sequence[Sequence[float]]:
        return [self.points]

    def contrasts(self) -> list[Contrast]:
        listed = [(self.features[0].spelt(self.points[index]), index) for index in self.shown]
        listed += [(MISSING_LEVEL, len(self.points))] * self.features[0].gaps
        return [Contrast(level, column, self.reference) for level, column in listed]

    def listed(self, coefficients: Floats) -> tuple[list[str], Floats] | None:
        if self.features[0].kind != "date":
            return None
        names = [f"trend at {self.features[0].spelt(self.points[index])}" for index in self.shown]
        return names, coefficients[:, list(self.shown)].T

    def summary(self) -> dict[str, Any]:
        reference = self.features[0].spelt(self.points[self.reference])
        return {"mean": self.mean, "deviation": self.deviation, "reference": reference}
