"""The loss's second derivatives in θ, as sums over blocks, in three degrees of detail."""

from dataclasses import replace
from enum import IntEnum
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from app.core.blocks import Block, Floats, Ints, Mask, scores_of
from app.core.loss import class_probabilities
from app.core.problem import Problem
from app.core.scaling import Scaling
from app.core.sums import level_sums
from app.errors import BadInputError
from app.limits import MAX_HESSIAN_SIDE

_SMALL_CELLS = 500_000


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
        check_size(len(theta) * grams.size)
    values = problem.source.sum(lambda block: grams.of_loss(block, coefficients, detail))
    values = _mirror(values)
    if detail is Detail.FULL:
        side = len(theta) * grams.size
        values = values.transpose(0, 2, 1, 3).reshape(side, side)
    return Hessian(detail, values, columns, 8 * float(np.finfo(dtype).eps))


def prepared(problem: Problem, dtype: Any) -> Problem:
    """The same problem, for several Hessians in this precision."""
    scaling = problem.scaling
    if scaling.rows * scaling.layout.numbers > _SMALL_CELLS:
        return problem
    blocks = problem.source.map(
        lambda b: b._replace(standardised=scaling.standardise(b.numbers, dtype))
    )
    return replace(problem, source=blocks)


def gram(problem: Problem) -> Floats:
    """design.T @ diag(weights) @ design, standardised, over the free columns."""
    grams = _Grams(problem.scaling, problem.scaling.free, np.float64)
    check_size(grams.size)
    return _mirror(problem.source.sum(grams.of_weights))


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
    k, c, m = layout.outputs, len(layout.levels), int(columns.sum())
    p = int(columns[: layout.numbers].sum()) + 1
    # Nanoseconds on one core. Only the ratio matters, and only to a factor of two.
    a_pass = 1e5 + rows * (layout.numbers * (0.4 + 0.08 * k) + k * (5 + 1.5 * c))
    product = np.dtype(dtype).itemsize / 350
    one = 2e4 + rows * (p * 0.8 + p * p * product + c * (0.4 * p + 2 * c))
    if detail is Detail.BY_CLASS or k == 1:
        work = k * (one + m**3 / 100)
    else:
        pairs = one * k * (k - 1) / 2 if c else rows * (k * p * 0.5 + (k * p) ** 2 * product)
        work = k * one + pairs + (k * m) ** 3 / 100
    return float(0.7 + work / a_pass)


def _curvatures(piece: Block, coefficients: Floats) -> tuple[Floats, Floats]:
    """Every class's probability p, and w·p·(1 - p) for every output."""
    probabilities = class_probabilities(scores_of(coefficients, piece.numbers, piece.codes))
    if len(coefficients) == 1:
        return probabilities, probabilities[:1] * probabilities[1] * piece.weights
    return probabilities, probabilities * (1.0 - probabilities) * piece.weights


def _diagonal(block: Block, coefficients: Floats, scaling: Scaling) -> Floats:
    """Number columns get the mean curvature times their spread, which leaves wide data's many
    flat directions undisturbed; their own diagonal entries would mix them in."""
    layout = scaling.layout
    result = np.zeros(coefficients.shape)
    for piece in block.pieces(layout.piece_rows):
        curvatures = _curvatures(piece, coefficients)[1]
        result += level_sums(curvatures, piece.codes, layout.width)
        result[:, -1] += curvatures.sum(axis=1)
    result[:, : layout.numbers] = result[:, -1:] * scaling.squares
    return result


