"""The objective: Σ wᵢ·cross_entropyᵢ + l2/2·‖θ‖² + l1·‖θ‖₁, with the intercept free."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.core.blocks import Block, Floats, Layout, scores_of
from app.core.loss import cross_entropy
from app.core.scaling import Scaling
from app.core.sources import Source
from app.core.sums import column_sums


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
        return max(self.scaling.lightest, 1e-10 * self.mean_weight)

    def at(self, theta: Floats) -> Point:
        coefficients, layout = self.scaling.coefficients(theta), self.layout
        loss, held, sums = self.source.sum(lambda block: _pass(block, coefficients, layout))
        value, gradient, slopes = loss, self.scaling.gradient(sums), theta[:, :-1]
        if self.l2:
            value += self.l2 / 2 * float(np.vdot(slopes, slopes))
            gradient[:, :-1] += self.l2 * slopes
        if self.l1:
            value += self.l1 * float(np.abs(slopes).sum())
        return Point(theta, value, gradient, loss, held)

    def null_model(self) -> Floats:
        """The best θ that uses no feature."""
        theta = np.zeros((self.layout.outputs, self.layout.width))
        if self.scaling.free[-1]:
            logs = np.log(self.class_weights)
            theta[:, -1] = logs[1] - logs[0] if len(theta) == 1 else logs - logs.mean()
        return theta


def _pass(block: Block, coefficients: Floats, layout: Layout) -> tuple[float, float, Floats]:
    """Score, loss and gradient, each piece finished while it is still in cache."""
    loss, held, sums = 0.0, 0.0, np.zeros(coefficients.shape)
    for piece in block.pieces(layout.piece_rows):
        scores = scores_of(coefficients, piece.numbers, piece.codes)
        losses, slopes = cross_entropy(scores, piece.labels)
        slopes *= piece.weights
        sums += column_sums(slopes, piece.numbers, piece.codes, layout.width)
        loss += float(np.dot(losses, piece.weights))
        if piece.held is not None:
            held += float(np.dot(losses, piece.held))
    return loss, held, sums
