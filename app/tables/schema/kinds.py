"""What a column means: a number, a category, or nothing that a model should use.

The first rule that has a verdict decides. No rule may depend on the order of the rows.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from app.tables.cells import IDEOGRAPHS, UNSPACED, Cell, fold, spelling
from app.tables.markers import Markers
from app.tables.names import Header
from app.tables.numbers import has_leading_zeros, is_number
from app.tables.schema import naming
from app.tables.schema.dates import SERIAL_DAYS, are_compact_dates, is_date_or_time
from app.tables.schema.feature import Kind
from app.tables.schema.values import MAX_LEVELS, Values

_RANGE_CODE = re.compile(r"[<>≤≥]=? ?\d+|\d+ ?\+|\d+ ?- ?\d+|\d+ or (more|less|fewer)")
_WITH_UNIT = re.compile(r"(\w{0,2}[$€£¥] ?|[A-Z]{3} )?-?\d[\d.,]* ?([^\d\s.,-]{1,4})?")
_MASKED_OR_DECADE = re.compile(r"\d+[xX*#?_]+|(1\d|20)\d0 ?(['’]?s|er|年代)")
_WHOLE = re.compile(r"-?[0-9]{1,40}")
_WORD = re.compile(f"[{IDEOGRAPHS}]{{1,2}}|[{UNSPACED}]{{1,4}}|[^\\s{IDEOGRAPHS}{UNSPACED}]+")

_FEW = 20
"""Up to this many different values read as a set of codes, and more as measurements."""
_DATE_SHARE = 0.8
"""Of the rows, for a column of dates; the rest may be words such as "unknown"."""
_DATES_TRIED = 100
_STRAY_SHARE, _STRAY_SHARE_OF_CODES = 0.05, 0.01
"""Words in fewer rows than this are slips among numbers. Among a few codes they must be rarer."""
_DISTINCT_SHARE, _DISTINCT_SHARE_OF_ID = 0.7, 0.5
"""With more levels than this to a row, most are seen once, and nothing can be learnt of them."""
_DISTINCT_SHARE_OF_CODES = 0.9
"""Zip codes and store numbers are meant as levels, though a small table repeats few of them."""
_FEWEST_DISTINCT, _FEWEST_DISTINCT_OF_ID = 8, 3
"""In fewer rows, values that all differ may do so by chance."""
_SENTENCE_WORDS, _SENTENCE_SHARE = 5, 0.1
"""Free text has more words than this in a cell, and as many different cells as this to a row."""
_PHRASE_WORDS = 1.5
"""Cells that all differ are text, rather than identifiers, from this many words each."""
_COUNTER_SPREAD = 2
"""A row counter spans at most this many times the rows, as when some rows were taken out."""
_LOST_SHARE, _SECTION_RATIO = 0.05, 5
"""A counter that begins again may have lost this share of its rows, and its sections have this many
times more rows than there are sections. A count of things has far more 1s than that."""


class Verdict(NamedTuple):
    kind: Kind
    reason: str = ""
    """Why it is unused, or why numbers are read as a category."""


_COUNTER = Verdict("unused", "it numbers or identifies the rows")
_DATES = Verdict("unused", "it holds dates or times. `dates` can use a column of dates")
FREE_TEXT = Verdict("unused", "it holds free text. Name it in `text` to use its words")


class Evidence:
    """A column's name, and the values that it holds other than gaps, each with its count."""

    def __init__(self, header: Header, position: int, values: Values, markers: Markers) -> None:
        self.name, self.values = header.names[position], values
        self.blank, self.declared_code = position in header.blanks, position in header.codes
        self.counts: Counter[str] = Counter()
        for cell, count in values.counts.items():
            if not markers.of(self.name).hide(cell):
                self.counts[_text(cell)] += count
        self.numbers = {text: n for text, n in self.counts.items() if is_number(text)}
        self.words = {text: n for text, n in self.counts.items() if text not in self.numbers}
        self.present, self.distinct = self.counts.total(), len(self.counts)

    @cached_property
    def wholes(self) -> list[int]:
        """Its values in order, if they are all whole numbers."""
        return sorted(map(int, self.counts)) if _are_whole(self.counts) else []

    @cached_property
    def padded(self) -> bool:
        return has_leading_zeros(" ".join(filter(str.isdigit, self.numbers)).encode())

    @cached_property
    def named_like_an_id(self) -> bool:
        tests = (naming.is_id, naming.is_key, naming.is_counter)
        return self.blank or any(test(self.name) for test in tests)

    @cached_property
    def words_per_cell(self) -> float:
        return sum(len(_WORD.findall(text)) for text in self.words) / self.distinct

    @property
    def all_differ(self) -> bool:
        return self.distinct == self.present >= _FEWEST_DISTINCT_OF_ID

    @property
    def counts_rows(self) -> bool:
        """Whether it could be 1, 2, 3, … in some order."""
        if not (self.all_differ and self.wholes):
            return False
        return self.wholes[-1] - self.wholes[0] < _COUNTER_SPREAD * self.values.rows


