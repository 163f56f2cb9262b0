"""Quasi-Newton steps: a Hessian as preconditioner, corrected by L-BFGS, renewed when that pays."""

import math
from collections import deque
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from app.core.arrays import Floats
from app.core.problem import Point, Problem
from app.core.solvers.hessian import Detail, Hessian, cost, hessian, prepared
from app.core.solvers.minimise import Step
from app.errors import BadInputError
from app.limits import MAX_HESSIAN_SIDE

MEMORY = 24
"""The steps that L-BFGS remembers; more saved no passes on the benchmarks' shapes."""
FIRST_BUDGET = 8
"""The passes that the first Hessian may cost, which is about what it saves on easy problems."""
LARGEST_FULL = 3_000
"""Coefficients past which factoring a full Hessian takes longer than the passes that it saves."""
LARGEST_BY_CLASS = 20_000_000
"""Entries of the Hessians by class, which every thread holds while it sums them."""

Solve = Callable[[Floats], Floats]


class QuasiNewton:
    """L-BFGS on top of a fixed estimate of the inverse Hessian."""

    def __init__(self, solve: Solve) -> None:
        self.solve = solve
        self.pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=MEMORY)
        self.stretch = 1.0

    def step(self, point: Point) -> Step:
        direction = point.gradient.copy()
        shares = []
        for moved, turned, curvature in reversed(self.pairs):
            shares.append(float(np.vdot(moved, direction)) / curvature)
            direction -= shares[-1] * turned
        direction = self.solve(direction) * self.stretch
        for moved, turned, curvature in self.pairs:
            direction += (shares.pop() - float(np.vdot(turned, direction)) / curvature) * moved
        fall = abs(float(np.vdot(direction, point.gradient)))
        return Step(-direction, fall, math.sqrt(fall))

    def learn(self, before: Point, after: Point, passes: int) -> None:
        moved, turned = after.theta - before.theta, after.gradient - before.gradient
        curvature = float(np.vdot(moved, turned))
        expected = float(np.vdot(turned, self.solve(turned)))
        if curvature > 0 and expected > 0:
            self.pairs.append((moved, turned, curvature))
            self.stretch = curvature / expected


class Renewal:
    """Judges when a new Hessian will save more passes than it costs."""

    def __init__(self, tolerance: float) -> None:
        self.tolerance = tolerance
        self.gaps: list[float] = []
        self.spent = 0

    def budget(self, gap: float) -> float:
        """The passes that a new Hessian may cost, given the progress under the present one."""
        self.gaps.append(gap)
        if gap <= self.tolerance or len(self.gaps) < 2:
            return 0.0
        recent = self.gaps[-3:]
        pace = max(math.log(recent[0] / gap) / (len(recent) - 1), 0.005)
        return min(math.log(gap / self.tolerance) / pace - 3, 2.0 * self.spent)

    def restart(self, gap: float) -> None:
        self.gaps, self.spent = [gap], 0


class Newton:
    """The guide for smooth problems."""

    def __init__(self, problem: Problem, tolerance: float, known: Hessian | None) -> None:
        self.problem = problem
        self.renewal = Renewal(tolerance)
        self.dtype = precision(problem)
        self.costs = _costs(problem, self.dtype)
        usable = known is not None and np.array_equal(known.columns, problem.scaling.free)
        self.hessian = known if usable else None
        self.steps = QuasiNewton(inverse(known, problem.ridge)) if known and usable else None

    def step(self, point: Point) -> Step:
        if self.steps is None or self.hessian is None:
            return self._renew(point, FIRST_BUDGET)
        step = self._bounded(self.steps.step(point), point)
        budget = self.renewal.budget(step.gap)
        # A renewed diagonal is worth less than the corrections that it would discard.
        detail = self._best(budget)
        return self._renew(point, budget) if detail and detail >= self.hessian.detail else step

    def learn(self, before: Point, after: Point, passes: int) -> None:
        self.renewal.spent += passes
        if self.steps:
            self.steps.learn(before, after, passes)

    def measure(self, theta: Floats, budget: float) -> Hessian:
        """The most detailed Hessian that costs no more than this many passes."""
        return hessian(self._prepared, theta, self._best(budget), dtype=self.dtype)

    @cached_property
    def _prepared(self) -> Problem:
        return prepared(self.problem, self.dtype)

    def _best(self, budget: float) -> Detail:
        return max(
            (d for d, passes in self.costs.items() if passes <= budget), default=Detail.DIAGONAL
        )

    def _renew(self, point: Point, budget: float) -> Step:
        self.hessian = self.measure(point.theta, budget)
        self.steps = QuasiNewton(inverse(self.hessian, self.problem.ridge))
        step = self._bounded(self.steps.step(point), point)
        self.renewal.restart(step.gap)
        if self.hessian.detail is Detail.DIAGONAL:
            # Columns that move together can multiply the curvature by their number. A step that
            # is safe against that shows the true scale; one that overshoots is slow to undo.
            length = 1 / max(self.hessian.values.shape[1], 1)
        else:
            # A step that promises much of what is left of the loss falls short, since the loss
            # flattens as the classes part.
            length = 1 / max(1 - 0.6 * step.fall / (point.value + 1e-300), 1 / 3)
        return Step(step.change * length, step.fall * length, step.gap)

    def _bounded(self, step: Step, point: Point) -> Step:
        """A partial Hessian can understate the gap; the penalty's own curvature cannot."""
        if self.hessian is None or self.hessian.detail is Detail.FULL or not self.problem.l2:
            return step
        bound = math.sqrt(float(np.vdot(point.gradient, point.gradient)) / self.problem.l2)
        return step._replace(gap=max(step.gap, min(bound, self._doubt * step.gap)))

    @cached_property
    def _doubt(self) -> float:
        """How far it may do so. Columns far from their centres all move together."""
        scaling = self.problem.scaling
        varying = scaling.deviations > 0
        offsets = np.abs(scaling.means - scaling.centres)[varying] / scaling.deviations[varying]
        return 30 * float(offsets.max(initial=1.0))


