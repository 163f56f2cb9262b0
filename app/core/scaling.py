"""Standardising and filling gaps, as a linear map of the coefficients.

The penalty sees θ, the coefficients of `(x + fill·flag - centre) / scale`. That is linear in the
stored columns, so every split can learn its own scaling while all share one unchanged design.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from app.core.arrays import Floats, Mask
from app.core.blocks import Block
from app.core.design import Layout
from app.core.loss import entropy
from app.core.sources import Source

_EMPTY_SHARE = 1e-12
"""Less of the weight than this is what rounding leaves of none."""
_CANCELLED = 1e-5
"""A variance below this share of the squared mean has lost too many digits in the subtraction."""
_CONSTANT = 1e-13
"""A deviation below this share of the mean is rounding."""


@dataclass(frozen=True)
class Scaling:
    layout: Layout
    rows: int
    lightest: float
    """The smallest weight above 0."""
    class_weights: Floats
    totals: Floats
    """Each design column's weighted sum; the last is the sum of the weights."""
    sizes: Floats
    """Each design column's weighted sum of squares, which for a level is its rows' weight."""
    means: Floats
    """Each dense column's mean where it is present, which also fills its gaps."""
    deviations: Floats
    centres: Floats
    scales: Floats
    free: Mask
    """The columns that are fitted; the others keep a θ of 0."""

    @property
    def weight(self) -> float:
        return float(self.totals[-1])

    @cached_property
    def squares(self) -> Floats:
        """Each standardised dense column's mean square."""
        squares: Floats = (self.deviations**2 + (self.means - self.centres) ** 2) / self.scales**2
        return squares

    def null_loss(self, class_weights: Floats) -> float:
        """The summed loss of the best model that uses no feature."""
        if self.free[-1]:
            return entropy(class_weights)
        return float(class_weights.sum()) * math.log(self.layout.classes)

    def resembles(self, other: "Scaling") -> bool:
        """Whether θ means about the same under both. One outlier can undo that."""
        apart = np.abs(self.deviations - other.deviations) + np.abs(self.means - other.means)
        return bool((apart <= 0.5 * np.minimum(self.deviations, other.deviations)).all())

    def standardise(self, numbers: Floats, dtype: Any = np.float64) -> Floats:
        result = np.empty_like(numbers, dtype)
        np.subtract(numbers, self.centres, out=result, casting="same_kind")
        if gaps := list(self.layout.gaps):
            filled = numbers[:, gaps] + numbers[:, self.layout.flags] * self.means[gaps]
            result[:, gaps] = filled - self.centres[gaps]
        result *= (1.0 / self.scales).astype(dtype)
        return result

    def coefficients(self, theta: Floats) -> Floats:
        """The coefficients of the stored columns that give the same scores as θ and any offsets."""
        result = self.changes(theta)
        if fixed := list(self.layout.fixed):
            result[:, fixed] += 1.0
        return result

    def changes(self, theta: Floats) -> Floats:
        """How those change when θ changes by this much."""
        result = theta.copy()
        slopes = result[:, : self.layout.dense]
        slopes /= self.scales
        result[:, -1] -= slopes @ self.centres
        if gaps := list(self.layout.gaps):
            result[:, self.layout.flags] += slopes[:, gaps] * self.means[gaps]
        return result

    def gradient(self, sums: Floats) -> Floats:
        """The transpose of `changes`: a gradient in θ. Overwrites `sums`."""
        slopes = sums[:, : self.layout.dense]
        if gaps := list(self.layout.gaps):
            slopes[:, gaps] += sums[:, self.layout.flags] * self.means[gaps]
        slopes -= sums[:, -1:] * self.centres
        slopes /= self.scales
        sums *= self.free
        return sums

    def with_filled_gaps(self, coefficients: Floats) -> Floats:
        """Gaps hold 0 in training and the mean in a stored model; the flags make up for that."""
        gaps, result = list(self.layout.gaps), coefficients.copy()
        result[:, self.layout.flags] -= coefficients[:, gaps] * self.means[gaps]
        return result


def learn_scaling(
    source: Source[Block], layout: Layout, *, standardize: bool, intercept: bool, centre: bool
) -> Scaling:
    rows, least, class_weights, totals, sizes = source.sum(lambda block: _moments(block, layout))
    weight, count, gaps, flags = totals[-1], layout.dense, list(layout.gaps), list(layout.flags)
    present = np.full(count, weight)
    present[gaps] -= totals[flags]
    present[present <= _EMPTY_SHARE * weight] = np.inf
    means = totals[:count] / present
    variances = (sizes[:count] - means * totals[:count]) / weight
    ones = np.ones(count)
    scaling = Scaling(
        layout, rows, min(least), class_weights, totals, sizes, means, ones, means, ones, sizes > 0
    )
    if (variances < _CANCELLED * means * means).any():
        variances = source.sum(lambda block: _centred_squares(block, scaling)) / weight

    deviations = np.sqrt(np.maximum(variances, 0.0))
    varies = deviations > _CONSTANT * np.abs(means)
    scales = np.where(varies & standardize, deviations, 1.0)
    centres = means * centre
    scales[flags], centres[flags], centres[list(layout.fixed)] = 1.0, 0.0, 0.0
    free = scaling.free
    free[:count] = varies if intercept else varies | (means != 0)
    free[-1], free[list(layout.fixed)] = intercept, False
    return replace(scaling, deviations=deviations * varies, centres=centres, scales=scales)


def _moments(block: Block, layout: Layout) -> tuple[int, list[float], Floats, Floats, Floats]:
    totals, squares = np.zeros(layout.width), np.zeros(layout.width)
    for design, rows, *_ in block.chunks(layout.chunk_rows // 4 + 1):
        totals += design.transposed_times(rows.weights[None])[0]
        for span, piece in design.spans():
            if (squared := piece.squared()) is piece:  # it holds only 0 and 1
                squares[span] = totals[span]
            else:
                squares[span] += squared.transposed_times(rows.weights[None])[0]
    squares[-1] = totals[-1]
    labels, weights = block.rows[:2]
    by_class, counted = np.bincount(labels, weights, layout.classes), weights > 0
    lightest = float(np.where(counted, weights, np.inf).min(initial=np.inf))
    return int(np.count_nonzero(counted)), [lightest], by_class, totals, squares


def _centred_squares(block: Block, scaling: Scaling) -> Floats:
    squares = np.zeros(scaling.layout.dense)
    for design, rows, *_ in block.chunks(scaling.layout.chunk_rows):
        squares += np.dot(rows.weights, np.square(scaling.standardise(design.dense.values)))
    return squares
