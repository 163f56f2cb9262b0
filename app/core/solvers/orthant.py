"""Orthant-wise L-BFGS, for a large elastic net that is mostly ridge."""

import math

import numpy as np

from app.core.arrays import Floats
from app.core.problem import Point, Problem
from app.core.solvers.hessian import Detail, Hessian, hessian
from app.core.solvers.minimise import Step
from app.core.solvers.newton import QuasiNewton


class Orthant:
    """While no coefficient changes sign the objective is smooth, so a step stops each at zero."""

    hessian = None

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.steps: QuasiNewton | None = None

    def measure(self, theta: Floats, budget: float) -> Hessian:
        return hessian(self.problem, theta, Detail.DIAGONAL, np.ones(theta.shape[1], bool))

    def step(self, point: Point) -> Step:
        theta, slope = point.theta, self._slope(point)
        if self.steps is None:
            diagonal = self.measure(theta, 0).values + self.problem.ridge + 1e-100
            self.steps = QuasiNewton(lambda gradient: gradient / diagonal)
            self.steps.stretch = 1 / theta.shape[1]  # safe, however the columns move together
        landed = theta + self.steps.step(point._replace(gradient=slope)).change
        signs = np.sign(np.where(theta == 0, -slope, theta))
        landed[:, :-1] *= (landed * signs > 0)[:, :-1]
        fall = -float(np.vdot(landed - theta, slope))
        if fall <= 0 and self.steps.pairs:
            self.steps.pairs.clear()
            return self.step(point)
        return Step(landed - theta, fall, math.sqrt(np.vdot(slope, slope) / self.problem.l2))

    def learn(self, before: Point, after: Point, passes: int) -> None:
        moving = (before.theta != 0) | (after.theta != 0)
        if self.steps:
            ends = (end._replace(gradient=end.gradient * moving) for end in (before, after))
            self.steps.learn(next(ends), next(ends), passes)

    def _slope(self, point: Point) -> Floats:
        """The objective's steepest slope, the l1 term included."""
        slope, theta, l1 = point.gradient.copy(), point.theta[:, :-1], self.problem.lasso[:-1]
        own = slope[:, :-1]
        own += np.where(theta == 0, -own.clip(-l1, l1), l1 * np.sign(theta))
        return slope
