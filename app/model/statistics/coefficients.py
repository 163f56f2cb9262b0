"""Working out the coefficient table: estimates, standard errors, p-values and intervals."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from app.core.arrays import Floats
from app.core.inference import firth
from app.core.inference.covariance import Covariance, robust
from app.core.solvers.minimise import Watch, within
from app.model.estimates import Estimates
from app.model.fitted import Model
from app.model.sampling.plan import Plan
from app.model.straight import Solved, StraightFit
from app.terms.contrasts import Contrasts


@np.errstate(all="ignore")  # what overflows or is undefined becomes null
def estimate(
    fit: StraightFit, contrasts: Contrasts, plan: Plan, profile: bool, watch: Watch
) -> Estimates:
    """With `profile`, p-values and intervals are those of Firth's profile likelihood."""
    count = len(fit.solved)
    rows = [
        row
        for index, solved in enumerate(fit.solved)
        for row in _statistics(
            solved, contrasts, plan, profile, within(watch, index / count, (index + 1) / count)
        )
    ]
    table = np.where(fit.scaling.free[contrasts.columns], np.stack(rows, axis=1), np.nan)
    values, errors, p_values, lows, highs = table
    units = contrasts.units
    inference = np.array([errors / units, p_values, np.exp(lows / units), np.exp(highs / units)])
    return Estimates(values / units, inference if plan.covariance else None)


def plain_estimates(model: Model) -> Estimates:
    """Of a fit that has no standard errors, and in which every coefficient is estimated."""
    coefficients, contrasts = model.coefficients, Contrasts(model.terms, model.intercept)
    if len(coefficients) > 1 and not model.one_vs_rest:
        coefficients = coefficients[1:] - coefficients[0]
    return Estimates(contrasts.of(coefficients) / contrasts.units, None)


def _covariance(solved: Solved, plan: Plan, watch: Watch) -> Covariance | None:
    problem, root = solved.problem, solved.root
    if root is None or not len(root) or plan.covariance is None:
        return None
    if plan.covariance == "classical":  # weights that are no counts say nothing of how many rows
        return Covariance(root if plan.counts else root * math.sqrt(problem.mean_weight))
    if not plan.grouped:  # copies may carry a group, for the splits alone
        problem = replace(problem, source=problem.source.map(lambda b: b.carrying(groups=None)))
    return robust(problem, solved.solution.theta, root, plan.counts, watch)


def _statistics(
    solved: Solved, contrasts: Contrasts, plan: Plan, profile: bool, watch: Watch
) -> Iterator[Floats]:
    """For each class shown: estimates, standard errors, p-values, and both ends of the interval."""
    scaling, theta = solved.problem.scaling, solved.solution.theta
    covariance = _covariance(solved, plan, watch)

    def shown(rows: Floats) -> Floats:
        return contrasts.of(scaling.with_filled_gaps(scaling.coefficients(rows)))

    first = int(len(theta) > 1)
    for output in range(first, len(theta)):
        result = np.full((5, len(contrasts.shown)), np.nan)
        result[0] = estimates = shown(theta[output : output + 1] - first * theta[0])[0]
        if covariance:
            root, freedom = covariance
            result[1] = errors = np.sqrt(np.square(shown(root[:, output])).sum(axis=0))
            result[2] = 2 * special.stdtr(freedom, -np.abs(estimates / errors))
            reach = special.stdtrit(freedom, 0.975) * errors
            result[3:] = estimates - reach, estimates + reach
        if covariance and profile:
            vectors = shown(np.diag(scaling.free).astype(float)).T
            for index in np.flatnonzero(scaling.free[contrasts.columns]):
                result[2:, index] = firth.profile(solved.problem, theta, root, vectors[index])
                watch((index + 1) / len(contrasts.shown))
        yield result
