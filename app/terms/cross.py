"""Two categories, one of them of many levels: an effect for each combination that recurs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.blocks import Columns
from app.core.pieces import Coded
from app.tables.schema.feature import OTHER_LEVEL, Feature
from app.tables.schema.schema import Schema
from app.terms.strongest import strongest, strongest_of_all
from app.terms.term import Contrast, Encoder, Term, positions

_DESCRIBED = 4


@dataclass(frozen=True, eq=False)
class Cross(Term):
    """A last column is for all other combinations. That one is rare or new often says much."""

    kind = "cross"
    keyed = True

    keys: Sequence[int]
    """As `combinations_of` gives them, in rising order."""

    @classmethod
    def encoder(cls, terms: Sequence[Self], schema: Schema) -> Encoder:
        sides = list(zip(*(positions(terms, schema.categories, i) for i in (0, 1)), strict=True))
        spans, width = schema.spans, sum(term.width for term in terms)
        # Each term's keys are moved past those of the one before, so that one search serves all.
        ends = np.cumsum([_codes(term.features[0]) * _codes(term.features[1]) for term in terms])
        origins, others = np.append(0, ends[:-1]), np.cumsum([term.width for term in terms]) - 1
        runs = zip(terms, origins, ends, strict=True)
        known = np.concatenate(
            [np.append(origin + np.array(t.keys), end - 1) for t, origin, end in runs]
        )

        def encode(columns: Columns) -> Coded:
            keys = origins + combinations_of(columns.codes, sides, spans)
            places = known.searchsorted(keys)
            return Coded(
                np.where(known.take(places) == keys, places, others).astype(np.int32), width
            )

        return encode

    @property
    def width(self) -> int:
        return len(self.keys) + 1

    def contrasts(self) -> list[Contrast]:
        return list(map(Contrast, [*self._names(self.keys), OTHER_LEVEL], range(self.width)))

    def described(self, estimates: Floats) -> list[Ints]:
        return strongest(estimates, _DESCRIBED)

    def listed(self, coefficients: Floats) -> tuple[list[str], Floats]:
        chosen = strongest_of_all(coefficients[:, :-1])
        return self._names([self.keys[i] for i in chosen]), coefficients[:, chosen].T

    def _names(self, keys: Sequence[int]) -> list[str]:
        first, second = (feature.coded_levels for feature in self.features)
        return [
            f"{first[key // (len(second) + 1)]}:{second[key % (len(second) + 1)]}" for key in keys
        ]


def combinations_of(codes: Ints, sides: Sequence[tuple[int, int]], spans: Sequence[slice]) -> Ints:
    """(rows, sides): first level × the second category's number of codes + second level."""
    starts, stops = np.array([(span.start, span.stop) for span in spans], np.int64).T
    own, (first, second) = codes - starts, np.array(sides).T
    keys: Ints = own[:, first] * (stops - starts)[second] + own[:, second]
    return keys


def _codes(feature: Feature) -> int:
    return len(feature.coded_levels) + 1
