"""The design matrix of some rows, as pieces side by side.

With n rows and k outputs (one for two classes):

    design        (n, width)  a dense piece, which may be empty; the other pieces; the intercept
    coefficients  (k, width)
    scores        (k, n)

The intercept's column of ones is not stored.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.pieces import Dense, Piece

CHUNK_WORK = 1 << 19
"""Work is counted in matrix cells. This much stays in a core's cache."""
WIDE_FROM = 2_000
"""With more sparse columns, a pass over the rows is cheap beside any matrix of their products."""
_WIDE_CHUNK_SCORES = 1 << 22


class Design(NamedTuple):
    dense: Dense
    others: Sequence[Piece] = ()

    def spans(self) -> Iterator[tuple[slice, Piece]]:
        """Every piece, with the columns that it holds."""
        stop = 0
        for piece in (self.dense, *self.others):
            start, stop = stop, stop + piece.width
            yield slice(start, stop), piece

    def take(self, rows: slice | Ints) -> "Design":
        return Design(self.dense.take(rows), [piece.take(rows) for piece in self.others])

    def with_dense(self, values: Floats) -> "Design":
        return Design(Dense.of(values), self.others)

    def times(self, coefficients: Floats) -> Floats:
        """coefficients @ design.T"""
        start = self.dense.width
        scores = self.dense.times(coefficients[:, :start])
        scores += coefficients[:, -1:]
        for piece in self.others:
            scores += piece.times(coefficients[:, start : (start := start + piece.width)])
        return scores

    def transposed_times(self, values: Floats) -> Floats:
        """values @ design"""
        sums = [piece.transposed_times(values) for piece in (self.dense, *self.others)]
        return np.concatenate([*sums, values.sum(axis=1, keepdims=True)], axis=1)


def stack(designs: Sequence[Design]) -> Design:
    others = zip(*(design.others for design in designs), strict=True)
    return Design(
        Dense.stack([design.dense for design in designs]),
        [type(pieces[0]).stack(pieces) for pieces in others],
    )


@dataclass(frozen=True)
class Layout:
    """What a solver knows of a design before it sees any row."""

    dense: int
    classes: int
    others: int = 0
    """Columns outside the dense piece, apart from the intercept."""
    entries: int = 0
    """About how many of those a row has."""
    gaps: tuple[int, ...] = ()
    flags: tuple[int, ...] = ()
    """Dense columns that hold 0 for a gap, and the dense 0/1 columns that mark those gaps."""
    fixed: tuple[int, ...] = ()
    """Dense columns whose coefficient is 1, as an offset's is."""
    blocks: tuple[tuple[int, float], ...] = field(default=(), repr=False)
    """The penalty by block: each run of columns as (how many, multiple of λ). Else all have 1."""
    texts: tuple[tuple[int, int], ...] = ()
    """Where each text's columns start and stop. Every fit weighs them by its own rows."""

    @cached_property
    def outputs(self) -> int:
        return 1 if self.classes == 2 else self.classes

    @cached_property
    def width(self) -> int:
        return self.dense + self.others + 1

    @cached_property
    def penalties(self) -> Floats:
        """Each column's multiple of λ. The intercept is free."""
        counts, multiples = zip(*(self.blocks or [(self.width - 1, 1.0)]), (1, 0.0), strict=True)
        return np.repeat(multiples, counts)

    @cached_property
    def wide(self) -> bool:
        return self.others * (self.outputs if self.texts else 1) > WIDE_FROM

    @cached_property
    def row_work(self) -> int:
        return self.dense + self.outputs * (6 + 3 * self.entries)

    @cached_property
    def chunk_rows(self) -> int:
        """Every chunk makes a whole gradient, so a wide design needs long ones."""
        fewest = min(8 * self.others, _WIDE_CHUNK_SCORES // self.outputs) * self.wide
        return max(CHUNK_WORK // self.row_work, 8 * min(self.outputs, 32), fewest)
