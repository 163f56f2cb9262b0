"""64-bit keys for values and rows, the same in every process, and counts of how they recur."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.sources import Source

T = TypeVar("T")

COUNTED_ROWS = 30_000
"""Of a larger table, only a share of the keys is counted, each with all its rows."""
_FEW_KEYS = 200
"""A sample with fewer distinct keys says too little, so a larger one is taken."""
_LONGEST_TEXT = 256
"""Bytes that are this far apart share a multiplier."""


def mixed(keys: Ints) -> Ints:
    """Every bit of a key stirs all bits of the result, as in the last steps of SplitMix64."""
    keys = (keys ^ (keys >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> 27)) * np.uint64(0x94D049BB133111EB)
    result: Ints = keys ^ (keys >> 31)
    return result


def row_keys(values: Floats) -> Ints:
    """A key for each row of a matrix of doubles, of keys or of codes."""
    bits: Ints = values.view(np.uint64) if values.itemsize == 8 else values.astype(np.uint64)
    if values.dtype.kind == "f":  # whole numbers differ only in their high bits
        bits = bits ^ (bits >> 32)
    return mixed(np.einsum("ij,j->i", bits, _multipliers(values.shape[1])))


def text_keys(data: bytes) -> Ints:
    """A key for each of the texts, every one of which ends in a zero byte."""
    letters = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(letters == 0) + 1
    lengths = np.diff(ends, prepend=0)
    starts = ends - lengths
    places = (np.arange(len(letters)) - starts.repeat(lengths)) & (_LONGEST_TEXT - 1)
    return mixed(np.add.reduceat(_multipliers(_LONGEST_TEXT).take(places) * letters, starts))


@lru_cache(maxsize=16)
def _multipliers(count: int) -> Ints:
    return mixed(np.arange(1, count + 1, dtype=np.uint64)) | np.uint64(1)


class Recurrence(NamedTuple):
    """The distinct keys of a sample, sorted, and how many rows have each."""

    keys: Ints
    counts: Floats
    rate: float
    """The share of all keys that the sample holds."""

    @property
    def distinct(self) -> float:
        return len(self.keys) / self.rate

    @property
    def shared(self) -> float:
        """The share of rows whose key another row has too."""
        return float(self.counts[self.counts > 1].sum() / max(self.counts.sum(), 1))

    @property
    def pairs(self) -> float:
        """How many pairs of rows have the same key."""
        return float(self.counts @ (self.counts - 1)) / 2 / self.rate

    def without_bits(self, count: int) -> "Recurrence":
        """As if the keys did not differ in their lowest bits."""
        return Recurrence(*_counted([(self.keys >> count, self.counts)]), self.rate)


def recurrence(
    source: Source[T], keys_of: Callable[[T], tuple[Ints, Floats | None]], rows: int
) -> Recurrence:
    """`keys_of` gives a block's keys, and how many rows each stands for where that is not 1."""
    rate = min(COUNTED_ROWS / rows, 1.0)
    while True:
        limit = np.uint64(min(int(rate * 2**64), 2**64 - 1))

        def sample(block: T, limit: np.uint64 = limit) -> tuple[Ints, Floats]:
            keys, counts = keys_of(block)
            chosen = np.flatnonzero(keys <= limit)
            if counts is None:
                return np.unique(keys[chosen], return_counts=True)
            return _counted([(keys[chosen], counts[chosen])])

        keys, counts = _counted(list(source.each(sample)))
        if rate == 1 or len(keys) >= _FEW_KEYS:
            return Recurrence(keys, counts, rate)
        rate = min(rate * COUNTED_ROWS / _FEW_KEYS, 1.0)


def _counted(parts: Sequence[tuple[Ints, Floats]]) -> tuple[Ints, Floats]:
    keys, counts = map(np.concatenate, zip(*parts, strict=True))
    order = keys.argsort()
    keys = keys[order]
    first = np.ones(len(keys), bool)
    first[1:] = keys[1:] != keys[:-1]
    return keys[first], np.bincount(first.cumsum() - 1, counts[order])
