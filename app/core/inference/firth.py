"""Firth's bias-reduced fit for two classes, with profile-likelihood tests and intervals.

It minimises the loss less half the log-determinant of the Hessian, which has a finite optimum even
where the classes are separated.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from app.core.arrays import Floats
from app.core.blocks import Block
from app.core.loss import sigmoid
from app.core.problem import Point, Problem
from app.core.solvers.hessian import hessian
from app.core.solvers.minimise import Solution, Watch, minimise, unwatched
from app.core.solvers.newton import QuasiNewton, cholesky
from app.core.solvers.solver import solve
from app.errors import BadInputError
from app.limits import MAX_FIRTH_TERMS

Z_95 = float(special.ndtri(0.975))

_START_PENALTIES = (1.0, 1e-2, 1e-4, 1e-7)


class Profile(NamedTuple):
    p_value: float
    low: float
    high: float


def fit_firth(problem: Problem, watch: Watch) -> tuple[Solution, Floats]:
    """The estimates, and a root of their covariance as `likelihood.maximise` gives it."""
    terms = int(problem.scaling.free.sum())
    if terms > MAX_FIRTH_TERMS:
        detail = (
            f"The model has {terms:,} terms; the limit with `firth` is {MAX_FIRTH_TERMS}. "
            "Use fewer columns, or `regularization` instead."
        )
        raise BadInputError("too_many_terms", detail)
    # With few rows and far outliers there can be several minima, so starts of all sizes are tried.
    ridges = (replace(problem, l2=strength * problem.mean_weight) for strength in _START_PENALTIES)
    solutions = [_descend(problem, solve(ridge)[0].theta, None, 1e-8, watch) for ridge in ridges]
    solution = min(solutions, key=lambda found: objective(problem, found.theta).value)
    return solution, _root(problem, solution.theta)[0][:, None]


def profile(problem: Problem, theta: Floats, root: Floats, contrast: Floats) -> Profile:
    """The likelihood-ratio test that contrast·θ is 0, and its 95% interval."""
    estimate, lowest = float(theta[0] @ contrast), objective(problem, theta).value
    along = root[:, 0].T @ (root[:, 0] @ contrast)
    variance = float(contrast @ along)
    along /= variance  # the best guess at how θ moves, per unit of the contrast

    def held_at(value: float, near: Floats) -> tuple[float, float, Floats]:
        """√(2 × the rise of the objective), its slope in the value, and the θ there."""
        start = near + (value - near[0] @ contrast) * along
        point = objective(problem, _descend(problem, start, contrast, 1e-5).theta)
        distance = math.sqrt(max(2 * (point.value - lowest), 1e-24))
        return distance, float(point.gradient[0] @ along) / distance, point.theta

    def bound(side: int) -> float:
        inside, outside, near = 0.0, math.inf, theta
        offset = Z_95 * math.sqrt(variance)
        for _ in range(60):
            distance, slope, near = held_at(estimate + side * offset, near)
            if abs(distance - Z_95) < 1e-7:
                break
            inside, outside = (offset, outside) if distance < Z_95 else (inside, offset)
            newton = offset + (Z_95 - distance) / max(side * slope, 1e-300)
            farthest = min(outside, 3 * offset)
            offset = newton if inside < newton < farthest else (inside + farthest) / 2
        return estimate + side * offset

    return Profile(2 * float(special.ndtr(-held_at(0.0, theta)[0])), bound(-1), bound(1))


def _descend(
    problem: Problem,
    start: Floats,
    fixed: Floats | None,
    tolerance: float,
    watch: Watch = unwatched,
) -> Solution:
    root = _root(problem, start)[0]
    covariance = root.T @ root
    if fixed is not None:  # steps then leave fixed·θ as it is
        along = covariance @ fixed
        covariance -= np.outer(along, along / (fixed @ along))
    guide = QuasiNewton(lambda gradient: gradient @ covariance)
    return minimise(
        lambda theta: objective(problem, theta), guide, objective(problem, start), tolerance, watch
    )


def _root(problem: Problem, theta: Floats) -> tuple[Floats, float]:
    """R with RᵀR the inverse Hessian, and half the Hessian's log-determinant."""
    factor = cholesky(hessian(problem, theta).values, 1e-15)
    root = np.zeros((len(factor), problem.layout.width))
    root[:, problem.scaling.free] = linalg.lapack.dtrtri(factor)[0].T
    return root, float(np.log(factor.diagonal()).sum())


def objective(problem: Problem, theta: Floats) -> Point:
    point = problem.at(theta)
    root, half_log_determinant = _root(problem, theta)
    coefficients = np.vstack([problem.scaling.coefficients(theta), problem.scaling.changes(root)])

    def correction(block: Block) -> Floats:
        sums = np.zeros(theta.shape)
        for design, rows, *_ in block.chunks(2_048):
            scores = design.times(coefficients)
            p, q = sigmoid(scores[:1]), sigmoid(-scores[:1])
            leverages = rows.weights * p * q * np.square(scores[1:]).sum(axis=0)
            sums += design.transposed_times(leverages * (p - 0.5))
        return sums

    gradient = point.gradient + problem.scaling.gradient(problem.source.sum(correction))
    return point._replace(value=point.value - half_log_determinant, gradient=gradient)