class _Grams:
    """Weighted products of chosen design columns with each other, as upper triangles."""

    def __init__(self, scaling: Scaling, columns: Mask, dtype: Any) -> None:
        self.scaling, self.dtype = scaling, dtype
        layout = scaling.layout
        self.size = int(np.count_nonzero(columns))
        self.count = int(np.count_nonzero(columns[: layout.numbers]))
        self.chosen = None if self.count == layout.numbers else columns[: layout.numbers]
        self.intercept = bool(columns[-1])
        self.levels = layout.numbers + np.flatnonzero(columns[layout.numbers : -1])
        self.piece_rows = max(layout.piece_rows // 2, 512)
        # Within each category, chosen levels are numbered from 0 and the rest share one more code.
        self.local = np.zeros(layout.width, np.intp)
        self.spans: list[slice] = []
        start = self.count
        for levels in layout.categories:
            chosen = columns[levels]
            count = int(np.count_nonzero(chosen))
            self.local[levels] = np.where(chosen, np.cumsum(chosen) - 1, count)
            self.spans.append(slice(start, start + count))
            start += count

    def of_weights(self, block: Block) -> Floats:
        upper = np.zeros((self.size, self.size))
        for piece in block.pieces(self.piece_rows):
            self._add(upper, *self._columns(piece), piece.weights)
        return upper

    def of_loss(self, block: Block, coefficients: Floats, detail: Detail) -> Floats:
        k, m = len(coefficients), self.size
        own = np.zeros((k, m, m))
        across = np.zeros((k, k, m, m)) if detail is Detail.FULL and k > 1 else None
        for piece in block.pieces(self.piece_rows):
            probabilities, curvatures = _curvatures(piece, coefficients)
            numbers, codes = self._columns(piece)
            for output in range(k):
                self._add(own[output], numbers, codes, curvatures[output])
            if across is not None:
                self._add_across(across, numbers, codes, probabilities * np.sqrt(piece.weights))
        if across is None:
            return own if detail is Detail.BY_CLASS else own[None]
        full = -(across + across.transpose(1, 0, 2, 3))
        full[range(k), range(k)] = own
        return full

    def _columns(self, piece: Block) -> tuple[Floats, Ints]:
        numbers = piece.standardised
        if numbers is None:
            numbers = self.scaling.standardise(piece.numbers, self.dtype)
        if self.chosen is not None:
            numbers = numbers[:, self.chosen]
        return numbers, piece.codes

    def _add(self, upper: Floats, numbers: Floats, codes: Ints, weights: Floats) -> None:
        """Add one weighted product to the upper triangle."""
        p = self.count
        roots = np.sqrt(weights).astype(self.dtype)
        if self.dtype is np.float32:
            roots[roots < 1e-12] = 0.0  # their squares would be subnormal, which is slow
        scaled = numbers * roots[:, None]
        upper[:p, :p] += np.dot(scaled.T, scaled)
        if self.intercept:
            upper[:p, -1] += np.dot(roots, scaled)
            upper[-1, -1] += weights.sum()
        if not self.spans:
            return
        weighted = np.empty((len(weights), p + 1))
        np.multiply(numbers, weights[:, None], out=weighted[:, :p])
        weighted[:, p] = weights
        sums = level_sums(weighted.T, codes, len(self.local))[:, self.levels]
        levels = slice(p, self.spans[-1].stop)
        upper[:p, levels] += sums[:p]
        np.einsum("ii->i", upper[levels, levels])[:] += sums[p]
        if self.intercept:
            upper[levels, -1] += sums[p]
        if len(codes) == 1:
            return
        local, sizes = self.local.take(codes), [span.stop - span.start + 1 for span in self.spans]
        for a, b in combinations(range(len(codes)), 2):
            table = np.bincount(local[a] * sizes[b] + local[b], weights, sizes[a] * sizes[b])
            upper[self.spans[a], self.spans[b]] += table.reshape(sizes[a], sizes[b])[:-1, :-1]

    def _add_across(self, across: Floats, numbers: Floats, codes: Ints, shares: Floats) -> None:
        """Add the products weighted by w·p(a)·p(b), for every two classes a < b."""
        k, m = len(shares), self.size
        if self.spans:
            for a, b in combinations(range(k), 2):
                self._add(across[a, b], numbers, codes, shares[a] * shares[b])
            return
        # Without categories, all pairs are one large product.
        design = np.ones((m, len(numbers)), self.dtype)
        design[: self.count] = numbers.T
        shares = np.where(shares < 1e-12, 0.0, shares).astype(self.dtype)
        stacked = (shares[:, None] * design).reshape(k * m, -1)
        products = np.dot(stacked, stacked.T).reshape(k, m, k, m).transpose(0, 2, 1, 3)
        across += products / 2


def _mirror(upper: Floats) -> Floats:
    indices = np.arange(upper.shape[-1])
    return np.where(indices[:, None] <= indices, upper, upper.swapaxes(-1, -2))
