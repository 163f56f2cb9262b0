"""What one cell says as a level, however it is spelt."""

import math
import re
import unicodedata

from app.errors import BadInputError

Cell = str | float | None

MARKERS = ("", "NA", "N/A", "NaN", "NULL", "?", "#N/A", "<NA>", "(missing)")
MISSING = frozenset(marker.casefold() for marker in MARKERS)

IDEOGRAPHS = "\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\U00020000-\U000323af"
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17d3"
"""Scripts that put no space between words: Chinese and Japanese; Thai, Lao, Burmese and Khmer."""

_PLAIN = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
# Those of Latin and Greek letters. In other scripts a mark makes another letter.
_ACCENT = re.compile("(?<=[a-z\u03b1-\u03c9])[\u0300-\u036f]+")
_EXACT_DIGITS = 15
"""A float holds every number of this many digits exactly."""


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


def _is_decimal(text: str) -> bool:
    return "." in text and len(text) <= _EXACT_DIGITS + 1 and is_plain(text)


def spelling(cell: Cell) -> str:
    """A cell as a level: 2, 2.0 and "2" are one, and "02" is another."""
    if cell is None:
        return ""
    if isinstance(cell, str):
        text = tidy(cell)
        whole = _is_decimal(text) and float(text).is_integer() and float(text) < 10**_EXACT_DIGITS
        return spelling(float(text)) if whole else text
    if not float(cell).is_integer():
        return repr(float(cell))
    if isinstance(cell, float) and abs(cell) >= 2**53:
        detail = f"A number near {cell:.3g} is too long to be an exact code. Send it as text."
        raise BadInputError("inexact_code", detail)
    return str(int(cell))


def level_key(text: str, case_sensitive: bool) -> str:
    """A cell that is no level exactly is the level with its key, as 1.5 is for 1.50."""
    if _is_decimal(text):
        return repr(float(text))
    return text if case_sensitive else fold(text)


def sort_key(text: str) -> tuple[float, str, str]:
    return float(text) if is_plain(text) else math.inf, fold(text), text
