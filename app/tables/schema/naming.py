"""What a column's name suggests. Its values have the last word."""

import re
from functools import lru_cache
from string import digits

from app.tables import words
from app.tables.words import words_of

_NAMELESS = re.compile(r"\.\.\.1|Unnamed: 0(\.\d+)?|_c0|_[nN]_")
"""What R, pandas and Spark call a blank name, and SAS and Stata a row's number."""
_R_DEFAULT = re.compile(r"X(\.\d)?")
_KEY_WORDS = ("key", "index", "idx")
_LONGEST_WORD = max(map(len, words.ENTITIES | words.ROW_WORDS)) + 1
_OWNERS = words.ENTITIES | words.ROW_WORDS
_LAST_WORDS = words.CODE_WORDS | words.POSTAL_WORDS
_OF_QUANTITIES = words.QUANTITY_WORDS | words.PER_WORDS


def suggests_anything(name: str) -> bool:
    """Whether numbers under this name may be other than amounts."""
    default = name == "V1" or _NAMELESS.fullmatch(name) or is_r_default(name)
    return bool(default) or _stem_suggests_anything(name.rstrip(digits))


@lru_cache(maxsize=64)  # a wide table numbers its columns, as in gene_1, gene_2, …
def _stem_suggests_anything(stem: str) -> bool:
    return any(test(stem) for test in (is_counter, may_be_counter, is_code, is_key, is_date_alone))


def is_counter(name: str) -> bool:
    """As S.No, row_number and # are, whatever numbers they hold."""
    parts = words_of(name)
    joined = "".join(parts)
    return (
        bool(_NAMELESS.fullmatch(name))
        or joined in words.COUNTERS
        or _is_compound(joined, words.ROW_WORDS, words.NUMBER_SIGNS)
        or (len(parts) > 1 and parts[0] in words.NUMBER_SIGNS and parts[-1] in words.ORDER_WORDS)
    )


def may_be_counter(name: str) -> bool:
    """As No and Obs are, where they hold 1, 2, 3, …"""
    return "".join(words_of(name)) in words.MAYBE_COUNTERS


def is_r_default(name: str) -> bool:
    """What R's read.csv calls a column of row names. It is also a common name for a feature."""
    return bool(_R_DEFAULT.fullmatch(name))


def is_id(name: str) -> bool:
    parts = _naming_words(name)
    if not parts:
        return False
    return (
        not words.ID_WORDS.isdisjoint((parts[0], parts[-1]))
        or _is_compound("".join(parts), _OWNERS, words.ID_WORDS)
        or _is_compound("".join(parts[-2:]), words.ENTITIES, words.NUMBER_SIGNS)
        or (parts[-1].endswith("id") and not parts[-1][:-2].isascii() and name.endswith("ID"))
    )


def is_key(name: str) -> bool:
    """Such a name identifies rows where they all differ; a UV index is an amount."""
    return (words_of(name) or [""])[-1] in _KEY_WORDS


def is_code(name: str) -> bool:
    """Whether whole numbers under this name stand for things, as a zip code does."""
    parts = _naming_words(name)
    if not parts:
        return False
    first, last = parts[0], parts[-1]
    return (
        is_id(name)
        or last in _LAST_WORDS
        or last.endswith(words.CODE_ENDINGS)
        or _is_compound(last, words.ENTITIES, words.CODE_WORDS)
        or (len(parts) > 1 and (first in words.CODE_PREFIXES or last == "cd"))
        or (first in words.CODE_WORDS and last in words.ENTITIES)
    )


def is_date(name: str) -> bool:
    """Of a date, or of a part of one such as its month."""
    return is_date_alone(name) or not words.PERIOD_WORDS.isdisjoint(words_of(name))


def is_date_alone(name: str) -> bool:
    return not words.DATE_WORDS.isdisjoint(_naming_words(name))


def _naming_words(name: str) -> list[str]:
    """None for a quantity such as lines_of_code; and without the 2 of store_id_2."""
    parts = [part for part in words_of(name) if not part.isdigit()]
    ends_in_id = bool(parts) and parts[-1] == "id" and words.PER_WORDS.isdisjoint(parts)
    quantity = not _OF_QUANTITIES.isdisjoint(parts) or "num" in parts[:1]
    return [] if quantity and not ends_in_id else parts


def _is_compound(text: str, heads: frozenset[str], tails: frozenset[str]) -> bool:
    ends = (end for end in range(1, min(len(text), _LONGEST_WORD)) if text[:end] in heads)
    return any(text[end:] in tails for end in ends)
