"""The loss's second derivatives in θ, as sums over blocks, in three degrees of detail."""

from dataclasses import replace
from enum import IntEnum
from itertools import combinations, combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from app.core.arrays import Floats, Mask
from app.core.blocks import Block
from app.core.design import Design
from app.core.loss import class_probabilities
from app.core.pieces import Dense, Piece
from app.core.problem import Problem
from app.core.scaling import Scaling
from app.errors import BadInputError
from app.limits import MAX_HESSIAN_SIDE

_SMALL_CELLS = 500_000
"""Up to this size, a standardised copy of the dense piece costs less than making it each time."""
_FEWEST_CHUNK_ROWS = 512
"""Fewer rows do not pay for adding their products to a large matrix."""
_NEGLIGIBLE_SHARE = 1e-12


class Detail(IntEnum):
    DIAGONAL = 0  # (k, m)
    BY_CLASS = 1  # (k, m, m)
    FULL = 2  # (k·m, k·m)


class Hessian(NamedTuple):
    detail: Detail
    values: Floats
    columns: Mask
    """The m design columns that it covers."""
    rounding: float
    """How far rounding may have moved an entry, relative to the diagonal."""


def hessian(
    problem: Problem,
    theta: Floats,
    detail: Detail = Detail.FULL,
    columns: Mask | None = None,
    dtype: Any = np.float64,
) -> Hessian:
    scaling = problem.scaling
    columns = scaling.free if columns is None else columns
    coefficients = scaling.coefficients(theta)
    if detail is Detail.DIAGONAL:
        diagonal = problem.source.sum(lambda block: _diagonal(block, coefficients, scaling))
        return Hessian(detail, diagonal[:, columns], columns, 1e-12)
    grams = _Grams(scaling, columns, dtype)
    if detail is Detail.FULL:
        check_size(len(theta) * int(columns.sum()))
    values = problem.source.sum(lambda block: grams.of_loss(block, coefficients, detail))
    values = grams.chosen(values)
    if detail is Detail.FULL:
        side = len(theta) * int(columns.sum())
        values = values.transpose(0, 2, 1, 3).reshape(side, side)
    return Hessian(detail, values, columns, 8 * float(np.finfo(dtype).eps))


def prepared(problem: Problem, dtype: Any) -> Problem:
    """The same problem, for several Hessians in this precision."""
    scaling = problem.scaling
    if scaling.rows * scaling.layout.dense > _SMALL_CELLS:
        return problem
    blocks = problem.source.map(
        lambda b: b._replace(standardised=scaling.standardise(b.design.dense.values, dtype))
    )
    return replace(problem, source=blocks)


def gram(problem: Problem) -> Floats:
    """design.T @ diag(weights) @ design, standardised, over the free columns."""
    grams = _Grams(problem.scaling, problem.scaling.free, np.float64)
    check_size(int(problem.scaling.free.sum()))
    return grams.chosen(problem.source.sum(grams.of_weights))


def check_size(side: int) -> None:
    if side > MAX_HESSIAN_SIDE:
        detail = (
            f"This fit needs {side:,} coefficients at once; without a ridge penalty, or with a "
            f"lasso, the limit is {MAX_HESSIAN_SIDE:,}. Raise `regularization`, set `l1_ratio` "
            "to 0, or use fewer columns."
        )
        raise BadInputError("too_many_terms", detail)


def cost(problem: Problem, detail: Detail, columns: Mask, dtype: Any) -> float:
    """Roughly how many passes over the rows take as long as this Hessian and its factor."""
    layout, rows = problem.layout, problem.scaling.rows
    k, c, m = layout.outputs, layout.entries, int(columns.sum())
    p = int(columns[: layout.dense].sum()) + 1
    # Nanoseconds on one core. Only the ratio matters, and only to a factor of two.
    a_pass = 1e5 + rows * (layout.dense * (0.4 + 0.08 * k) + k * (5 + 1.5 * c))
    product = np.dtype(dtype).itemsize / 350
    one = 2e4 + rows * (p * 0.8 + p * p * product + c * (0.4 * p + 2 * c))
    if detail is Detail.BY_CLASS or k == 1:
        work = k * (one + m**3 / 100)
    else:
        pairs = one * k * (k - 1) / 2 if c else rows * (k * p * 0.5 + (k * p) ** 2 * product)
        work = k * one + pairs + (k * m) ** 3 / 100
    return float(0.7 + work / a_pass)


def _curvatures(chunk: Block, coefficients: Floats) -> tuple[Floats, Floats]:
    """Every class's probability p, and w·p·(1 - p) for every output."""
    probabilities = class_probabilities(chunk.design.times(coefficients))
    if len(coefficients) == 1:
        return probabilities, probabilities[:1] * probabilities[1] * chunk.rows.weights
    return probabilities, probabilities * (1.0 - probabilities) * chunk.rows.weights


