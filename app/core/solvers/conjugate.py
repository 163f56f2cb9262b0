"""Newton steps by conjugate gradients, for a ridge fit with too many columns for a Hessian.

It needs only the Hessian's product with a vector, which is one pass over the non-zero values, and
it keeps five vectors where L-BFGS keeps dozens.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from app.core.arrays import Floats
from app.core.blocks import Block
from app.core.design import Design
from app.core.loss import class_probabilities
from app.core.pieces import Coded, Dense
from app.core.problem import Point, Problem
from app.core.scaling import Scaling
from app.core.solvers.minimise import Step
from app.core.solvers.newton import precision
from app.core.sparse import Sparse

_OF_DIAGONAL = 0.01
"""Sparse columns overlap, so most directions have little curvature but the penalty's. Scaling by
the whole diagonal would spread those apart, and take up to twice the products."""
_DAMPING = 0.1
"""Far from the optimum, a row that is surely wrong has next to no curvature and would be thrown
far. A ridge that fades with the gradient prevents that, and halves the products of a whole fit."""
MOST_PRODUCTS = 250
"""In one step. A step that is cut short still leads downhill."""
_FAR, _NEAR = 0.35, 0.1
"""The share of the gradient that a step leaves: far from the optimum, an exact one is wasted."""


class _Curved(NamedTuple):
    """Rows with their standardised design, and the loss's curvature at one point."""

    design: Design
    weighted: Floats
    """w·p for each class, or w·p·(1 - p) for the one output of two classes."""
    probabilities: Floats | None

    def product(self, vector: Floats) -> Floats:
        scores = self.design.times(vector)
        if self.probabilities is not None:
            scores -= np.einsum("kn,kn->n", scores, self.probabilities)
        scores *= self.weighted
        sums = np.empty_like(vector)
        for span, piece in self.design.spans():
            sums[:, span] = piece.transposed_times(scores)
        sums[:, -1] = scores.sum(axis=1)
        return sums

    def diagonal(self) -> Floats:
        others = [piece.squared() for piece in self.design.others]
        rest = 1 if self.probabilities is None else 1 - self.probabilities
        return Design(self.design.dense.squared(), others).transposed_times(self.weighted * rest)


class Conjugate:
    hessian = None

    def __init__(self, problem: Problem) -> None:
        self.problem, self.dtype = problem, precision(problem)
        self.ridge = problem.ridge.astype(self.dtype)
        self.gap, self.taken, self.diagonal = math.inf, 0, np.ones(0)

    def step(self, point: Point) -> Step:
        scaling, dtype = self.problem.scaling, self.dtype
        size = math.sqrt(np.vdot(point.gradient, point.gradient))
        if not size:
            return Step(point.gradient, 0.0, 0.0)
        ridge = self.ridge + dtype(_DAMPING * size / math.sqrt(scaling.rows))
        coefficients = scaling.coefficients(point.theta)
        rows = self.problem.source.map(lambda block: _curved(block, coefficients, scaling, dtype))
        self.taken += 1
        if self.taken.bit_count() == 1:  # the curvature settles, so it is measured ever less often
            self.diagonal = rows.sum(_Curved.diagonal).mean(axis=0) * _OF_DIAGONAL + 1e-30
        scales = (scaling.free / (self.diagonal + ridge)).astype(dtype)

        def product(vector: Floats) -> Floats:
            result: Floats = ridge * vector
            for sums in rows.each(lambda own: own.product(vector)):
                result += sums
            return result

        # Each column's classes lie together, as sparse products want them.
        downhill = np.asfortranarray(point.gradient / -size, dtype)
        near = self.gap**2 < 0.01 * point.value
        change = _solve(product, downhill, scales, _NEAR if near else _FAR)
        change = np.multiply(change, size, dtype=np.float64, order="C")
        if len(change) > 1:  # adding the same to every class changes nothing but the penalty
            change -= change.mean(axis=0)
        fall = abs(float(np.vdot(change, point.gradient)))
        self.gap = math.sqrt(fall)
        return Step(change, fall, self.gap)

    def learn(self, before: Point, after: Point, passes: int) -> None:
        """Every step measures the curvature anew."""


def _curved(block: Block, coefficients: Floats, scaling: Scaling, dtype: Any) -> _Curved:
    design, weights = block.design, block.rows.weights
    probabilities = class_probabilities(design.times(coefficients))
    design = Design(
        Dense.of(scaling.standardise(design.dense.values, dtype)),
        [Sparse.of_coded(p) if isinstance(p, Coded) else p for p in design.others],
    )
    if len(coefficients) == 1:
        return _Curved(design, (probabilities[:1] * probabilities[1] * weights).astype(dtype), None)
    probabilities[probabilities < 1e-15] = 0.0  # their products would be subnormal, which is slow
    return _Curved(design, (probabilities * weights).astype(dtype), probabilities.astype(dtype))


def _solve(
    product: Callable[[Floats], Floats], residual: Floats, scales: Floats, left: float
) -> Floats:
    """The x at which product(x) is `residual`, but for the share `left`. Overwrites `residual`."""
    solution, direction = np.zeros_like(residual), residual * scales
    size = first = _dot(residual, direction)
    for _ in range(MOST_PRODUCTS):
        turned = product(direction)
        if (curvature := _dot(direction, turned)) <= 0:
            break
        turned *= size / curvature
        residual -= turned
        solution += np.multiply(direction, size / curvature, out=turned)
        scaled = np.multiply(residual, scales, out=turned)
        before, size = size, _dot(residual, scaled)
        if size <= left * left * first:
            break
        direction *= size / before
        direction += scaled
    return solution


def _dot(left: Floats, right: Floats) -> float:
    return float(np.vdot(left.T, right.T))
