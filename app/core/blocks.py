"""The design matrix as row blocks.

With n rows, p number columns, c categories and k outputs (one for two classes):

    numbers       (n, p)      gaps hold 0; the last columns are the 0/1 flags of the gaps
    codes         (c, n)      each category's level, as its column in the design; stored by row
    coefficients  (k, width)  numbers, then every category's levels, then the intercept
    scores        (k, n)

Categories stay codes: the 0/1 columns that they stand for are never built.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]
Ints = NDArray[Any]
Mask = NDArray[np.bool_]

# Work is counted in matrix cells. A piece stays in cache; a block is one thread's task.
PIECE_WORK = 1 << 19
BLOCK_WORK = 1 << 21


@dataclass(frozen=True)
class Layout:
    numbers: int
    classes: int
    levels: tuple[int, ...] = ()
    gaps: tuple[int, ...] = ()
    """For each flag at the end of `numbers`, the column whose gaps it marks."""

    @cached_property
    def outputs(self) -> int:
        return 1 if self.classes == 2 else self.classes

    @cached_property
    def width(self) -> int:
        return self.numbers + sum(self.levels) + 1

    @cached_property
    def categories(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(accumulate(self.levels, initial=self.numbers))]

    @cached_property
    def flags(self) -> slice:
        return slice(self.numbers - len(self.gaps), self.numbers)

    @cached_property
    def row_work(self) -> int:
        return self.numbers + self.outputs * (6 + 3 * len(self.levels))

    @cached_property
    def piece_rows(self) -> int:
        return max(PIECE_WORK // self.row_work, 8 * min(self.outputs, 32))


class Block(NamedTuple):
    numbers: Floats
    codes: Ints
    labels: Ints
    weights: Floats
    held: Floats | None = None
    """Weights of the held-out rows, whose own `weights` are then 0."""
    ranks: Ints | None = None
    """Each row's place in its class after a shuffle; splits are made from it."""
    seed: int = 0
    standardised: Floats | None = None
    """A copy of `numbers` that a small table keeps for its Hessians."""

    @property
    def rows(self) -> int:
        return len(self.labels)

    def take(self, rows: slice | Ints) -> "Block":
        return Block(
            self.numbers[rows],
            self.codes.T[rows].T,
            self.labels[rows],
            self.weights[rows],
            None if self.held is None else self.held[rows],
            None if self.ranks is None else self.ranks[rows],
            self.seed,
            None if self.standardised is None else self.standardised[rows],
        )

    def fitted(self) -> "Block":
        """The rows that have a weight."""
        return self if self.weights.all() else self.take(np.flatnonzero(self.weights))

    def pieces(self, size: int) -> Iterator["Block"]:
        """Views of about equal length, none much longer than `size`."""
        count = max(1, round(self.rows / size))
        if count == 1:
            yield self
            return
        for start, stop in pairwise(self.rows * i // count for i in range(count + 1)):
            yield self.take(slice(start, stop))


def cut(block: Block, layout: Layout) -> list[Block]:
    """Cut a block into tasks for threads, each long enough to be worth its own Hessian."""
    work = block.rows * layout.row_work
    if work < BLOCK_WORK // 2:
        return [block] if block.rows else []
    pairs = max(1, min(round(work / (2 * BLOCK_WORK)), block.rows // (16 * layout.width)))
    pieces = block.pieces(-(-block.rows // (2 * pairs)))
    return [piece._replace(seed=block.seed + i) for i, piece in enumerate(pieces)]


def join(blocks: list[Block]) -> Block:
    """As one block, with only what a fit needs."""
    return Block(
        np.concatenate([block.numbers for block in blocks]),
        np.concatenate([block.codes.T for block in blocks]).T,
        np.concatenate([block.labels for block in blocks]),
        np.concatenate([block.weights for block in blocks]),
    )


def scores_of(coefficients: Floats, numbers: Floats, codes: Ints) -> Floats:
    """coefficients @ design.T"""
    scores = product(coefficients[:, : numbers.shape[1]], numbers.T)
    scores += coefficients[:, -1:]
    if count := len(codes):
        effects = coefficients.take(codes.T, axis=1).reshape(-1, count)
        scores += np.dot(effects, ones(count)).reshape(scores.shape)
    return scores


def product(left: Floats, right: Floats) -> Floats:
    # `dot` lets other threads run, but copies a strided matrix; `matmul` does neither.
    result: Floats = np.dot(left, right) if right.flags.forc else left @ right
    return result


@lru_cache(maxsize=8)
def ones(count: int) -> Floats:
    return np.ones(count)
