"""A column as cells: finely for its own effect, and coarsely as one side of a pair."""

from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Ints

MOST_POINTS = 128
"""Enough for a jump at a single value. Rounding to them costs no loss that can be measured."""
_FARTHEST = 1e300
"""Points within this have differences that do not overflow."""


class Axis(NamedTuple):
    """A number has a cell for each point and a last one for gaps; a category one for each level."""

    points: Floats | None
    weights: Floats
    """Of the fitted rows in each cell."""

    @property
    def size(self) -> int:
        return len(self.weights)

    def cells_of(self, values: Floats) -> Ints:
        return values if self.points is None else nearest(self.points, values)


class Side(NamedTuple):
    axis: Axis
    cells: Ints
    """The coarse cell of each fine one."""


def nearest(points: Floats, values: Floats) -> Ints:
    """Each value's cell. NaN sorts last, and so gets the gaps' cell."""
    return np.append(points[:-1] / 2 + points[1:] / 2, np.inf).searchsorted(values)


def number_axis(values: Floats, weights: Floats) -> Axis:
    """Its points are values that occur: closer together in the tails, and where values recur."""
    known = ~np.isnan(values)
    points, codes = np.unique(values[known].clip(-_FARTHEST, _FARTHEST), return_inverse=True)
    if len(points) > MOST_POINTS:
        mass, even = np.sqrt(np.bincount(codes)).cumsum(), np.linspace(0, 1, MOST_POINTS)
        shares = (even + np.sin(np.pi / 2 * even) ** 2) / 2
        points = np.unique(points[mass.searchsorted(shares * mass[-1]).clip(max=len(mass) - 1)])
    points = points if len(points) else np.zeros(1)
    return Axis(points, np.bincount(nearest(points, values), weights, len(points) + 1))


def coarsen(axis: Axis, most: int) -> Side:
    """At most so many points; or so many common levels, and one cell for all the others."""
    if axis.points is None:
        common = np.argsort(-axis.weights, kind="stable")[:most]
        common = np.sort(common[axis.weights[common] > 0])
        cells = np.full(axis.size, len(common))
        cells[common] = np.arange(len(common))
        return Side(Axis(None, np.bincount(cells, axis.weights, len(common) + 1)), cells)
    points = axis.points
    if len(points) > most:
        mass = np.sqrt(axis.weights[:-1]).cumsum()
        points = np.unique(points[mass.searchsorted((np.arange(most) + 0.5) / most * mass[-1])])
    cells = np.append(nearest(points, axis.points), len(points))
    return Side(Axis(points, np.bincount(cells, axis.weights, len(points) + 1)), cells)
