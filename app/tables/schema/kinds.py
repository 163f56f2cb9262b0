"""What a column means: a number, a category, or nothing that a model should use."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from app.tables.cells import Cell, tidy
from app.tables.numbers import has_leading_zeros, is_number
from app.tables.schema.feature import Kind
from app.tables.schema.survey import Values
from app.tables.table import Markers

_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid|key|index|idx)|(id|uuid)[\W_].*|row[\W_]?(names?|num(ber)?|no|id)?"
    r"|(customer|user|client|patient|passenger|account|order|record|case|serial|employee|member)"
    r"[\W_]?(id|no\.?|nr|num|number))|.*[a-z0-9](Id|ID)"
)
_NAMELESS = re.compile(r"V1|\.\.\.1|Unnamed: 0|_c0")  # what R, pandas and Spark call a blank name
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[+-]\d\d:?(\d\d)?)?"
_DATE = re.compile(
    rf"(\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d|\d{{4}})|\d{{4}}年\d\d?月\d\d?日"
    rf"|([a-z]+,? )?(\d\d?[-. ]+{_MONTH}|{_MONTH} \d\d?),?[- ]\d{{2,4}})([t ,]+{_TIME})?|{_TIME}",
    re.IGNORECASE,
)
_RANGE_CODE = re.compile(r"[<>≤≥]=? ?\d+|\d+ ?\+|\d+ ?- ?\d+|\d+ or (more|less|fewer)")
_WITH_UNIT = re.compile(r"(\w{0,2}[$€£¥] ?|[A-Z]{3} )?-?\d[\d.,]* ?([^\d\s.,-]{1,4})?")

_JUDGED_VALUES = 2_000
_FEW = 20


class Verdict(NamedTuple):
    kind: Kind
    reason: str = ""
    """Why it is unused, or why numbers are read as a category."""


def may_identify(name: str, blank: bool) -> bool:
    """Whether the name suggests an identifier or row numbers; the values then decide."""
    return blank or bool(_NAMELESS.fullmatch(name) or _IDENTIFIER.fullmatch(name))


def judge(name: str, blank: bool, values: Values, markers: Markers) -> Verdict:
    """The kind of a column whose values were listed."""
    commonest = values.counts.most_common(_JUDGED_VALUES)
    counts = {cell: count for cell, count in commonest if not markers.hide(cell)}
    if not counts:
        return Verdict("unused", "it is empty")
    gaps = sum(count for cell, count in commonest if cell not in counts)
    present = values.rows - gaps
    listed = len(values.counts) - (len(commonest) - len(counts))
    distinct = listed if values.complete else values.distinct_by_table
    words = {tidy(str(cell)): count for cell, count in counts.items() if not is_number(cell)}
    numbers = {cell: count for cell, count in counts.items() if is_number(cell)}
    padded = has_leading_zeros(
        " ".join(c for c in map(str, numbers) if c.strip().isdigit()).encode()
    )

    if not words and not padded:
        if distinct >= present > 2 and _identifies(name, blank, numbers):
            return Verdict("unused", "it numbers or identifies the rows")
        return Verdict("number")
    if sum(count for text, count in words.items() if _DATE.fullmatch(text)) > 0.8 * sum(
        counts.values()
    ):
        return Verdict("unused", "it holds dates or times")
    if not padded and (_has_strays(numbers, words) or _share_a_unit(words)):
        return Verdict("number")  # reading it as one will name the word and its row
    if _nearly_all_differ(distinct, present, may_identify(name, blank)):
        return Verdict(
            "unused", "nearly every row has its own value, as an identifier or text does"
        )
    wordy = sum(len(text.split()) for text in words) > 5 * len(counts)
    if wordy and distinct >= max(10, present / 10):
        return Verdict("unused", "it holds free text")
    if padded:
        return Verdict("category", "leading zeros show its numbers to be codes")
    return Verdict("category", "it holds codes that are not all numbers" if numbers else "")


def _identifies(name: str, blank: bool, numbers: Mapping[Cell, int]) -> bool:
    if not all(_is_whole(cell) for cell in numbers):
        return False
    if name == "V1" and len(numbers) < _JUDGED_VALUES:  # it is also a common name for a feature
        values = [float(cell or 0) for cell in numbers]
        return min(values) in (0, 1) and max(values) - min(values) == len(values) - 1 > _FEW
    return may_identify(name, blank)


def _is_whole(cell: Cell) -> bool:
    return tidy(cell).isdecimal() if isinstance(cell, str) else float(cell or 0).is_integer()


def _has_strays(numbers: Mapping[Cell, int], words: Mapping[str, int]) -> bool:
    """Whether these are numbers with some words astray, rather than codes of both sorts."""
    in_words = sum(words.values())
    share = in_words / (in_words + sum(numbers.values()))
    if len(numbers) <= _FEW and all(map(_is_whole, numbers)):
        if all(_RANGE_CODE.fullmatch(word) for word in words):
            return False
        return len(numbers) > 1 and (share < 0.01 or (in_words == 1 and len(numbers) > 2))
    return share < 0.05 or (len(words) <= _FEW and len(numbers) > len(words))


def _share_a_unit(words: Mapping[str, int]) -> bool:
    """Measurements such as 12 kg, which as a category would lose their order."""
    units = {found and (found[1], found[2]) for found in map(_WITH_UNIT.fullmatch, words)}
    return len(words) > _FEW and len(units) == 1 and None not in units


def _nearly_all_differ(distinct: int, present: int, named_so: bool) -> bool:
    if distinct >= present:
        return present >= (3 if named_so else 8)
    return distinct > _FEW and distinct > (0.5 if named_so else 0.7) * present
