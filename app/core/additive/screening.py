"""Finding the pairs that act together, by the marginal likelihood that each would gain.

With a score b and a curvature d along uncorrelated shapes of variance v, the gain is
Σ (b²·v / (1 + v·d) - log(1 + v·d)) / 2. Noise gains next to nothing at any v.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.core.additive.bases import SideBasis, pair_effect
from app.core.additive.curvature import explained_by_sides, own_block
from app.core.arrays import Floats, Ints

_ROUGH_SHAPES = 4
"""Of each column, for the first look at all pairs in one product."""
_ROUGH_VARIANCES = 4.0 ** np.arange(-6, 3)
_VARIANCES = 2.0 ** np.arange(-12, 6)
_CHUNK_ROWS = 4_096
TRIAL_RANK = 32
"""The shapes with which a pair is tried."""


class Trial(NamedTuple):
    gain: float
    variance: float
    columns: tuple[int, int]


def gains(squared_scores: Floats, curvatures: Floats, variance: Floats | float) -> Floats:
    spread = variance * curvatures
    return np.subtract(squared_scores * variance / (1 + spread), np.log1p(spread)) / 2


def rough_gains(
    sides: Sequence[SideBasis], cells: Sequence[Ints], slopes: Floats, curvatures: Floats
) -> Floats:
    """(columns, columns), as if each pair's shapes were uncorrelated."""
    count, size = len(sides), len(sides) * _ROUGH_SHAPES
    scores, spreads = np.zeros((2, len(slopes), size, size), np.float32)
    bases = [side.shapes[:, :_ROUGH_SHAPES].T.astype(np.float32) for side in sides]
    for start in range(0, slopes.shape[1], _CHUNK_ROWS):
        rows = slice(start, start + _CHUNK_ROWS)
        pulls, roots = (
            slopes[:, rows].astype(np.float32),
            np.sqrt(curvatures[:, rows], dtype=np.float32),
        )
        shapes = np.zeros((size, pulls.shape[1]), np.float32)
        for column, basis in enumerate(bases):
            shapes[column * _ROUGH_SHAPES :][: len(basis)] = basis.take(cells[column][rows], axis=1)
        squares = np.square(shapes)
        for output, (pull, root) in enumerate(zip(pulls, roots, strict=True)):
            scores[output] += (shapes * pull) @ shapes.T
            scaled = squares * root
            spreads[output] += np.dot(scaled, scaled.T)
    by_variance = (gains(scores**2, spreads, float(v)).sum(axis=0) for v in _ROUGH_VARIANCES)
    shape = (count, _ROUGH_SHAPES, count, _ROUGH_SHAPES)
    return np.asarray(np.max([own.reshape(shape).sum(axis=(1, 3)) for own in by_variance], axis=0))


def trial(
    columns: tuple[int, int],
    sides: Sequence[SideBasis],
    cells: Ints,
    slopes: Floats,
    curvatures: Floats,
) -> Trial:
    """`sides` are the pair's two, and `cells` each row's in its table."""
    effect = pair_effect(columns, sides[0], sides[1], TRIAL_RANK)
    pulls, by_cell = (
        np.array([np.bincount(cells, own, len(effect.basis)) for own in values])
        for values in (slopes, curvatures)
    )
    block = own_block(effect.basis, by_cell) - explained_by_sides(effect.basis, by_cell, sides)
    spreads, turn = np.linalg.eigh(block)
    scores = (pulls @ effect.basis)[:, None] @ turn
    found = gains(scores.ravel() ** 2, spreads.ravel().clip(0), _VARIANCES[:, None]).sum(axis=1)
    return Trial(float(found.max()), float(_VARIANCES[found.argmax()]), columns)
