"""Orthant-wise L-BFGS, for a lasso or an elastic net that is too large for a full Hessian."""

import math

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.problem import Point, Problem
from app.core.solvers.hessian import Detail, Hessian, hessian
from app.core.solvers.minimise import Step
from app.core.solvers.newton import QuasiNewton

_DOUBT = 10
"""How far the diagonal may understate the gap, where no ridge bounds it."""


class Orthant:
    """While no coefficient changes sign the objective is smooth, so a step stops each at zero.

    Steps are worked out and remembered only for the coefficients that are in use or about to be.
    """

    hessian = None

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.taken = 0
        self.diagonal = self.scales = np.ones(0)
        self.working: Ints = np.zeros(0, np.intp)
        self.steps = QuasiNewton(lambda gradient: gradient * self.scales)
        self.steps.stretch = 1 / (problem.layout.dense + 1)  # safe, however they move together

    def measure(self, theta: Floats, budget: float) -> Hessian:
        return hessian(self.problem, theta, Detail.DIAGONAL, np.ones(theta.shape[1], bool))

    def step(self, point: Point) -> Step:
        problem = self.problem
        self.taken += 1
        if self.taken.bit_count() == 1:  # the curvature settles, so it is measured ever less often
            self.diagonal = self.measure(point.theta, 0).values + problem.ridge + 1e-100
        moving = (point.theta != 0) | (np.abs(point.gradient) > problem.lasso)
        self._cover(np.flatnonzero(moving))
        theta, gradient, moving, diagonal = (
            own.take(self.working) for own in (point.theta, point.gradient, moving, self.diagonal)
        )
        l1 = problem.lasso.take(self.working % problem.layout.width)
        slope = gradient + np.where(theta == 0, -gradient.clip(-l1, l1), l1 * np.sign(theta))
        self.scales = moving / diagonal

        landed = theta + self.steps.step(point._replace(gradient=slope)).change * moving
        landed *= (landed * np.where(theta == 0, -slope, theta) > 0) | (l1 == 0)
        fall = -float(np.vdot(landed - theta, slope))
        if fall <= 0 and self.steps.pairs:
            self.steps.pairs.clear()
            return self.step(point)
        gap = _DOUBT * math.sqrt(max(fall, np.vdot(slope, slope * self.scales)))
        if problem.l2:
            gap = min(gap, math.sqrt(np.vdot(slope, slope) / problem.l2))
        change = np.zeros(point.theta.shape)
        change.put(self.working, landed - theta)
        return Step(change, fall, gap)

    def learn(self, before: Point, after: Point, passes: int) -> None:
        first, second = (
            end._replace(
                theta=end.theta.take(self.working), gradient=end.gradient.take(self.working)
            )
            for end in (before, after)
        )
        moved = (first.theta != 0) | (second.theta != 0)
        ends = (end._replace(gradient=end.gradient * moved) for end in (first, second))
        self.steps.learn(next(ends), next(ends), passes)

    def _cover(self, moving: Ints) -> None:
        """Change the working set if it lacks some of these, or is mostly others."""
        places = np.full(self.diagonal.size, -1, np.int32)
        places[self.working] = np.arange(len(self.working))
        if (places.take(moving) >= 0).all() and 2 * len(moving) >= len(self.working):
            return
        if 2 * len(moving) >= len(self.working):
            moving = np.concatenate([self.working, moving[places.take(moving) < 0]])
        self.working, kept = moving, places.take(moving)
        for index in range(len(self.steps.pairs)):
            *vectors, curvature = self.steps.pairs[index]
            moved, turned = (np.append(vector, 0.0).take(kept) for vector in vectors)
            self.steps.pairs[index] = moved, turned, curvature
