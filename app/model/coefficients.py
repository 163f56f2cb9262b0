"""The coefficient table."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from app.core.blocks import Floats
from app.core.inference import firth
from app.core.scaling import Scaling
from app.core.solvers.minimise import Watch
from app.model.description import Coefficient
from app.model.recipe import Fit, Part
from app.model.terms import Terms
from app.options import Label


def with_filled_gaps(coefficients: Floats, scaling: Scaling) -> Floats:
    """Gaps hold 0 in training and the mean in a stored model; the flags make up for that."""
    gaps, result = list(scaling.layout.gaps), coefficients.copy()
    result[:, scaling.layout.flags] -= coefficients[:, gaps] * scaling.means[gaps]
    return result


def coefficient_table(
    fit: Fit,
    terms: Terms,
    classes: tuple[Label, ...],
    *,
    inference: str | None,
    watch: Watch,
) -> list[Coefficient]:
    """`inference` is "wald" or "profile" where standard errors are valid."""
    labels = classes if len(fit.parts) > 1 else classes[1:]
    outputs = (row for part in fit.parts for row in _statistics(part, terms, inference, watch))
    fitted = fit.scaling.free[terms.order]
    units = np.array([term.unit for term in terms.all])
    table = []
    for label, (estimates, errors, p_values, lows, highs) in zip(labels, outputs, strict=True):
        ratios = np.exp(np.array([estimates, lows, highs]) / units)
        values = np.array([estimates / units, errors / units, p_values, *ratios])
        known = np.where(np.isfinite(values) & fitted, values, None)  # type: ignore[call-overload]
        for term, (estimate, error, p_value, ratio, low, high) in zip(
            terms.all, known.T.tolist(), strict=True
        ):
            table.append(
                Coefficient(
                    of_class=label,
                    term=term.name,
                    feature=term.feature,
                    level=term.level,
                    estimate=estimate,
                    std_error=error,
                    p_value=p_value,
                    odds_ratio=ratio,
                    odds_ratio_low=low,
                    odds_ratio_high=high,
                )
            )
    return table


def _statistics(part: Part, terms: Terms, inference: str | None, watch: Watch) -> Iterator[Floats]:
    """For each class shown: estimates, standard errors, p-values, and both ends of the interval."""
    scaling, theta, root = part.problem.scaling, part.solution.theta, part.root

    def contrasts(rows: Floats) -> Floats:
        return terms.contrasts(with_filled_gaps(scaling.coefficients(rows), scaling))

    first = int(len(theta) > 1)
    for output in range(first, len(theta)):
        result = np.full((5, len(terms.all)), np.nan)
        result[0] = estimates = contrasts(theta[output : output + 1] - first * theta[0])[0]
        if inference and root is not None:
            result[1] = errors = np.sqrt(np.square(contrasts(root[:, output])).sum(axis=0))
            result[2] = 2 * special.ndtr(-np.abs(estimates / errors))
            result[3:] = estimates - firth.Z_95 * errors, estimates + firth.Z_95 * errors
        if inference == "profile" and root is not None:
            vectors = contrasts(np.diag(scaling.free).astype(float)).T
            for index in np.flatnonzero(scaling.free[terms.order]):
                result[2:, index] = firth.profile(part.problem, theta, root, vectors[index])
                watch((index + 1) / len(terms.all))
        yield result