def _diagonal(block: Block, coefficients: Floats, scaling: Scaling) -> Floats:
    """Dense columns get the mean curvature times their spread, which leaves wide data's many
    flat directions undisturbed; their own diagonal entries would mix them in."""
    layout = scaling.layout
    result = np.zeros(coefficients.shape)
    for chunk in block.chunks(layout.chunk_rows):
        curvatures = _curvatures(chunk, coefficients)[1]
        for span, piece in list(chunk.design.spans())[1:]:
            result[:, span] += piece.squared().transposed_times(curvatures)
        result[:, -1] += curvatures.sum(axis=1)
    result[:, : layout.dense] = result[:, -1:] * scaling.squares
    return result


class _Grams:
    """Weighted products of the standardised design's columns, as upper triangles."""

    def __init__(self, scaling: Scaling, columns: Mask, dtype: Any) -> None:
        self.scaling, self.dtype = scaling, dtype
        self.chunk_rows = max(scaling.layout.chunk_rows // 2, _FEWEST_CHUNK_ROWS)
        # Leaving a few columns out of every chunk costs more than dropping them from the result.
        self.computed = columns.copy()
        self.computed[-1] = True
        others = self.computed[scaling.layout.dense :]
        others |= 3 * others.sum() > 2 * len(others)
        self.wanted = np.flatnonzero(columns[self.computed])
        self.size = int(self.computed.sum())

    def chosen(self, upper: Floats) -> Floats:
        """The whole symmetric matrices, of the columns that were asked for."""
        if len(self.wanted) < self.size:
            upper = upper.take(self.wanted, axis=-1).take(self.wanted, axis=-2)
        indices = np.arange(upper.shape[-1])
        return np.where(indices[:, None] <= indices, upper, upper.swapaxes(-1, -2))

    def of_weights(self, block: Block) -> Floats:
        upper = np.zeros((self.size, self.size))
        for chunk in block.chunks(self.chunk_rows):
            _add(upper, self._design(chunk), chunk.rows.weights)
        return upper

    def of_loss(self, block: Block, coefficients: Floats, detail: Detail) -> Floats:
        k, m = len(coefficients), self.size
        own = np.zeros((k, m, m))
        across = np.zeros((k, k, m, m)) if detail is Detail.FULL and k > 1 else None
        for chunk in block.chunks(self.chunk_rows):
            probabilities, curvatures = _curvatures(chunk, coefficients)
            design = self._design(chunk)
            for output in range(k):
                _add(own[output], design, curvatures[output])
            if across is not None:
                _add_across(across, design, probabilities * np.sqrt(chunk.rows.weights))
        if across is None:
            return own if detail is Detail.BY_CLASS else own[None]
        full = -(across + across.transpose(1, 0, 2, 3))
        full[range(k), range(k)] = own
        return full

    def _design(self, chunk: Block) -> Design:
        numbers = chunk.standardised
        if numbers is None:
            numbers = self.scaling.standardise(chunk.design.dense.values, self.dtype)
        dense, *others = (
            piece if self.computed[span].all() else piece.select(self.computed[span])
            for span, piece in chunk.design.with_dense(numbers).spans()
        )
        assert isinstance(dense, Dense)
        return Design(dense, [piece for piece in others if piece.width])


def _add(upper: Floats, design: Design, weights: Floats) -> None:
    """Add design.T @ diag(weights) @ design to the upper triangle."""
    spans: list[tuple[slice, Piece]] = list(design.spans())
    for (rows, left), (columns, right) in combinations_with_replacement(spans, 2):
        upper[rows, columns] += left.cross(right, weights)
    dtype = design.dense.values.dtype
    upper[: design.dense.width, -1] += np.dot(weights.astype(dtype), design.dense.values)
    for span, piece in spans[1:]:
        upper[span, -1] += piece.transposed_times(weights[None])[0]
    upper[-1, -1] += weights.sum()


def _add_across(across: Floats, design: Design, shares: Floats) -> None:
    """Add the products weighted by w·p(a)·p(b), for every two classes a < b."""
    k, m = across.shape[1:3]
    if design.others:
        for a, b in combinations(range(k), 2):
            _add(across[a, b], design, shares[a] * shares[b])
        return
    # With a dense piece alone, all pairs are one large product.
    numbers = design.dense.values
    columns = np.ones((m, len(numbers)), numbers.dtype)
    columns[:-1] = numbers.T
    shares = np.where(shares < _NEGLIGIBLE_SHARE, 0.0, shares).astype(numbers.dtype)
    stacked = (shares[:, None] * columns).reshape(k * m, -1)
    across += np.dot(stacked, stacked.T).reshape(k, m, k, m).transpose(0, 2, 1, 3) / 2
