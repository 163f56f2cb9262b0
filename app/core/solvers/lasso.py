"""Proximal Newton steps for the lasso and the elastic net, with exact zeros."""

import math

import numpy as np

from app.core.arrays import Floats, Mask
from app.core.problem import Point, Problem
from app.core.solvers.hessian import Detail, Hessian, cost, hessian
from app.core.solvers.minimise import Step
from app.core.solvers.newton import Renewal, cholesky, precision, solve_with

ALL_COLUMNS_UP_TO = 300
"""With more coefficients, the Hessian covers only columns that are in use or about to be."""
_SLACK = 1e-9
"""A pull that passes the penalty by no more than this share is rounding."""


class Proximal:
    """Minimises a quadratic model plus the l1 term; BFGS keeps the model true between Hessians."""

    def __init__(self, problem: Problem, tolerance: float, known: Hessian | None) -> None:
        self.problem = problem
        self.renewal = Renewal(tolerance)
        self.dtype = precision(problem)
        self.hessian: Hessian | None = None
        self.model = np.zeros((0, 0))
        if known and known.detail is Detail.FULL and problem.scaling.free[known.columns].all():
            self._adopt(known)

    def step(self, point: Point) -> Step:
        used = np.count_nonzero(point.theta, axis=0) > 0
        pull = np.abs(point.gradient).max(axis=0) - self.problem.lasso * (1 + _SLACK)
        known = self.hessian
        if known and not (used & ~known.columns).any():
            step = self._step(point, known.columns)
            left_out = (pull[~known.columns] > 0).any()
            price = cost(self.problem, Detail.FULL, known.columns, self.dtype)
            if not left_out and self.renewal.budget(step.gap) < price:
                return step
        columns = self._working_set(used, pull)
        self._adopt(hessian(self.problem, point.theta, Detail.FULL, columns, self.dtype))
        step = self._step(point, columns)
        self.renewal.restart(step.gap)
        return step

    def learn(self, before: Point, after: Point, passes: int) -> None:
        self.renewal.spent += passes
        if self.hessian:
            moved = (after.theta - before.theta)[:, self.hessian.columns].ravel()
            turned = (after.gradient - before.gradient)[:, self.hessian.columns].ravel()
            expected = self.model @ moved
            if moved @ turned > 0.05 * (moved @ expected) > 0:
                self.model += np.outer(turned, turned / (moved @ turned))
                self.model -= np.outer(expected, expected / (moved @ expected))

    def measure(self, theta: Floats, budget: float) -> Hessian:
        """The Hessian on the present working set, which these steps cannot do without."""
        assert self.hessian is not None
        return hessian(self.problem, theta, Detail.FULL, self.hessian.columns, self.dtype)

    def _working_set(self, used: Mask, pull: Floats) -> Mask:
        free = self.problem.scaling.free
        room = max(ALL_COLUMNS_UP_TO // self.problem.layout.outputs, 3 * int(used.sum()) // 2 + 10)
        priority = np.where(used, np.inf, pull)
        priority[-1] = np.inf
        columns = np.zeros_like(free)
        columns[np.argsort(np.where(free, -priority, np.inf), kind="stable")[:room]] = True
        return columns & free

    def _adopt(self, known: Hessian) -> None:
        self.hessian = known
        ridge = np.tile(self.problem.ridge[known.columns], self.problem.layout.outputs)
        damping = known.values.diagonal() * max(known.rounding, 1e-11) + 1e-100
        self.model = known.values + np.diag(ridge + damping)

    def _step(self, point: Point, columns: Mask) -> Step:
        theta = point.theta[:, columns]
        strengths = np.tile(self.problem.lasso[columns], len(theta))
        gradient = point.gradient[:, columns].ravel()
        landed, exact = minimise_model(self.model, gradient, theta.ravel(), strengths)
        moved = landed - theta.ravel()
        change = np.zeros(point.theta.shape)
        change[:, columns] = moved.reshape(theta.shape)
        fall = abs(float(moved @ self.model @ moved))
        return Step(
            change, fall, max(math.sqrt(fall), 0 if exact else 100 * self.renewal.tolerance)
        )


def minimise_model(
    matrix: Floats, gradient: Floats, start: Floats, strengths: Floats
) -> tuple[Floats, bool]:
    """Minimise g·d + d·M·d/2 + Σ strength·|start + d| by guessing signs.

    Gives start + d, and whether that is the minimum. A large model gets only a few guesses, since
    each costs a factorisation and the next step will have a truer model anyway.
    """
    x, gradient = start.copy(), gradient.copy()
    penalised = strengths > 0
    settled, rounds = False, max(8, min(50 + 10 * len(x), 10**9 // (len(x) ** 3 + 1)))
    for _ in range(rounds):
        active = (x != 0) | ~penalised
        excess = np.where(active, 0.0, np.abs(gradient) - strengths * (1 + _SLACK))
        wanting = int(np.count_nonzero(excess > 0))
        if settled and not wanting:
            return x, True
        entering = np.argsort(-excess)[: min(wanting, 10 + int(active.sum()) // 2)]
        signs = np.sign(x) * penalised
        signs[entering] = -np.sign(gradient[entering])
        active[entering] = True
        direction = _direction(matrix, gradient + strengths * signs, active, signs * (x == 0))
        landed, settled = _follow(matrix, gradient, x, direction, signs, strengths)
        if np.array_equal(landed, x):
            return x, True
        gradient += matrix @ (landed - x)
        x = landed
    return x, False


def _direction(matrix: Floats, slope: Floats, active: Mask, entering: Floats) -> Floats:
    """The Newton step on the active set, less the newcomers that it would move the wrong way."""
    while True:
        chosen = np.flatnonzero(active)
        direction = np.zeros(len(slope))
        if chosen.size:
            factor = cholesky(matrix.take(chosen, 0).take(chosen, 1), 1e-15)
            direction[chosen] = -solve_with(factor, slope[chosen])
        wrong = direction * entering < 0
        if not wrong.any():
            return direction
        active = active & ~wrong


def _follow(
    matrix: Floats, gradient: Floats, x: Floats, direction: Floats, signs: Floats, strengths: Floats
) -> tuple[Floats, bool]:
    """Go along the direction, holding at 0 what would change sign. True if nothing did."""
    crossing = (x + direction) * signs < 0
    if not crossing.any():
        return x + direction, True
    stops = np.full(len(x), np.inf)
    stops[crossing] = -x[crossing] / direction[crossing]
    # As far as the first stop the model falls for certain; further is tried first.
    order = np.sort(stops[crossing])
    lengths = [1.0, *order[len(order) >> np.arange(1, len(order).bit_length())], order[0]]
    for length in lengths:
        landed = np.where(stops <= length, 0.0, x + length * direction)
        moved = landed - x
        if moved @ (gradient + strengths * signs + matrix @ moved / 2) < 0:
            break
    return landed, False
