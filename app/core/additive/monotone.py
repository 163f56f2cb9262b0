"""Curves that may move only one way."""

import numpy as np
from scipy.optimize import isotonic_regression

from app.core.additive.axes import Axis
from app.core.additive.bases import Effect
from app.core.arrays import Floats


def nearest_monotone(scores: Floats, axis: Axis, direction: int) -> Floats:
    """A curve's cells, with its points moved as little as they need. The gaps' cell stays."""
    found = isotonic_regression(scores[:-1], weights=_weights(axis), increasing=direction > 0)
    return np.append(found.x, scores[-1])


def levelled(effect: Effect, scores: Floats, axis: Axis, direction: int) -> Effect:
    """With every shape made level wherever the curve would go the wrong way."""
    weights = _weights(axis)
    edges = isotonic_regression(scores[:-1], weights=weights, increasing=direction > 0).blocks
    sums = np.add.reduceat(effect.basis[:-1] * weights[:, None], edges[:-1])
    means = sums / np.add.reduceat(weights, edges[:-1])[:, None]
    return effect._replace(
        basis=np.vstack([means.repeat(np.diff(edges), axis=0), effect.basis[-1:]])
    )


def _weights(axis: Axis) -> Floats:
    weights: Floats = axis.weights[:-1] + 1e-9 * axis.weights.max()  # the method needs them above 0
    return weights
