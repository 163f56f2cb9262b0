"""The words, pairs and pieces of a text column that at least two rows have.

No label is looked at. Each fit narrows this to what two of its own rows have; see `core/rarity.py`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from app.core.arrays import Ints
from app.core.sources import Source
from app.terms.words import Split, once_a_row, pieces_of

MOST_OF_A_KIND = 250_000
"""Words, pairs or pieces. Rarer ones add more to a model's size than to what it knows."""


class Vocabulary(NamedTuple):
    words: list[str]
    pairs: list[int]
    """Each is first word × number of words + second word, in rising order."""
    pieces: list[str]


Texts = tuple[int, Split]
"""A block's texts, after a number from which its rows can be numbered apart from all others."""


def learn_vocabulary(blocks: Source[Texts]) -> Vocabulary:
    counts, a_row = Counter[str](), dict[str, int]()
    for words, rows, lasts in blocks.each(_count_words):
        counts.update(dict(zip(words, rows.tolist(), strict=True)))
        a_row.update(zip(words, lasts.tolist(), strict=True))
    words = _commonest(counts)
    places = {word: index for index, word in enumerate(words)}
    keys, rows = blocks.sum(lambda block: _count_pairs(block[1], places)).merged()
    common = np.argsort(-rows, kind="stable")[: min(MOST_OF_A_KIND, np.count_nonzero(rows > 1))]
    return Vocabulary(words, np.sort(keys[common]).tolist(), _pieces(counts, a_row))


def places_among(words: list[str], places: dict[str, int]) -> Ints:
    """-1 for a word that has none."""
    return np.fromiter(map(places.get, words, repeat(-1)), np.intp, len(words))


def _count_words(block: Texts) -> tuple[list[str], Ints, Ints]:
    """The distinct words, how many rows have each, and one of those rows."""
    first_row, (words, codes, rows) = block
    rows, codes = once_a_row(rows, codes, len(words))
    lasts = np.zeros(len(words), np.int64)
    lasts[codes] = first_row + rows
    return words, np.bincount(codes, minlength=len(words)), lasts


@dataclass
class KeyCounts:
    """How many rows have each key, in parts that may repeat a key."""

    parts: list[tuple[Ints, Ints]]

    @classmethod
    def of(cls, keys: Ints) -> "KeyCounts":
        return cls([np.unique(keys, return_counts=True)])

    def __add__(self, other: "KeyCounts") -> "KeyCounts":
        both = KeyCounts(self.parts + other.parts)
        # Merging only when the rest outgrows the first part keeps the total work near linear.
        sizes = [len(keys) for keys, _ in both.parts]
        return KeyCounts([both.merged()]) if sum(sizes[1:]) > sizes[0] else both

    def merged(self) -> tuple[Ints, Ints]:
        """The distinct keys in rising order, and their counts."""
        keys, counts = map(np.concatenate, zip(*self.parts, strict=True))
        order = keys.argsort(kind="stable")
        keys = keys[order]
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        return keys[firsts], np.add.reduceat(counts[order], firsts)


def _count_pairs(texts: Split, places: dict[str, int]) -> KeyCounts:
    keys, rows = texts.pairs(places_among(texts.words, places), len(places))
    distinct, codes = np.unique(keys, return_inverse=True)
    counts = np.bincount(once_a_row(rows, codes, len(distinct))[1], minlength=len(distinct))
    return KeyCounts([(distinct, counts)])


def _pieces(counts: Counter[str], a_row: dict[str, int]) -> list[str]:
    """Two rare words of one row may share a piece, so those are gathered by row first."""
    rare: dict[int, list[str]] = {}
    for word in (word for word, count in counts.items() if count == 1):
        rare.setdefault(a_row[word], []).append(word)
    common = [[word] for word, count in counts.items() if count > 1]
    found = Counter(_once_each(common))
    found.update(list(found))  # one word that two rows have is enough
    found.update(_once_each(rare.values()))
    return _commonest(found)


def _once_each(lots: Iterable[list[str]]) -> Iterator[str]:
    return chain.from_iterable(set(chain.from_iterable(map(pieces_of, lot))) for lot in lots)


def _commonest(counts: Counter[str]) -> list[str]:
    kept = sorted(text for text, count in counts.items() if count > 1)
    return sorted(sorted(kept, key=counts.__getitem__, reverse=True)[:MOST_OF_A_KIND])
