"""Full-batch and mini-batch gradient descent, as the textbooks give them."""

import math
from collections.abc import Callable

import numpy as np

from app.core.arrays import Floats
from app.core.blocks import Block, join
from app.core.loss import cross_entropy
from app.core.problem import Point, Problem
from app.core.solvers.minimise import Solution, Watch
from app.errors import BadInputError


def initial_weights(problem: Problem, init: str, random: np.random.Generator) -> Floats:
    free = problem.scaling.free
    theta = np.zeros((problem.layout.outputs, len(free)))
    if init == "constant":
        theta[:] = 0.1
    elif init == "xavier":
        theta[:] = random.normal(0, math.sqrt(2 / (free[:-1].sum() + len(theta))), theta.shape)
    theta[:, -1] = 0.0
    theta *= free
    return theta


def gradient_descent(
    problem: Problem, theta: Floats, rate: float, epochs: int, watch: Watch
) -> Solution:
    def epoch(point: Point) -> Floats:
        return _shrink(point.theta - rate / problem.weight * point.gradient, rate, problem)

    return _run(problem, theta, epochs, epoch, watch)


def stochastic_descent(
    problem: Problem,
    theta: Floats,
    rate: float,
    epochs: int,
    batch_size: int,
    random: np.random.Generator,
    watch: Watch,
) -> Solution:
    whole = join(list(problem.source.each(Block.fitted)))
    numbers = np.ascontiguousarray(problem.scaling.standardise(whole.design.dense.values))
    whole = whole._replace(design=whole.design.with_dense(numbers))
    whole = whole.carrying(weights=whole.rows.weights / problem.mean_weight)
    rates, decay = rate * problem.scaling.free, 1 - rate * problem.ridge / problem.weight
    stretch = batch_size * max(1, problem.layout.chunk_rows // batch_size)

    def epoch(point: Point) -> Floats:
        theta, order = point.theta.copy(), random.permutation(whole.size)
        for first in range(0, whole.size, stretch):
            design, (labels, weights, *_), *_ = whole.take(order[first : first + stretch])
            for start in range(0, len(labels), batch_size):
                rows = slice(start, start + batch_size)
                batch = design.take(rows)
                slopes = cross_entropy(batch.times(theta), labels[rows])[1]
                slopes *= weights[rows] / slopes.shape[1]
                if problem.l2:
                    theta *= decay
                theta -= rates * batch.transposed_times(slopes)
                _shrink(theta, rate, problem)
        return theta

    return _run(problem, theta, epochs, epoch, watch)


def _shrink(theta: Floats, rate: float, problem: Problem) -> Floats:
    """The l1 term's step, which stops at zero rather than crossing it."""
    if problem.l1:
        reach = rate * problem.lasso / problem.weight
        theta -= theta.clip(-reach, reach)
    return theta


def _run(
    problem: Problem, theta: Floats, epochs: int, epoch: Callable[[Point], Floats], watch: Watch
) -> Solution:
    point, losses = problem.at(theta), []
    for done in range(1, epochs + 1):
        point = problem.at(epoch(point))
        # Weights this large have diverged, though a safely computed loss is still finite.
        if not (math.isfinite(point.value) and np.vdot(point.theta, point.theta) < 1e200):
            detail = f"The loss became infinite in epoch {done}. Lower `learning_rate`."
            raise BadInputError("diverged", detail, [(["learning_rate"], "Too large.")])
        losses.append((point.loss, point.held_loss))
        watch(done / epochs)
    return Solution(point.theta, None, losses)