def precision(problem: Problem) -> Any:
    """Single precision halves a Hessian's cost, and does where the penalty outweighs its error."""
    scaling = problem.scaling
    spreads = np.abs(scaling.means - scaling.centres) + scaling.deviations
    tame = bool((spreads < 10 * scaling.scales).all()) and 1e-9 < problem.mean_weight < 1e9
    return np.float32 if tame and problem.l2 + problem.l1 > 2e-7 * problem.weight else np.float64


def _costs(problem: Problem, dtype: Any) -> dict[Detail, float]:
    free, k = problem.scaling.free, problem.layout.outputs
    m = int(free.sum())
    details = []
    # Wide data that the diagonal fails on has no other way, and few blocks to keep matrices for.
    if k * m <= (MAX_HESSIAN_SIDE if problem.scaling.rows < m and k == 1 else LARGEST_FULL):
        details.append(Detail.FULL)
    elif k > 1 and k * m * m <= LARGEST_BY_CLASS:
        details.append(Detail.BY_CLASS)
    return {detail: cost(problem, detail, free, dtype) for detail in details}


def inverse(known: Hessian, ridge: Floats) -> Solve:
    """Multiplies by the inverse of the penalised Hessian."""
    columns = np.flatnonzero(known.columns)
    ridge = ridge[columns]
    if known.detail is Detail.DIAGONAL:
        solve = _by_diagonal(known.values + ridge)
    elif known.detail is Detail.BY_CLASS:
        solve = _by_class(known.values, ridge, known.rounding)
    else:
        solve = _by_factor(known.values, ridge, known.rounding)

    def apply(gradient: Floats) -> Floats:
        if len(columns) == gradient.shape[1]:
            result = solve(gradient)
        else:
            result = np.zeros(gradient.shape)
            result[:, columns] = solve(gradient.take(columns, axis=1))
        if len(result) > 1:  # adding the same to every class changes nothing but the penalty
            result -= result.mean(axis=0)
        return result

    return apply


def cholesky(matrix: Floats, rounding: float) -> Floats:
    """The upper factor, after adding the least to the diagonal that makes one exist."""
    diagonal = matrix.diagonal() + 1e-100
    while rounding < 1e3:
        damped = matrix.copy()
        damped.flat[:: len(matrix) + 1] = diagonal * (1 + rounding)
        factor, failed = lapack.dpotrf(damped.T, overwrite_a=True)
        if not failed and math.isfinite(factor.trace()):
            return np.asarray(factor)
        rounding *= 100
    detail = "The numbers are too large to fit as they are. Leave `standardize` on."
    raise BadInputError("overflow", detail)


def solve_with(factor: Floats, vector: Floats) -> Floats:
    if not vector.size:
        return vector
    return np.asarray(blas.dtrsv(factor, blas.dtrsv(factor, vector, trans=True)))


def _by_diagonal(diagonal: Floats) -> Solve:
    diagonal = diagonal + 1e-100
    return lambda gradient: gradient / diagonal


def _by_class(blocks: Floats, ridge: Floats, rounding: float) -> Solve:
    identity = np.eye(len(ridge))
    factors = (cholesky(block + np.diag(ridge), rounding) for block in blocks)
    inverses = np.array([lapack.dpotrs(factor, identity)[0] for factor in factors])
    return lambda gradient: (inverses @ gradient[:, :, None])[:, :, 0]


def _by_factor(matrix: Floats, ridge: Floats, rounding: float) -> Solve:
    m = len(ridge)
    k = len(matrix) // m if m else 1
    matrix = matrix.copy()
    blocks = matrix.reshape(k, m, k, m)
    diagonal = np.einsum("ajaj->aj", blocks)
    diagonal += ridge
    if k > 1:  # stiffen the direction that all classes share, which is flat and never taken
        np.einsum("ajbj->abj", blocks)[:] += diagonal.mean(axis=0) / k
    factor = cholesky(matrix, rounding)
    return lambda gradient: solve_with(factor, gradient.ravel()).reshape(gradient.shape)
