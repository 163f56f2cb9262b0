"""The values that occur in a column, counted alike however the rows are ordered or split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np

from app.core.arrays import Floats
from app.tables.cells import Cell
from app.tables.table import Table

SAMPLED_VALUES = 2_000
"""Enough to judge a column by: a share among them is right to about one part in a hundred."""
MAX_LEVELS = 1_000_000
"""A model that lists more would be too slow to open."""

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""2^64 over the golden ratio; a product with it spreads alike numbers over all 64 bits."""


@dataclass
class Values:
    """Past `most` different values, only those with the lowest hashes are kept. That is a fair
    sample, its counts are exact, and two samples merge into the sample of all their rows."""

    counts: Counter[Cell]
    rows: int
    most: int
    share: float
    """Roughly what share of the different values `counts` has; 1 if it has all."""
    cast: bool
    """Whether some of them were cast to floats, which may have changed a code."""

    @property
    def distinct(self) -> int:
        return round(len(self.counts) / self.share)

    def __add__(self, other: "Values") -> "Values":
        counts, share = self.counts.copy(), min(self.share, other.share)
        counts.update(other.counts)
        if len(counts) > self.most:
            cells = list(counts)
            kept, share = _sample(_hashes(cells), self.most)
            counts = Counter({cells[index]: counts[cells[index]] for index in kept})
        return Values(counts, self.rows + other.rows, self.most, share, self.cast or other.cast)


def list_values(table: Table, position: int, most: int = SAMPLED_VALUES) -> Values:
    column = table.column(position)
    counts = column.counts()
    codes, share = np.flatnonzero(counts).tolist(), 1.0
    if len(codes) > most:
        kept, share = _sample(_hashes([column.values[code] for code in codes]), most)
        codes = [codes[index] for index in kept]
    listed: Counter[Cell] = Counter()
    for code, count in zip(codes, counts[codes].tolist(), strict=True):
        listed[column.values[code]] += count
    return Values(listed, table.rows, most, share, table.cast and position not in table.words)


def _sample(hashes: Floats, most: int) -> tuple[list[int], float]:
    """The indices of the lowest, and the share of all possible hashes that those span."""
    kept = np.argpartition(hashes, most)[:most]
    return kept.tolist(), float(hashes[kept].max())


def _hashes(cells: Sequence[Cell]) -> Floats:
    """From 0 to 1, and the same in every process, as Python's own hash of a text is not."""
    keys = [crc32(cell.encode()) + 0.5 if type(cell) is str else cell for cell in cells]
    bits = np.array(keys, np.float64).view(np.uint64)
    for _ in range(2):
        bits = (bits ^ bits >> np.uint64(32)) * _GOLDEN
    return bits / 2.0**64
