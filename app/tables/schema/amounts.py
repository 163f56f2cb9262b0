"""The cells of a model's number columns, held against what training saw there."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from app.core.arrays import Floats, Ints
from app.errors import quote
from app.tables.cells import Cell, fold
from app.tables.numbers import is_number
from app.tables.schema.feature import Feature
from app.tables.schema.levels import truth
from app.tables.table import Table

_TAME = 1e140
"""Squares of numbers up to this size can be summed without overflow."""


class Range:
    """A number is far outside training's range if it is further from it than the range is wide.
    New rows often pass the ends by a little, and a change of unit passes them by much."""

    def __init__(self, features: Sequence[Feature]) -> None:
        low = np.array([-np.inf if f.low is None else f.low for f in features])
        high = np.array([np.inf if f.high is None else f.high for f in features])
        with np.errstate(over="ignore"):
            width = np.where(high > low, high - low, np.abs(high))
            self.low, self.high = low - width, high + width
        self._tame_low, self._tame_high = np.maximum(self.low, -_TAME), np.minimum(self.high, _TAME)

        self.tame_in_training = not any(f.gaps for f in features) and self.holds(
            np.array([low, high])
        )

    def holds(self, numbers: Floats) -> bool:
        """Whether none is far outside, a gap, or too large to be tame."""
        inside = numbers >= self._tame_low
        inside &= numbers <= self._tame_high
        return bool(np.count_nonzero(inside) == inside.size)

    def count_outside(self, numbers: Floats) -> Ints:
        counts: Ints = ((numbers < self.low) | (numbers > self.high)).sum(axis=0)
        return counts


def respell(table: Table, features: Sequence[Feature], positions: Sequence[int]) -> Table:
    """With 1 and 0 for words such as true and no, in the features that were 0 or 1 in training."""
    words = dict(table.words)
    for feature, position in zip(features, positions, strict=True):
        if position in words and feature.binary:
            words[position] = list(map(_as_binary, words[position]))
        elif position in words and feature.refuses_percent:
            _refuse_percent(table, position)
    return replace(table, words=words)


def _as_binary(cell: Cell) -> Cell:
    meant = truth(cell) if isinstance(cell, str) else None
    return cell if meant is None else float(meant)


def _refuse_percent(table: Table, position: int) -> None:
    for code, cell in enumerate(table.words[position]):
        if isinstance(cell, str) and "%" in fold(cell) and is_number(cell):
            for row in np.flatnonzero(table.cells[:, position] == code)[:1]:
                problem = (
                    f"holds {quote(cell)}, but training had numbers above 1 with no percent sign "
                    "there, so it has two readings. Write it as they were written."
                )
                raise table.cell_error("ambiguous_number", row, position, problem)
