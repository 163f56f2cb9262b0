"""What one cell says: a gap, a number, or a level, however it is spelt."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

from app.errors import BadInputError

Cell = str | float | None

Mark = Literal["point", "comma", "likely point", "unknown"]
"""A table's decimal mark. Without evidence, 1.234 has a point in all but semicolon files."""

MARKERS = ("", "NA", "N/A", "NaN", "NULL", "?", "#N/A", "<NA>", "(missing)")
MISSING = frozenset(marker.casefold() for marker in MARKERS)

_PLAIN = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_PADDED = re.compile(r"0[0-9]+")
_DRESSED = re.compile(r"([+-]?)(?:[$€£¥₹] ?)?([+-]?)([0-9.,][0-9.,' eE+-]*?) ?([%$€£¥₹]?)")
_DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other}' ][0-9]{{3}})+|(?=[{mark}][0-9]))"
        rf"(?:[{mark}][0-9]*)?(?:[eE][+-]?[0-9]+)?"
    )
    for mark, other in (".,", ",.")
}
_UNGROUPED = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
# Those of Latin and Greek letters. In other scripts a mark makes another letter.
_ACCENT = re.compile("(?<=[a-z\u03b1-\u03c9])[\u0300-\u036f]+")
_TYPOGRAPHY = str.maketrans("\u2212\u2019", "-'")


def tidy(text: str) -> str:
    """Without surrounding spaces, and with one spelling of each accent."""
    text = text.strip().strip("\0")
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def fold(text: str) -> str:
    """What is left of a text when letter case and character width do not count."""
    return (text if text.isascii() else unicodedata.normalize("NFKC", text)).casefold()


def bare(text: str) -> str:
    """Folded, and without spaces around it or accents on its letters: Sí and si are the same."""
    text = fold(text.strip())
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", text)))


def is_plain(text: str) -> bool:
    """Digits with at most a sign, a decimal point and an exponent."""
    return bool(_PLAIN.fullmatch(text))


def is_padded(text: str) -> bool:
    """Leading zeros, as in 007, show a number to be a code."""
    return bool(_PADDED.fullmatch(text))


def spelling(cell: Cell) -> str:
    """A cell as a level: 2, 2.0 and "2" are one, and "02" is another."""
    if cell is None:
        return ""
    if isinstance(cell, str):
        text = tidy(cell)
        if "." not in text or not is_plain(text) or len(text) > 16:
            return text
        return spelling(float(text)) if float(text).is_integer() and float(text) < 1e15 else text
    if not float(cell).is_integer():
        return repr(float(cell))
    if isinstance(cell, float) and abs(cell) >= 2**53:
        detail = f"A number near {cell:.3g} is too long to be an exact code. Send it as text."
        raise BadInputError("inexact_code", detail)
    return str(int(cell))


def level_key(text: str, case_sensitive: bool) -> str:
    """A cell that is no level exactly is the level with its key, as 1.5 is for 1.50."""
    if "." in text and len(text) <= 16 and is_plain(text):
        return repr(float(text))
    return text if case_sensitive else fold(text)


def sort_key(text: str) -> tuple[float, str, str]:
    return float(text) if is_plain(text) else math.inf, fold(text), text


def readings(text: str, marks: str = ".,") -> list[float | None]:
    """The number that a text means with each of these decimal marks."""
    text = fold(text).strip().strip("\0")
    text = text if text.isascii() else text.translate(_TYPOGRAPHY)
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = "-" + text[1:-1]
    found = _DRESSED.fullmatch(text) if len(text) < 400 else None
    if not found or (found[1] and found[2]):
        return [None] * len(marks)
    sign, digits, percent = found[1] + found[2], found[3], found[4] == "%"
    return [_read(sign, digits, mark, 100 if percent else 1) for mark in marks]


def _read(sign: str, digits: str, mark: str, divisor: int) -> float | None:
    if not _DIGITS[mark].fullmatch(digits):
        return None
    value = float(sign + digits.translate(_UNGROUPED[mark]))
    return None if math.isinf(value) else value / divisor


def is_number(cell: Cell) -> bool:
    if not isinstance(cell, str):
        return cell is not None
    return readings(cell) != [None, None]


def evident_mark(texts: Iterable[str]) -> Mark | None:
    """The decimal mark that most of these numbers can only be read with."""
    votes = 0
    for text in texts:
        if "." in text or "," in text:
            point, comma = readings(text)
            votes += (comma is None) - (point is None)
            if abs(votes) > 3:
                break
    return "point" if votes > 0 else "comma" if votes < 0 else None


class AmbiguousError(ValueError):
    """The number depends on a decimal mark that is not known."""


def to_number(text: str, mark: Mark) -> float:
    if mark.endswith("point") and is_plain(text) and math.isfinite(float(text)):
        return float(text)
    if mark == "likely point" and "," not in text:
        mark = "point"
    meant = set(readings(text, {"point": ".", "comma": ","}.get(mark, ".,")))
    values = [value for value in meant if value is not None]
    if len(values) != 1:
        raise AmbiguousError if values else ValueError
    return values[0]
