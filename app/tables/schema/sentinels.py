"""Numbers such as -999 that stand for a gap, though nobody said so."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from app.core.arrays import Floats
from app.core.sources import Source
from app.tables.markers import Markers
from app.tables.schema.labels import Labelled
from app.tables.schema.survey import Survey

_NINES = [10**digits - 1 for digits in range(2, 13)]
_SIZES = [
    *(nines - less for nines in _NINES for less in (0, 1, 2)),  # surveys add 98 and 97 to 99
    *(nines // 9 * digit for nines in _NINES[1:] for digit in (7, 8)),  # and 777 and 888 to 999
    *(nines + 0.9 for nines in _NINES[1:4]),
]
_NEGATIVE = [-9, -77, -88, -99.9, -99.99, -999.25, -999.99, -32768]
_EXACT = [*_SIZES, *(-size for size in _SIZES), *_NEGATIVE]
SENTINELS = np.unique([*_EXACT, *np.array([v for v in _EXACT if v % 1], np.float32)])

_TIMES_LARGER = 10
"""Than every other value. A top code, such as 99999 beside amounts of 40000, is not."""
_UNMISTAKABLE = -999
"""From here down, even one occurrence is a marker where nothing else is negative."""


@dataclass
class _Occurrences:
    counts: Counter[tuple[int, float]]
    """Of each sentinel in each column."""
    low: Floats
    high: Floats
    """Of the other values."""

    def __add__(self, other: "_Occurrences") -> "_Occurrences":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return _Occurrences(self.counts + other.counts, low, high)


def guess_markers(
    rows: Source[Labelled], found: Survey, columns: list[int], markers: Markers
) -> dict[int, list[float]]:
    """The sentinels in each of these number columns that has some."""
    at_an_end = np.isin(found.low, SENTINELS) | np.isin(found.high, SENTINELS)
    if not (suspects := [j for j in columns if at_an_end[j]]):
        return {}
    seen = rows.sum(lambda own: _occurrences(own.table.numbers(suspects, markers)))
    counts: list[dict[float, int]] = [{} for _ in suspects]
    for (index, value), count in seen.counts.items():
        counts[index][value] = count
    guesses = map(_markers_among, counts, seen.low, seen.high)
    return {j: values for j, values in zip(suspects, guesses, strict=True) if values}


def _occurrences(numbers: Floats) -> _Occurrences:
    counts: Counter[tuple[int, float]] = Counter()
    low, high = np.empty((2, numbers.shape[1]))
    for index, column in enumerate(numbers.T):
        values, times = np.unique(column, return_counts=True)
        is_sentinel = np.isin(values, SENTINELS)
        pairs = zip(values[is_sentinel].tolist(), times[is_sentinel].tolist(), strict=True)
        counts.update({(index, value): count for value, count in pairs})
        low[index] = np.fmin.reduce(values[~is_sentinel], initial=np.inf)
        high[index] = np.fmax.reduce(values[~is_sentinel], initial=-np.inf)
    return _Occurrences(counts, low, high)


def _markers_among(counts: Mapping[float, int], low: float, high: float) -> list[float]:
    if low > high:
        return []
    guessed = {value: n for value, n in counts.items() if _stands_apart(value, n, low, high)}
    if len(guessed) == len(counts):
        return sorted(guessed)
    ordinary = [low, high, *(counts.keys() - guessed.keys())]
    return _markers_among(guessed, min(ordinary), max(ordinary))


def _stands_apart(value: float, count: int, low: float, high: float) -> bool:
    """`low` and `high` are those of the column's ordinary values."""
    if value < 0 <= low:
        return count > 1 or value <= _UNMISTAKABLE
    return count > 1 and low < high and abs(value) >= _TIMES_LARGER * max(-low, high)
