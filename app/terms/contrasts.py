"""A model's coefficients as a reader knows them: named, in raw units, against a reference."""

from functools import cached_property
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Ints
from app.terms.term import Contrast, Term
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
        self.intercept, self._members = intercept, terms.in_order()
        self._all, sizes = [Contrast()], [1]  # the intercept's comes first
        for term, _ in self._members:
            self._all += (listed := term.contrasts())
            sizes.append(len(listed))
        self._owners = np.arange(len(sizes)).repeat(sizes)
        starts = np.array([terms.width - 1, *(span.start for _, span in self._members)]).repeat(
            sizes
        )
        # None, where there is nothing to compare with, becomes NaN.
        own, against, origins, units = (
            np.array(list(map(itemgetter(field), self._all)), float) for field in range(1, 5)
        )
        self._columns, self._is_reference = starts + own.astype(np.intp), own == against
        self._into_intercept = np.zeros(terms.width)
        self._into_intercept[self._columns] = np.where(self._is_reference, 1.0, -origins / units)
        self._kept = kept = np.flatnonzero(~self._is_reference)[1 - intercept :]
        self.columns, self.units = self._columns[kept], units[kept]
        self._compared = np.flatnonzero(~np.isnan(against[kept]))
        self._against = (starts + against)[kept[self._compared]].astype(np.intp)

    @cached_property
    def shown(self) -> list[Named]:
        return self.named(np.arange(len(self.columns)))

    @cached_property
    def references(self) -> list[Named]:
        return self._named(np.flatnonzero(self._is_reference))

    @cached_property
    def runs(self) -> list[tuple[Term, slice]]:
        """Each term's rows."""
        edges = self._owners[self._kept].searchsorted(np.arange(1, len(self._members) + 2)).tolist()
        return [
            (term, slice(*ends))
            for (term, _), ends in zip(self._members, pairwise(edges), strict=True)
        ]

    def named(self, rows: Ints) -> list[Named]:
        return self._named(self._kept[rows])

    def _named(self, places: Ints) -> list[Named]:
        names = [None, *(":".join(f.name for f in term.features) for term, _ in self._members)]
        found = (own.tolist() for own in (places, self._owners[places], self._columns[places]))
        return [
            Named(names[owner], self._all[place].level, column, self._all[place].name)
            for place, owner, column in zip(*found, strict=True)
        ]

    def of(self, coefficients: Floats) -> Floats:
        """From rows of the design's coefficients to the table's, each still times its unit."""
        result = coefficients[:, self.columns]
        result[:, self._compared] -= coefficients[:, self._against]
        if self.intercept:
            result[:, 0] += coefficients @ self._into_intercept
        return result