def worth_listing(header: Header, position: int) -> bool:
    """Whether a column of plain numbers may be something else, going by its name."""
    marked = position in header.blanks or position in header.codes
    return marked or naming.suggests_anything(header.names[position])


def judge_columns(
    header: Header,
    columns: Sequence[int],
    values: Mapping[int, Values],
    markers: Markers,
    constant: Collection[int] = (),
) -> dict[int, Verdict]:
    """A column that is not in `values` holds plain numbers, and in `constant` only one."""
    evidence = {j: Evidence(header, j, values[j], markers) for j in columns if j in values}
    verdicts = {j: _judge(evidence[j]) if j in evidence else Verdict("number") for j in columns}
    verdicts |= dict.fromkeys(header.row_labels.intersection(columns), _COUNTER)
    varied = (
        j for j in columns if (evidence[j].distinct > 1 if j in values else j not in constant)
    )
    usable = [j for j in varied if verdicts[j].kind != "unused"]
    while len(usable) > 1 and usable[0] in evidence and _holds_r_row_names(evidence[usable[0]]):
        verdicts[usable.pop(0)] = _COUNTER
    return verdicts


def _judge(column: Evidence) -> Verdict:
    return next(filter(None, (rule(column) for rule in _RULES)))


def _holds_r_row_names(column: Evidence) -> bool:
    return naming.is_r_default(column.name) and column.counts_rows and column.wholes[0] >= 0


def _empty(column: Evidence) -> Verdict | None:
    return None if column.counts else Verdict("unused", "it is empty")


def _compact_dates(column: Evidence) -> Verdict | None:
    hinted = naming.is_date(column.name)
    dated = column.wholes and (hinted or not naming.is_code(column.name))
    return _DATES if dated and are_compact_dates(column.wholes, hinted) else None


def _serial_dates(column: Evidence) -> Verdict | None:
    wholes = column.wholes if naming.is_date_alone(column.name) else []
    return _DATES if wholes and wholes[0] in SERIAL_DAYS and wholes[-1] in SERIAL_DAYS else None


def _row_counter(column: Evidence) -> Verdict | None:
    if not column.wholes or column.padded:
        return None
    if column.all_differ and column.named_like_an_id:
        return _COUNTER
    if column.name == "V1":  # R's name for a first column, whatever it holds
        counts = column.counts_rows and column.distinct > _FEW and column.wholes[0] >= 0
        return _COUNTER if counts else None
    named = column.blank or naming.is_counter(column.name) or naming.may_be_counter(column.name)
    return _COUNTER if named and (column.counts_rows or _counts_again(column)) else None


def _counts_again(column: Evidence) -> bool:
    """Whether it is 1, 2, 3, … several times over, as in exports pasted end to end."""
    wholes = column.wholes
    if (
        wholes[0] not in (0, 1)
        or len(wholes) < _FEW
        or wholes[-1] > (1 + _LOST_SHARE) * len(wholes)
    ):
        return False
    counts = [column.counts[str(value)] for value in wholes]
    rises = sum(later > earlier for earlier, later in pairwise(counts))
    return rises <= _LOST_SHARE * len(wholes) and _SECTION_RATIO * max(counts) <= len(wholes)


