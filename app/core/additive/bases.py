"""The shapes that effects are built from. A basis is a matrix (cells, shapes).

Each shape has a mean of 0 over the fitted rows, and is scaled by how large it is expected to be.
So one ridge penalty suits a whole block of shapes, and a cell that no row has scores the average.
"""

from enum import IntEnum
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from app.core.additive.axes import Axis
from app.core.arrays import Floats

MOST_CENTRED_LEVELS = 100
"""A larger category keeps plain indicators, whose Hessian is diagonal."""
_BANDS = (3, 12)
"""Where slow waves end, and where fast ones begin. A curve may be rough in one band alone."""
_BROAD_SHAPES = 16
"""A pair's first shapes have one penalty, and its fine detail another."""
_ROOM = 0.3
"""A point takes room along a curve as this power of its rows. With 1, a much-repeated value would
crowd out all others; with 0, it could not stand apart from them."""
_CURVE_DECAY, _SIDE_DECAY = 1.0, 0.8
"""The k-th wave is expected to be 1 / k to this power. With 1, a curve is a random walk."""
_SIDE_LINE, _SIDE_LEVELS = 0.7, 1.4
"""In a pair, the size of the straight line and of a level, beside the slowest wave's."""
_NEGLIGIBLE = 1e-6


class Shape(IntEnum):
    """Blocks of one shape learn from each other how large they tend to be."""

    LINE = 0
    LEVELS = 1
    GAP = 2
    SLOW = 3
    MIDDLE = 4
    FAST = 5
    BROAD_PAIR = 6
    FINE_PAIR = 7


class Effect(NamedTuple):
    columns: tuple[int, ...]
    basis: Any
    """Dense, or for a large category sparse."""
    blocks: list[tuple[Shape, int]]
    """The basis's columns, as runs that share a penalty."""


def own_effect(column: int, axis: Axis, rank: int) -> Effect:
    if axis.points is None:
        basis = _levels(axis)
        return Effect((column,), basis, [(Shape.LEVELS, basis.shape[1])])
    gap, waves = _gap(axis), _waves(axis, rank if len(axis.points) > 2 else 0, _CURVE_DECAY)
    edges = np.minimum([0, *_BANDS, rank], waves.shape[1]).tolist()
    bands = zip((Shape.SLOW, Shape.MIDDLE, Shape.FAST), pairwise(edges), strict=True)
    blocks = [(Shape.LINE, 1), (Shape.GAP, gap.shape[1]), *((s, b - a) for s, (a, b) in bands)]
    return Effect((column,), np.hstack([_line(axis), gap, waves]), [b for b in blocks if b[1]])


class SideBasis(NamedTuple):
    shapes: Floats
    sizes: Floats
    """The shapes are uncorrelated over the rows, and these are their deviations, largest first."""


def side_basis(axis: Axis) -> SideBasis:
    if axis.points is None:
        shapes = _SIDE_LEVELS * _levels(axis)
    else:
        line = _SIDE_LINE * _line(axis)[:, : int(len(axis.points) > 2)]
        shapes = np.hstack([line, _waves(axis, axis.size, _SIDE_DECAY), _gap(axis)])
    squares, turn = np.linalg.eigh((shapes.T * (axis.weights / axis.weights.sum())) @ shapes)
    kept = np.flatnonzero(squares > _NEGLIGIBLE**2)[::-1]
    return SideBasis(shapes @ turn[:, kept], np.sqrt(squares[kept]))


def pair_effect(columns: tuple[int, ...], first: SideBasis, second: SideBasis, rank: int) -> Effect:
    """The largest products of a shape of each side. The cells are the table's, row by row."""
    largest = np.argsort(-np.outer(first.sizes, second.sizes).ravel(), kind="stable")[:rank]
    rows, others = np.divmod(largest, max(len(second.sizes), 1))
    basis = first.shapes[:, None, rows] * second.shapes[None, :, others]
    broad = min(len(largest), _BROAD_SHAPES)
    blocks = [(Shape.BROAD_PAIR, broad), (Shape.FINE_PAIR, len(largest) - broad)]
    cells = len(first.shapes) * len(second.shapes)
    return Effect(columns, basis.reshape(cells, len(largest)), [b for b in blocks if b[1]])


def _waves(axis: Axis, most: int, decay: float) -> Floats:
    """Cosines along the points, which are the principal components of a random walk."""
    room = axis.weights[:-1] ** _ROOM
    along = (room.cumsum() - room / 2) / (room.sum() or 1.0)
    orders = np.arange(1, min(most, len(room) - 1) + 1)
    return _centred(axis, np.cos(np.pi * along[:, None] * orders) * (2**0.5 / orders**decay))


def _line(axis: Axis) -> Floats:
    """The points, standardised."""
    assert axis.points is not None
    spread = axis.points - axis.points[len(axis.points) // 2]
    values = _centred(axis, spread[:, None] / (np.abs(spread).max() or 1.0))
    values /= np.sqrt(axis.weights @ values**2 / axis.weights.sum()) + 1e-300
    return values


def _gap(axis: Axis) -> Floats:
    """One shape, or none where no fitted row has a gap."""
    share = axis.weights[-1] / axis.weights.sum()
    marks = np.full((axis.size, int(share > 0)), -share)
    marks[-1] += 1
    return marks


def _levels(axis: Axis) -> Any:
    seen = axis.weights > 0
    if axis.size > MOST_CENTRED_LEVELS:
        return sparse.eye_array(axis.size, format="csr")[:, np.flatnonzero(seen)]
    return ((np.eye(axis.size) - axis.weights / axis.weights.sum()) * seen[:, None])[:, seen]


def _centred(axis: Axis, values: Floats) -> Floats:
    """From values at a number's points, with a row of zeros for its gaps."""
    weights, result = axis.weights[:-1], np.zeros((axis.size, values.shape[1]))
    result[:-1] = values - weights @ values / (weights.sum() or 1.0)
    return result
