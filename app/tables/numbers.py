"""Numbers as people write them: with thousands marks, a currency, a percent sign or a comma."""

import math
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from app.tables.cells import Cell, fold

Mark = Literal["point", "comma"]

_DRESSED = re.compile(r"([+-]?)(?:[$€£¥₹] ?)?([+-]?)([0-9.,][0-9.,' eE+-]*?) ?([%$€£¥₹]?)")
_DIGITS = {
    name: re.compile(
        rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other}' ][0-9]{{3}})+|(?=[{mark}][0-9]))"
        rf"(?:[{mark}][0-9]*)?(?:[eE][+-]?[0-9]+)?"
    )
    for name, mark, other in (("point", ".", ","), ("comma", ",", "."))
}
_UNGROUPED = {"point": str.maketrans("", "", ",' "), "comma": str.maketrans(",", ".", ".' ")}
_TYPOGRAPHY = str.maketrans("\u2212\u2019", "-'")
_LONGEST = 400
"""Characters. The largest float, written out, has 309 digits."""
_CLEAR_LEAD = 3
"""Votes by which one decimal mark must lead for the count to stop."""


class AmbiguousError(ValueError):
    """The number depends on a decimal mark that is not known."""


class Notation(NamedTuple):
    """What is known of a table's decimal mark. It matters for 1.234 and 1,234, not for 2,5."""

    shown: Mark | None = None
    """By the option `decimal`, or by cells that have one reading."""
    usual: Mark | None = "point"
    """In this format: a comma where semicolons split the cells, and neither where tabs do."""
    told: bool = False
    """Whether `shown` is the option's."""
    trained: Mark | None = None
    """Training's mark, where it carries over to this format."""
    binding: bool = False
    """Whether other cells may only bear a reading out or refute it, never choose it."""

    @classmethod
    def from_option(cls, decimal: Mark | None) -> "Notation":
        return cls(decimal, told=bool(decimal))

    def after(self, training: "Notation") -> "Notation":
        carries_over = self.usual in (None, training.shown, training.usual)
        trained = training.shown if carries_over else None
        return self._replace(trained=trained, binding=training.binding and not self.told)

    def deciding(self, written: Mark) -> Mark | None:
        """The decimal mark for a number of two readings that has the `written` mark in it."""
        fallback: Mark | None = "point" if written == "point" and self.usual != "comma" else None
        mark = self.shown or self.trained or fallback
        allowed = self.trained or ("point" if self.usual == "point" else written)
        return None if self.binding and mark != allowed else mark


def to_number(text: str, notation: Notation) -> float:
    """Raises ValueError for a text that is no number here."""
    found = readings(text)
    if len(set(found.values())) > 1:
        if not (mark := notation.deciding("point" if "." in fold(text) else "comma")):
            raise AmbiguousError
        return found[mark]
    for mark, value in found.items():
        if notation.shown in (None, mark):
            return value
    raise ValueError


def readings(text: str) -> dict[Mark, float]:
    """The number that a text means, under each decimal mark that can read it."""
    text = fold(text).strip().strip("\0")
    text = text if text.isascii() else text.translate(_TYPOGRAPHY)
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = "-" + text[1:-1]
    found = _DRESSED.fullmatch(text) if len(text) < _LONGEST else None
    if not found or (found[1] and found[2]):
        return {}
    sign, digits, divisor = found[1] + found[2], found[3], 100 if found[4] == "%" else 1
    values: dict[Mark, float] = {}
    for mark in ("point", "comma"):
        if _DIGITS[mark].fullmatch(digits):
            value = float(sign + digits.translate(_UNGROUPED[mark]))
            if math.isfinite(value):
                values[mark] = value / divisor
    return values


def is_number(cell: Cell) -> bool:
    return bool(readings(cell)) if isinstance(cell, str) else cell is not None


def evident_mark(cells: Iterable[Cell]) -> Mark | None:
    """The decimal mark that most of these numbers can only be read with."""
    lead = 0
    for cell in cells:
        if isinstance(cell, str) and ("." in cell or "," in cell):
            found = readings(cell)
            lead += ("point" in found) - ("comma" in found)
            if abs(lead) > _CLEAR_LEAD:
                break
    return "point" if lead > 0 else "comma" if lead < 0 else None


def has_leading_zeros(text: bytes) -> bool:
    """Whether any cell in this text begins as 007 does, which shows it to be a code."""
    characters = np.frombuffer(text, np.uint8)
    digits = characters - ord("0") < 10  # lower bytes wrap around
    zeros = (characters[:-1] == ord("0")) & digits[1:]
    before = characters[np.flatnonzero(zeros[1:] > digits[:-2])]
    return bool(zeros[:1].any() or np.isin(before, list(b'\r\n\t ",;|')).any())
