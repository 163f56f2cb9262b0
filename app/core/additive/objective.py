"""The penalised loss of a sum of effects.

θ is (outputs, 1 + shapes): the intercept, then every effect's shapes. The design has a 0/1 column
for each cell of each effect, and the bases map θ to its coefficients.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from app.core.additive.bases import Effect
from app.core.arrays import Floats, Ints
from app.core.blocks import Block, Rows
from app.core.design import Design
from app.core.loss import cross_entropy
from app.core.pieces import Coded, Dense
from app.core.problem import Point
from app.core.sources import Source
from app.core.sparse import Sparse


class Effects:
    def __init__(self, members: Sequence[Effect]) -> None:
        self.members = list(members)
        self.cells, self.shapes = (
            [slice(*ends) for ends in pairwise(accumulate(sizes, initial=first))]
            for first, sizes in enumerate([e.basis.shape[axis] for e in members] for axis in (0, 1))
        )
        blocks = [block for effect in members for block in effect.blocks]
        self.block_shapes, self.block_widths = np.array(blocks, np.intp).reshape(-1, 2).T
        self.width = 1 + int(self.block_widths.sum())

    def coefficients(self, theta: Floats) -> Floats:
        """Of the design: every cell's score, then the intercept."""
        tables = (
            e.basis @ theta[:, span].T for e, span in zip(self.members, self.shapes, strict=True)
        )
        return np.concatenate([*tables, theta[:, :1].T]).T

    def gradient(self, sums: Floats) -> Floats:
        """The transpose of `coefficients`."""
        parts = (sums[:, span] @ e.basis for e, span in zip(self.members, self.cells, strict=True))
        return np.concatenate([sums[:, -1:], *parts], axis=1)


def design_of(cells: Sequence[Ints], sizes: Sequence[int]) -> Design:
    """From each effect's cell for every row, and its number of cells."""
    codes = np.empty((len(cells[0]), len(cells)), np.int32)
    for index, start in enumerate(accumulate(sizes[:-1], initial=0)):
        np.add(cells[index], start, out=codes[:, index], casting="unsafe")
    return Design(Dense.of(np.empty((len(codes), 0))), [Sparse.of_coded(Coded(codes, sum(sizes)))])


def residuals(scores: Floats, rows: Rows, one_vs_rest: bool) -> tuple[Floats, Floats]:
    """As `cross_entropy`, where one-vs-rest sums a two-class loss for each class."""
    if not one_vs_rest:
        return cross_entropy(scores, rows.labels)
    truths = rows.labels == np.arange(len(scores))[:, None]
    losses, slopes = cross_entropy(scores.reshape(1, -1), truths.ravel().astype(np.intp))
    return losses.reshape(scores.shape).sum(axis=0), slopes.reshape(scores.shape)


@dataclass(frozen=True)
class Objective:
    source: Source[Block]
    effects: Effects
    ridge: Floats
    one_vs_rest: bool

    def at(self, theta: Floats) -> Point:
        coefficients, one_vs_rest = self.effects.coefficients(theta), self.one_vs_rest

        def one_pass(block: Block) -> tuple[float, float, Floats]:
            design, rows = block.design, block.rows
            losses, slopes = residuals(design.times(coefficients), rows, one_vs_rest)
            held = 0.0 if rows.held is None else float(losses @ rows.held)
            return (
                float(losses @ rows.weights),
                held,
                design.transposed_times(slopes * rows.weights),
            )

        loss, held, sums = self.source.sum(one_pass)
        pull = self.ridge * theta
        value = loss + float(np.vdot(pull, theta)) / 2
        return Point(theta, value, self.effects.gradient(sums) + pull, loss, held)
