"""Choosing each block's penalty by marginal likelihood, with the Fellner–Schall update.

A ridge penalty λ says that a block's θ has the variance 1/λ. The update sets that variance to
‖θ‖² over the block's effective degrees of freedom, which takes a useless block to nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.core.additive.bases import Shape
from app.core.additive.curvature import Curvature
from app.core.additive.objective import Effects
from app.core.arrays import Floats, Ints

_UPDATES = 2
"""For each Hessian. An update needs no pass over the rows."""
_VARIANCES = (1e-6, 400.0)
"""The upper bound keeps the scores of separated classes finite."""
_SCANT = 25.0
"""With more information, as from 100 balanced rows, what is assumed fades, so noise gets flat."""
_FREE = 1e-4
"""The intercept's penalty, which only keeps its block positive."""


class Prior(NamedTuple):
    """What is assumed of a shape's variance. The values are tuned on real tables."""

    variance: float
    """Where the search starts."""
    weight: float
    """How many degrees of freedom that counts for, when the shape's usual variance is learnt."""
    borrowed: float
    """How many the usual variance then counts for in each block. A line has at most one of its
    own, too few to judge it alone."""
    reach: float
    """How many times a block's own variance the usual one may be taken to be. Else one rough
    curve would make all the others rough."""


_PLAIN, _WAVES, _PAIR = Prior(0.5, 1, 8, np.inf), Prior(0.03, 0.3, 2, 1.5), Prior(0.05, 0, 1, 1.5)
_PRIORS = np.array(
    [_PLAIN if s <= Shape.GAP else _WAVES if s <= Shape.FAST else _PAIR for s in Shape]
)


def first_variances(shapes: Ints) -> Floats:
    return _PRIORS[:, 0].take(shapes)


def ridge_of(effects: Effects, variances: Floats, inflation: Floats) -> Floats:
    """For each column of θ. `inflation` is how many rows it takes to make one independent draw."""
    return np.append(_FREE, np.repeat(inflation / variances, effects.block_widths))


def updated_variances(
    effects: Effects,
    blocks: Sequence[Curvature],
    theta: Floats,
    variances: Floats,
    inflation: Floats,
    freedom: float,
    information: float,
) -> Floats:
    """`theta` is the optimum under `variances`. `freedom` is the share of outputs that are free,
    and `information` is Σ w·p·(1 - p) at the classes' shares."""
    shapes, ridge = effects.block_shapes, ridge_of(effects, variances, inflation)
    starts = 1 + effects.block_widths.cumsum() - effects.block_widths
    # In a quadratic model of the loss, this fixes the optimum under any other penalty.
    targets = [block.times(theta, ridge) for block in blocks]
    assumed, weights, borrowed, reaches = _PRIORS[shapes].T
    weights = weights * min(_SCANT / information, 1.0) ** 2
    theta, spreads = np.empty_like(theta), np.empty_like(theta)
    for _ in range(_UPDATES):
        for block, target in zip(blocks, targets, strict=True):
            inverse = block.inverse(ridge)
            theta[:, block.shapes], spreads[:, block.shapes] = (
                inverse.times(target),
                inverse.diagonal(),
            )
        degrees = freedom * np.add.reduceat((1 - spreads * ridge).sum(axis=0), starts).clip(1e-9)
        squares = np.add.reduceat(np.square(theta).sum(axis=0), starts)
        usual = np.bincount(shapes, squares)[shapes] + weights * assumed
        usual /= np.bincount(shapes, degrees)[shapes] + weights
        usual = np.minimum(usual, reaches * variances)
        variances = ((squares + borrowed * usual) / (degrees + borrowed)).clip(*_VARIANCES)
        ridge = ridge_of(effects, variances, inflation)
    return variances
