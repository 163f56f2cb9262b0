"""A table as blocks of rows: each has its design, and what its rows carry beside that."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.design import Design, Layout, stack

BLOCK_WORK = 1 << 21
"""The matrix cells of one thread's task."""


class Columns(NamedTuple):
    """The used features as their types, which is what terms are made from."""

    numbers: Floats
    """(rows, number features), with NaN for a gap."""
    codes: Ints
    """(rows, category features). The levels of all categories are numbered through."""
    tame: bool = False
    """True only if no number is a gap, or so large that a sum of squares overflows."""
    texts: Any = None
    """(rows, text features), an array of strings, where there are such."""

    def take(self, rows: slice | Ints) -> "Columns":
        texts = None if self.texts is None else self.texts[rows]
        return Columns(self.numbers[rows], self.codes[rows], self.tame, texts)

    def chunks(self, size: int) -> list["Columns"]:
        if len(self.numbers) <= size:
            return [self]
        return [self.take(slice(at, at + size)) for at in range(0, len(self.numbers), size)]


class Rows(NamedTuple):
    """What each row carries beside its features."""

    labels: Ints
    weights: Floats
    held: Floats | None = None
    """The weight that a split has moved out of `weights`."""
    groups: Ints | None = None
    """A 64-bit key that the rows of one group share."""
    times: Floats | None = None
    layers: Ints | None = None
    """A key for the stratum of a survey that it was drawn from."""
    strata: Ints | None = None
    places: Ints | None = None
    """The row's unit, as a class and a number within it. A split holds out whole units."""

    def take(self, rows: slice | Ints) -> "Rows":
        return Rows(*[None if values is None else values[rows] for values in self])  # type: ignore[arg-type]


class Block(NamedTuple):
    design: Design
    rows: Rows
    columns: Columns | None = None
    seed: int = 0
    """It differs between the blocks of a table."""
    standardised: Floats | None = None
    """A copy of the dense piece that a small table keeps for its Hessians."""

    @property
    def size(self) -> int:
        return len(self.rows.labels)

    def take(self, rows: slice | Ints) -> "Block":
        return Block(
            self.design.take(rows),
            self.rows.take(rows),
            self.columns and self.columns.take(rows),
            self.seed,
            None if self.standardised is None else self.standardised[rows],
        )

    def carrying(self, **changes: Floats | None) -> "Block":
        return self._replace(rows=self.rows._replace(**changes))  # type: ignore[arg-type]

    def bare(self) -> "Block":
        """With only what a solver needs."""
        return self._replace(rows=Rows(*self.rows[:3]), columns=None)

    def fitted(self) -> "Block":
        """The rows that have a weight, bare."""
        weights = self.rows.weights
        return self.bare() if weights.all() else self.bare().take(np.flatnonzero(weights))

    def chunks(self, size: int) -> Iterator["Block"]:
        """Views of about equal length, none much longer than `size`."""
        count = max(1, round(self.size / size))
        if count == 1:
            yield self
            return
        for start, stop in pairwise(self.size * i // count for i in range(count + 1)):
            yield self.take(slice(start, stop))


def cut(block: Block, layout: Layout) -> list[Block]:
    """Cut a block into tasks for threads, each long enough to be worth its own Hessian."""
    work = block.size * layout.row_work
    if work < BLOCK_WORK // 2:
        return [block] if block.size else []
    pairs = max(1, min(round(work / (2 * BLOCK_WORK)), block.size // (16 * layout.width)))
    chunks = block.chunks(-(-block.size // (2 * pairs)))
    return [chunk._replace(seed=block.seed + i) for i, chunk in enumerate(chunks)]


def join(blocks: Sequence[Block]) -> Block:
    """As one block, with only the design, the labels and the weights."""
    labels = np.concatenate([block.rows.labels for block in blocks])
    weights = np.concatenate([block.rows.weights for block in blocks])
    return Block(stack([block.design for block in blocks]), Rows(labels, weights))
