"""Splitting texts into words, and words into pieces. Training and scoring both go through here."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from app.core.arrays import Ints
from app.tables.cells import IDEOGRAPHS, UNSPACED, fold

PIECE_LENGTHS = range(2, 6)
"""In characters, of which a space at either end of the word is one."""
LONGEST_WORD = 40
"""A longer run of letters, such as an encoded picture, is cut into words of this length."""

_WINDOWS = ((f"[{IDEOGRAPHS}]+", 2), (f"[{UNSPACED}]+", 4))
"""Scripts without spaces, and how long their words tend to be. Every run of that many characters
counts as a word."""
_MARKS = range(0x300, 0x1E00)
"""Where the marks of living scripts are. `\\w` lacks them, though many vowels are marks."""


class Split(NamedTuple):
    """Some texts as one run of words."""

    words: list[str]
    """The distinct ones."""
    codes: Ints
    rows: Ints
    """For each word of the run, its place in `words` and the text that it is in."""

    def pairs(self, indices: Ints, count: int) -> tuple[Ints, Ints]:
        """Each two neighbours that are both among `count` known words, as one key, with their row.

        `indices` has each distinct word's place among those, or -1.
        """
        own = indices.take(self.codes)
        left, right, rows = own[:-1], own[1:], self.rows[1:]
        kept = (np.minimum(left, right) >= 0) & (self.rows[:-1] == rows)
        return (left * count + right)[kept], rows[kept]


def split(texts: Iterable[str]) -> Split:
    found = list(map(words_of, texts))
    places: dict[str, int] = {}
    codes = [places.setdefault(word, len(places)) for word in chain.from_iterable(found)]
    rows = np.arange(len(found)).repeat(list(map(len, found)))
    return Split(list(places), np.array(codes, np.intp), rows)


def words_of(text: str) -> list[str]:
    """In lower case. A sign, such as ? or £ or an emoji, is a word by itself."""
    text = fold(text)
    if not text.isascii():
        for script, length in _WINDOWS:
            text = re.sub(script, lambda run, n=length: _windows(run[0], n), text)  # type: ignore[misc]
    return _word().findall(text)


def pieces_of(word: str) -> tuple[str, ...]:
    """One may come twice."""
    return _cutter(len(word) + 2)(f" {word} ")


@cache
def _cutter(length: int) -> Callable[[str], tuple[str, ...]]:
    sizes = (size for size in PIECE_LENGTHS if size < length)
    return itemgetter(*(slice(i, i + size) for size in sizes for i in range(length - size + 1)))


def once_a_row(rows: Ints, codes: Ints, count: int) -> tuple[Ints, Ints]:
    """The same without repeats, sorted by row. Every code is below `count`."""
    cells = rows * count + codes
    cells.sort()
    first = np.ones(len(cells), bool)
    np.not_equal(cells[1:], cells[:-1], out=first[1:])
    return np.divmod(cells[first], count)


def _windows(run: str, length: int) -> str:
    return f" {' '.join(run[i : i + length] for i in range(max(len(run) - length, 0) + 1))} "


@cache
def _word() -> re.Pattern[str]:
    marks = "".join(c for c in map(chr, _MARKS) if unicodedata.category(c).startswith("M"))
    return re.compile(rf"[\w{marks}]{{1,{LONGEST_WORD}}}|[^\s\0-\x1f\u200b-\u200f\ufe0f]")
