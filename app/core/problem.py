"""The objective: Σ wᵢ·cross_entropyᵢ + Σ mⱼ·(l2/2·θⱼ² + l1·|θⱼ|).

mⱼ is the multiple of the penalty that column j's block has; the intercept's is 0.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats
from app.core.blocks import Block
from app.core.design import Layout
from app.core.loss import cross_entropy
from app.core.scaling import Scaling
from app.core.sources import Source

_LIGHTEST_SHARE = 1e-10
"""A row lighter than this share of the mean is lost in the rounding of a sum."""


class Point(NamedTuple):
    theta: Floats
    value: float
    gradient: Floats
    """Of all but the l1 term."""
    loss: float
    held_loss: float


@dataclass(frozen=True)
class Problem:
    source: Source[Block]
    scaling: Scaling
    class_weights: Floats
    """The weight that each class has in the fit."""
    l2: float = 0.0
    l1: float = 0.0
    on_texts: float = 1.0
    """The multiple of both that the columns of texts bear."""

    @property
    def layout(self) -> Layout:
        return self.scaling.layout

    @cached_property
    def weight(self) -> float:
        return float(self.class_weights.sum())

    @cached_property
    def mean_weight(self) -> float:
        return self.weight / self.scaling.rows

    @cached_property
    def unit_weight(self) -> float:
        """Tolerances are set for the lightest row, as far as rounding lets it count at all."""
        return max(self.scaling.lightest, _LIGHTEST_SHARE * self.mean_weight)

    @cached_property
    def ridge(self) -> Floats:
        return self.l2 * self._multiples

    @cached_property
    def lasso(self) -> Floats:
        return self.l1 * self._multiples

    @property
    def _multiples(self) -> Floats:
        multiples = self.layout.penalties.copy()
        for start, stop in self.layout.texts:
            multiples[start:stop] *= self.on_texts
        return multiples

    def at(self, theta: Floats) -> Point:
        coefficients, layout = self.scaling.coefficients(theta), self.layout
        loss, held, sums = self.source.sum(lambda block: _pass(block, coefficients, layout))
        value, gradient = loss, self.scaling.gradient(sums)
        if self.l2:
            pull = self.ridge * theta
            value += float(np.vdot(pull, theta)) / 2
            gradient += pull
        if self.l1:
            value += float((np.abs(theta) @ self.lasso).sum())
        return Point(theta, value, gradient, loss, held)

    def null_model(self) -> Floats:
        """The best θ that uses no feature."""
        theta = np.zeros((self.layout.outputs, self.layout.width))
        if self.scaling.free[-1]:
            logs = np.log(self.class_weights)
            theta[:, -1] = logs[1] - logs[0] if len(theta) == 1 else logs - logs.mean()
            theta[:, -1] -= self.scaling.means[list(self.layout.fixed)].sum()
        return theta


def _pass(block: Block, coefficients: Floats, layout: Layout) -> tuple[float, float, Floats]:
    """Score, loss and gradient, each chunk finished while it is still in cache."""
    loss, held, sums = 0.0, 0.0, np.zeros(coefficients.shape)
    for design, rows, *_ in block.chunks(layout.chunk_rows):
        losses, slopes = cross_entropy(design.times(coefficients), rows.labels)
        slopes *= rows.weights
        sums += design.transposed_times(slopes)
        loss += float(np.dot(losses, rows.weights))
        if rows.held is not None:
            held += float(np.dot(losses, rows.held))
    return loss, held, sums
