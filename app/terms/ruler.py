"""Where values lie among points, for many columns at once."""

from collections.abc import Sequence

import numpy as np

from app.core.arrays import Floats, Ints


class Ruler:
    """Each column has a cell per point and a last one for gaps. Cells are numbered through."""

    def __init__(self, points: Sequence[Sequence[float]]) -> None:
        sizes = np.array([len(own) + 1 for own in points], np.intp)
        self.starts = sizes.cumsum() - sizes
        self._last = self.starts + sizes - 2
        self._points = np.array([point for own in points for point in (*own, np.inf)])
        self._lows, self._highs = self._points[self.starts], self._points[self._last]
        self._steps = np.diff(self._points, append=0.0)  # infinite from a column's last point
        self._columns = np.arange(len(points), dtype=complex)
        # Complex numbers sort by their real part first, so one search serves all the columns.
        keys = self._columns.repeat(sizes)
        keys.imag = self._points
        self._keys = keys[1:]

    def locate(self, values: Floats, tame: bool) -> tuple[Ints, Floats]:
        """For each value, the cell at or below it and its share of the way to the next cell."""
        within = np.fmin(np.fmax(values, self._lows), self._highs)
        cells = self._keys.searchsorted(within * 1j + self._columns, "right")
        shares = (within - self._points.take(cells)) / self._steps.take(cells)
        if tame:
            return cells, shares
        gaps = np.isnan(values)
        return np.where(gaps, self._last, cells), shares + gaps
