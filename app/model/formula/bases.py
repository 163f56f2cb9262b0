"""Learning the bases of `poly` and `ns` from a column's values, as R does."""

import math
from typing import Any

import numpy as np
from scipy.interpolate import BSpline

from app.core.arrays import Floats


def polynomials(values: Floats, degree: int) -> dict[str, Any] | None:
    """Orthonormal over the rows, by Stieltjes's recurrence. None where there are too few values."""
    if len(np.unique(values)) <= degree:
        return None
    alphas, norms = [], [math.sqrt(len(values))]
    before, last = np.zeros(len(values)), np.full(len(values), 1 / norms[0])
    for _ in range(degree):
        alphas.append(float(values @ np.square(last)))
        following = (values - alphas[-1]) * last - norms[-1] * before
        norms.append(float(np.linalg.norm(following)))
        before, last = last, following / norms[-1]
    return {"alphas": alphas, "norms": norms} if np.isfinite(last).all() else None


def natural_splines(values: Floats, count: int) -> dict[str, Any] | None:
    """Cubic between knots at quantiles, and straight beyond the ends. None where knots coincide."""
    breaks = np.quantile(values, np.linspace(0, 1, count + 1))
    if not (np.diff(breaks) > 0).all():
        return None
    knots = np.r_[[breaks[0]] * 3, breaks, [breaks[-1]] * 3]
    splines = np.eye(count + 3)[:, 1:]
    bends = BSpline(knots, splines, 3)(breaks[[0, -1]], 2)
    natural = BSpline(knots, splines @ np.linalg.qr(bends.T, "complete")[0][:, 2:], 3)
    starts = np.r_[breaks[0], breaks]
    cubics = np.stack([natural(starts, power) / math.factorial(power) for power in range(4)], 1)
    cubics[[0, -1], 2:] = 0.0
    found = {"breaks": breaks.tolist(), "cubics": cubics.tolist()}
    return found if np.isfinite(cubics).all() else None