def _numbers(column: Evidence) -> Verdict | None:
    coded = column.declared_code or (
        naming.is_code(column.name) and column.wholes not in ([], [0, 1])
    )
    return None if column.words or column.padded or coded else Verdict("number")


def _dates(column: Evidence) -> Verdict | None:
    tried = sorted(column.counts.items(), key=lambda pair: (-pair[1], pair[0]))[:_DATES_TRIED]
    dated = sum(count for text, count in tried if text in column.words and is_date_or_time(text))
    return _DATES if dated > _DATE_SHARE * sum(count for _, count in tried) else None


def _numbers_with_strays(column: Evidence) -> Verdict | None:
    """Reading such a column as numbers will name the word and its row."""
    numbers, words = column.numbers, column.words
    if not words or column.padded or (naming.is_code(column.name) and _are_whole(numbers)):
        return None
    in_words = sum(words.values())
    share = in_words / column.present
    if len(numbers) <= _FEW and _are_whole(numbers):
        slips = share < _STRAY_SHARE_OF_CODES or (in_words == 1 and len(numbers) > 2)
        stray = slips and len(numbers) > 1 and not all(map(_RANGE_CODE.fullmatch, words))
    else:
        stray = share < _STRAY_SHARE or len(words) <= min(_FEW, len(numbers) - 1)
    return Verdict("number") if stray and not all(map(_is_masked, words)) else None


def _measurements_with_a_unit(column: Evidence) -> Verdict | None:
    """Such as 12 kg, which as a category would lose their order. Reading them names the first."""
    words = column.words
    if len(words) <= _FEW or column.padded or naming.is_code(column.name):
        return None
    units = {found and (found[1], found[2]) for found in map(_WITH_UNIT.fullmatch, words)}
    shared = len(units) == 1 and None not in units
    return Verdict("number") if shared and not all(map(_is_masked, words)) else None


def _identifiers(column: Evidence) -> Verdict | None:
    fewest, share = _FEWEST_DISTINCT, _DISTINCT_SHARE
    if column.named_like_an_id:
        fewest, share = _FEWEST_DISTINCT_OF_ID, _DISTINCT_SHARE_OF_ID
    if column.wholes or all(map(_is_masked, column.counts)):
        share = _DISTINCT_SHARE_OF_CODES
    distinct, present = column.distinct, column.present
    if distinct == present >= fewest or distinct > max(_FEW, share * present):
        if column.words_per_cell >= _PHRASE_WORDS and not column.named_like_an_id:
            return FREE_TEXT
        return Verdict(
            "unused", "nearly every row has its own value, as an identifier or text does"
        )
    if column.values.distinct > MAX_LEVELS:
        return Verdict("unused", f"it has more than {MAX_LEVELS:,} levels")
    return None


def _free_text(column: Evidence) -> Verdict | None:
    wordy = column.words_per_cell > _SENTENCE_WORDS
    varied = column.distinct >= max(_FEW / 2, _SENTENCE_SHARE * column.present)
    return FREE_TEXT if wordy and varied else None


def _category(column: Evidence) -> Verdict:
    if column.padded:
        return Verdict("category", "leading zeros show its numbers to be codes")
    if column.words:
        return Verdict("category", "it holds codes that are not all numbers" * bool(column.numbers))
    source = "the file stores" if column.declared_code else "its name shows"
    return Verdict("category", f"{source} its numbers as codes. `numeric` makes them amounts")


_RULES: tuple[Callable[[Evidence], Verdict | None], ...] = (
    _empty,
    _compact_dates,
    _serial_dates,
    _row_counter,
    _numbers,
    _dates,
    _numbers_with_strays,
    _measurements_with_a_unit,
    _identifiers,
    _free_text,
    _category,
)


def _text(cell: Cell) -> str:
    """One spelling for 3 and "3", since a column may hold either in different tables."""
    text = f"{cell:.0f}" if isinstance(cell, float) and cell.is_integer() else spelling(cell)
    return fold(text) if text.isdecimal() else text


def _are_whole(texts: Iterable[str]) -> bool:
    return all(map(_WHOLE.fullmatch, texts))


def _is_masked(text: str) -> bool:
    return bool(_MASKED_OR_DECADE.fullmatch(text))
