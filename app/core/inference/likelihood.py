"""Plain maximum likelihood: which columns can be estimated, whether the estimates exist, and
their covariance."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from app.core.arrays import Floats, Ints
from app.core.problem import Problem
from app.core.solvers.hessian import check_size, gram, hessian
from app.core.solvers.minimise import Solution, Watch
from app.core.solvers.newton import cholesky, solve_with
from app.core.solvers.solver import Start, solve

_ALIASED = 1e-12
"""A column of which earlier ones leave less than this share unexplained adds nothing."""

_FLAT = 1e-7
"""A direction whose rows have a mean p·(1 - p) below this may run to infinity."""

_ROUNDS = 8


class SeparationError(Exception):
    """Along `direction` the likelihood rises for ever."""

    def __init__(self, direction: Floats) -> None:
        self.direction = direction


def identify(problem: Problem, order: Ints) -> tuple[Problem, Floats]:
    """Keep those columns of `order` that the ones before them do not explain; give their Gram."""
    free = np.zeros_like(problem.scaling.free)
    free[order] = problem.scaling.free[order]
    check_size(int(free.sum()) * problem.layout.outputs)
    order = order[free[order]]
    products = gram(replace(problem, scaling=replace(problem.scaling, free=free)))
    places = (np.cumsum(free) - 1)[order]
    kept = np.empty(len(order), bool)
    kept[places] = _independent(products[np.ix_(places, places)])
    free[free] = kept
    identified = replace(problem, scaling=replace(problem.scaling, free=free))
    return identified, products[np.ix_(kept, kept)]


def _independent(products: Floats) -> list[bool]:
    """A Cholesky factorisation in the given order, which passes over columns with no pivot."""
    factor = np.zeros_like(products)
    for j in range(len(products)):
        rest = products[j:, j] - factor[j:, :j] @ factor[j, :j]
        if rest[0] > _ALIASED * products[j, j]:
            factor[j:, j] = rest / np.sqrt(rest[0])
    return list(factor.diagonal() > 0)


def maximise(
    problem: Problem, products: Floats, start: Start | None, watch: Watch
) -> tuple[Solution, Start, Floats]:
    """The estimates, and a root R of their covariance: θ's is Σ over r of R[r] ⊗ R[r].

    With many classes, the first is the reference and its θ is 0.
    """
    free, first = problem.scaling.free, int(problem.layout.outputs > 1)
    outputs, m = problem.layout.outputs - first, len(products)
    products, losses = np.kron(np.eye(outputs), products), []
    for _ in range(_ROUNDS):
        solution, start = solve(problem, start, watch=watch)
        losses += solution.losses
        start = Start(solution.theta, exact := hessian(problem, solution.theta), problem.weight)
        point = problem.at(solution.theta - first * solution.theta[0])
        information = exact.values[first * m :, first * m :]
        factor = cholesky(information, 1e-15)
        direction = _flat_part(information, products, point.theta[first:, free].ravel())
        if direction is not None:
            push = np.zeros_like(point.theta)
            push[first:, free] = direction.reshape(outputs, m)
            if problem.at(point.theta + push).value <= point.value + 1e-3 * problem.unit_weight:
                raise SeparationError(push)
        gradient = point.gradient[first:, free].ravel()
        step = solve_with(factor, gradient)
        # By the exact Hessian. Any nearer, a separated row's p·(1 - p) would have shown as flat.
        if converged := bool(step @ gradient < 1e-9 * problem.unit_weight):
            point.theta[first:, free] -= step.reshape(outputs, m)
            break
    root = np.zeros((outputs * m, *point.theta.shape))
    if m:
        inverse = linalg.solve_triangular(factor, np.eye(outputs * m), check_finite=False)
        root[:, first:, free] = inverse.T.reshape(-1, outputs, m)
    assert start is not None
    return Solution(point.theta, converged, losses), start, root


def _flat_part(information: Floats, products: Floats, theta: Floats) -> Floats | None:
    """The part of θ in directions where the loss has next to no curvature, if there are any."""
    if not theta.size or not linalg.lapack.dpotrf(information - _FLAT * products)[1]:
        return None
    _, vectors = linalg.eigh(information, products, subset_by_value=(-np.inf, _FLAT))
    part: Floats = vectors @ (vectors.T @ (products @ theta))
    return part if vectors.size else None
