"""Working out the coefficient table: estimates, standard errors, p-values and intervals."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from app.core.arrays import Floats
from app.core.inference import firth
from app.core.inference.covariance import Covariance
from app.core.solvers.minimise import Watch
from app.model.estimates import Estimates
from app.model.fitted import Model
from app.model.straight import Solved, StraightFit
from app.terms.contrasts import Contrasts


@np.errstate(all="ignore")  # what overflows or is undefined becomes null
def estimate(
    fit: StraightFit,
    covariances: Sequence[Covariance | None],
    contrasts: Contrasts,
    profile: bool,
    watch: Watch,
) -> Estimates:
    """With `profile`, p-values and intervals are those of Firth's profile likelihood."""
    rows = [
        row
        for solved, covariance in zip(fit.solved, covariances, strict=True)
        for row in _statistics(solved, covariance, contrasts, profile, watch)
    ]
    table = np.where(fit.scaling.free[contrasts.columns], np.stack(rows, axis=1), np.nan)
    values, errors, p_values, lows, highs = table
    units = contrasts.units
    inference = np.array([errors / units, p_values, np.exp(lows / units), np.exp(highs / units)])
    return Estimates(values / units, inference if covariances[0] else None)


def plain_estimates(model: Model) -> Estimates:
    """Of a fit that has no standard errors, and in which every coefficient is estimated."""
    coefficients, contrasts = model.coefficients, Contrasts(model.terms, model.intercept)
    if len(coefficients) > 1 and not model.one_vs_rest:
        coefficients = coefficients[1:] - coefficients[0]
    return Estimates(contrasts.of(coefficients) / contrasts.units, None)


def _statistics(
    solved: Solved, covariance: Covariance | None, contrasts: Contrasts, profile: bool, watch: Watch
) -> Iterator[Floats]:
    """For each class shown: estimates, standard errors, p-values, and both ends of the interval."""
    scaling, theta = solved.problem.scaling, solved.solution.theta

    def shown(rows: Floats) -> Floats:
        return contrasts.of(scaling.with_filled_gaps(scaling.changes(rows)))

    first = int(len(theta) > 1)
    for output in range(first, len(theta)):
        result = np.full((5, len(contrasts.columns)), np.nan)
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
                watch((index + 1) / len(contrasts.columns))
        yield result
