"""Descent with a line search, for any objective and any guide that proposes steps.

A guide also says how far the optimum is, as the gap δ = √(stepᵀ·Hessian·step). As δ² is the sum
over rows of w·p·(1 - p)·(change of score)², no row of weight 1 moves its probability by over δ/2.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

from app.core.arrays import Floats
from app.core.problem import Point

MAX_ITERATIONS = 2_000
MAX_HALVINGS = 40


class Step(NamedTuple):
    change: Floats
    fall: float
    """How fast the objective falls along the step, at least."""
    gap: float


class Guide(Protocol):
    def step(self, point: Point) -> Step: ...

    def learn(self, before: Point, after: Point, passes: int) -> None: ...


class Solution(NamedTuple):
    theta: Floats
    converged: bool | None
    losses: list[tuple[float, float]]
    """The summed loss of the fitted and of the held-out rows after each iteration."""


Watch = Callable[[float], None]
"""Told now and then what share of the work is done."""


def unwatched(_: float) -> None:
    pass


def within(watch: Watch, low: float, high: float) -> Watch:
    """For a part of the work."""
    return lambda done: watch(low + (high - low) * done)


def minimise(
    at: Callable[[Floats], Point],
    guide: Guide,
    point: Point,
    tolerance: float,
    watch: Watch = unwatched,
) -> Solution:
    gaps: list[float] = []
    losses: list[tuple[float, float]] = []
    for _ in range(MAX_ITERATIONS):
        step = guide.step(point)
        gaps.append(step.gap)
        if step.gap * _shrink(gaps) <= tolerance:
            # So short a step is safe without a look at where it lands.
            losses = losses or [(point.loss, point.held_loss)]
            return Solution(point.theta + step.change, True, losses)
        watch(math.log(max(gaps) / step.gap) / math.log(max(gaps) / tolerance))
        found = _search(at, point, step)
        if found is None:
            break
        guide.learn(point, *found)
        point = found[0]
        losses.append((point.loss, point.held_loss))
    return Solution(point.theta, False, losses or [(point.loss, point.held_loss)])


def _shrink(gaps: list[float]) -> float:
    """What share of the gap the next step may leave, going by the worse of the last two."""
    if len(gaps) < 3:
        return 1.0
    return min(max(2 * gaps[-1] / gaps[-2], 2 * gaps[-2] / gaps[-3], 0.05), 1.0)


def _search(at: Callable[[Floats], Point], point: Point, step: Step) -> tuple[Point, int] | None:
    rounding = 1e-11 * (abs(point.value) + 1e-3)
    length = 1.0
    for passes in range(1, MAX_HALVINGS):
        trial = at(point.theta + length * step.change)
        rise = trial.value - point.value
        if rise <= rounding - 1e-4 * length * step.fall:
            return trial, passes
        # The lowest point of the parabola through both values, within sane bounds.
        best = step.fall * length / (2 * (rise + step.fall * length))
        length *= min(max(best, 0.1), 0.5) if math.isfinite(rise) else 0.05
    return None
