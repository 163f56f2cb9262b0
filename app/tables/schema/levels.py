"""The distinct values of a category or of the labels, under all their spellings."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from app.errors import BadInputError, listing, quote
from app.tables import words
from app.tables.cells import Cell, bare, fold, level_key, spelling, tidy
from app.tables.markers import DOT, Markers

LIKE_MARKERS = ("NA", DOT)
"""Markers that some columns have as levels."""

_TWO_LETTERS = re.compile(r"[A-Z]{2}")
_PUNCTUATION = re.compile(r"[,;:!…\"'()]")
_SHORT_CODE = re.compile(r"..?|(.)\1\1")
_SHORT_WORDS = {"no", "ok", "si", "sí", "ja", "up", "on"}


def markers_as_levels(values: Collection[Cell], markers: Markers) -> list[str]:
    """Among other two-letter codes NA is Namibia, and among other signs a dot is a full stop."""
    held = {tidy(value) for value in values if isinstance(value, str)}.intersection(LIKE_MARKERS)
    others = [spelling(value) for value in values if not markers.hide(value)] if held else []
    alike = {
        "NA": sum(
            1 for text in others if _TWO_LETTERS.fullmatch(text) and text not in ("NO", "OK")
        ),
        DOT: sum(1 for text in others if _PUNCTUATION.fullmatch(text)),
    }
    return [m for m in sorted(held) if fold(m) not in markers.own and 2 * alike[m] > len(others)]


def is_gap(cell: Cell, markers: Markers, spared: Collection[str]) -> bool:
    """`spared` are markers that are levels in this column."""
    return markers.hide(cell) and not (isinstance(cell, str) and tidy(cell) in spared)


def truth(cell: Cell) -> bool | None:
    """What a cell such as yes, 0 or true says."""
    word = bare(spelling(cell))
    return True if word in words.TRUE else False if word in words.FALSE else None


def are_truths(levels: Sequence[str]) -> bool:
    """Whether one level means true and the other false."""
    return len(levels) == 2 and set(map(truth, levels)) == {True, False}


def merge_spellings(
    counts: Mapping[Cell, int], case_sensitive: bool | None, of: str
) -> Counter[str]:
    """Each level under its commonest spelling, with its number of rows."""
    groups: dict[str, dict[str, int]] = {}
    for cell, count in counts.items():
        text = spelling(cell)
        group = groups.setdefault(text if case_sensitive else fold(text), {})
        group[text] = group.get(text, 0) + count
    merged: Counter[str] = Counter()
    for key, spellings in groups.items():
        doubtful = len(spellings) > 1 and _SHORT_CODE.fullmatch(key) and key not in _SHORT_WORDS
        if case_sensitive is None and doubtful:
            detail = (
                f"In {quote(of)}, {listing(sorted(spellings))} differ only in letter case. Set "
                "`case_sensitive` to true if they mean different things, or to false if not."
            )
            raise BadInputError("ambiguous_case", detail, [(["case_sensitive"], "Needed.")])
        merged[max(sorted(spellings), key=spellings.__getitem__)] = sum(spellings.values())
    return merged


def merge_full_stops(counts: Counter[str]) -> Counter[str]:
    """A level such as "male." joins "male", where the column has both."""
    dotted = [level for level in counts if level.endswith(".")]
    plain, merged = {fold(level): level for level in counts} if dotted else {}, counts.copy()
    for level in dotted:
        stem = fold(level).removesuffix(".")
        if stem in plain and not stem.endswith("."):
            merged[plain[stem]] += merged.pop(level)
    return merged


class Vocabulary:
    """Finds a level's index, however a cell spells it."""

    def __init__(self, levels: Iterable[tuple[str, int]], case_sensitive: bool) -> None:
        self.case_sensitive = case_sensitive
        self.exact: dict[Cell, int] = dict(levels)
        self.keys = {level_key(str(text), case_sensitive): i for text, i in self.exact.items()}
        if self.keys and {fold(key) for key in self.keys} <= {"true", "false"}:
            self.keys |= {str(int(fold(key) == "true")): i for key, i in self.keys.items()}

    def find(self, cell: Cell) -> int | None:
        index = self.exact.get(text := spelling(cell))
        return self.keys.get(level_key(text, self.case_sensitive)) if index is None else index
