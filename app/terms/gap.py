"""That a number is missing, as an effect of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from app.core.pieces import Dense
from app.options import Coding
from app.tables.schema.feature import MISSING_LEVEL
from app.tables.schema.schema import Schema
from app.terms.term import Contrast, Encoder, Term, positions


@dataclass(frozen=True)
class Gap(Term):
    kind = "gap"
    dense = True
    marks_gaps = True

    @classmethod
    def propose(cls, schema: Schema, coding: Coding) -> Sequence[Self]:
        return [cls((feature,)) for feature in schema.numbers if feature.gaps]

    @classmethod
    def encoder(cls, terms: Sequence[Self], schema: Schema) -> Encoder:
        chosen = np.array(positions(terms, schema.numbers))
        return lambda columns: Dense(np.isnan(columns.numbers[:, chosen]), len(chosen))

    @property
    def slope(self) -> float:
        return 0.0

    def contrasts(self) -> list[Contrast]:
        return [Contrast(MISSING_LEVEL)]
