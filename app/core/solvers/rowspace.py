"""A ridge fit with far more number columns than rows, as an equal one with a column per row.

The gradient of the loss is a sum of rows, so the optimum is one too. With the standardised numbers
as Z = L·Qᵀ, where Q's columns are orthonormal, θ = Q·γ has the scores and the penalty that γ has
on L. A pivoted Cholesky factor of Z·Zᵀ is such an L.
"""

from dataclasses import replace
from itertools import accumulate, combinations_with_replacement, pairwise

import numpy as np
from scipy import linalg

from app.core.arrays import Floats
from app.core.blocks import Block, cut, join
from app.core.design import Layout
from app.core.problem import Problem
from app.core.scaling import learn_scaling
from app.core.sources import InMemory, in_threads

MOST_ROWS = 2_000
"""Beyond this, the products of all rows cost more than the passes that they save."""
MOST_CELLS = 32_000_000
"""The standardised copy may take 256 MB."""


def is_wide(problem: Problem) -> bool:
    rows, numbers = problem.scaling.rows, problem.layout.dense
    few_rows = 3 * rows <= numbers and rows <= MOST_ROWS and rows * numbers <= MOST_CELLS
    # Rounding in Z·Zᵀ hides the smallest directions, which the penalty must make harmless.
    return (
        few_rows
        and not problem.l1
        and bool(
            (problem.layout.penalties[:numbers] == 1).all()
        )  # else turning changes the penalty
        and problem.l2 > 1e-11 * problem.weight * problem.scaling.squares.sum()
    )


class RowSpace:
    def __init__(self, problem: Problem) -> None:
        scaling, layout = problem.scaling, problem.layout

        def fitted_rows(block: Block) -> Block:
            own = block.fitted()
            return own._replace(
                design=own.design.with_dense(scaling.standardise(own.design.dense.values))
            )

        blocks = list(problem.source.each(fitted_rows))
        self.parts = [block.design.dense.values for block in blocks]
        self.spans = [slice(*s) for s in pairwise(accumulate(map(len, self.parts), initial=0))]
        factor, pivots, rank, _ = linalg.lapack.dpstrf(
            self._products().T, lower=True, overwrite_a=True
        )
        factor, self.basis = np.tril(factor[:, :rank]), pivots[:rank] - 1
        self.corner = factor[:rank]

        rows = join([b._replace(design=b.design.with_dense(np.empty((b.size, 0)))) for b in blocks])
        rows = rows._replace(design=rows.design.with_dense(factor[np.argsort(pivots)]))
        others = [(1, multiple) for multiple in layout.penalties[layout.dense : -1].tolist()]
        small = Layout(
            rank, layout.classes, layout.others, layout.entries, blocks=((rank, 1.0), *others)
        )
        source = InMemory(cut(rows, small))
        as_it_is = learn_scaling(
            source, small, standardize=False, intercept=bool(scaling.free[-1]), centre=False
        )
        self.problem = replace(problem, source=source, scaling=as_it_is)

    def lift(self, gamma: Floats) -> Floats:
        """θ, from the coefficients of the small problem."""
        rank = len(self.basis)
        shares = np.zeros((len(gamma), self.spans[-1].stop))
        shares[:, self.basis] = linalg.solve_triangular(
            self.corner, gamma[:, :rank].T, trans="T", lower=True, check_finite=False
        ).T
        slopes = sum(
            shares[:, span] @ part for span, part in zip(self.spans, self.parts, strict=True)
        )
        return np.hstack([slopes, gamma[:, rank:]])

    def _products(self) -> Floats:
        """The upper triangle of Z·Zᵀ."""
        pairs = list(combinations_with_replacement(range(len(self.parts)), 2))
        products = in_threads(
            lambda pair: np.dot(self.parts[pair[0]], self.parts[pair[1]].T), pairs
        )
        upper = np.zeros((self.spans[-1].stop,) * 2)
        for (a, b), product in zip(pairs, products, strict=True):
            upper[self.spans[a], self.spans[b]] = product
        return upper
