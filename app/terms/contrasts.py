"""A model's coefficients as a reader knows them: named, in raw units, against a reference."""

from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats
from app.terms.terms import Terms

INTERCEPT = "(intercept)"


class Named(NamedTuple):
    feature: str | None
    level: str | None
    column: int
    """In the design."""
    title: str | None = None

    @property
    def name(self) -> str:
        if self.title or self.feature is None:
            return self.title or INTERCEPT
        return self.feature if self.level is None else f"{self.feature}={self.level}"


class Contrasts:
    """The rows of the coefficient table: the intercept, then each term's."""

    def __init__(self, terms: Terms, intercept: bool) -> None:
        self.intercept = intercept
        self.shown = [Named(None, None, terms.width - 1)] if intercept else []
        self.references: list[Named] = []
        units, self._compared, self._against = [1.0] * intercept, [], []
        self._into_intercept = np.zeros(terms.width)
        for term, span in terms.in_order():
            name = ":".join(feature.name for feature in term.features)
            for level, column, against, origin, unit, title in term.contrasts():
                named = Named(name, level, span.start + column, title)
                if column == against:
                    self.references.append(named)
                    self._into_intercept[named.column] = 1.0
                    continue
                if against is not None:
                    self._compared.append(len(self.shown))
                    self._against.append(span.start + against)
                self._into_intercept[named.column] = -origin / unit
                self.shown.append(named)
                units.append(unit)
        self.columns = np.array([named.column for named in self.shown], np.intp)
        self.units = np.array(units)

    def of(self, coefficients: Floats) -> Floats:
        """From rows of the design's coefficients to the table's, each still times its unit."""
        result = coefficients[:, self.columns]
        result[:, self._compared] -= coefficients[:, self._against]
        if self.intercept:
            result[:, 0] += coefficients @ self._into_intercept
        return result
