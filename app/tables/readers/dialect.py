"""How a text file is written: its encoding, separator, quoting and decimal mark."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, TextIO

import chardet

from app.errors import BadInputError, quote
from app.limits import MB
from app.tables.cells import is_plain
from app.tables.names import is_positional, loose
from app.tables.numbers import Mark, Notation, evident_mark, is_number
from app.tables.readers.header import usual_width
from app.tables.readers.opened import File

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = "\t;|,"  # where two fit equally well, the comma is the likelier to be inside cells
SPACES = " "
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
"""Those that short cells can tell apart. Any other needs the option `encoding`."""

LONGEST_LINE = 16 * MB
HEAD_LINES, HEAD_SIZE = (20, 200), MB // 32
"""The dialect is judged from so many lines: the fewer, once they have passed that size."""
SCANNED_MB = 1_024
"""How far a file is searched for an accent or a spaced quote; about a second's work."""
_VOTERS = 8
"""So many cells, or columns, are asked what they hold. More would seldom change the answer."""

_EVEN_SHARE = 0.8
"""Of lines with as many words as each other. Sentences in one column do not come near it."""

_QUOTED = re.compile(r'"[^"]*"')
_SPACED_QUOTE = re.compile(rb'"(?<=[,;|\t] ")')
_USUAL_MARKS: dict[str, Mark] = {",": "point", ";": "comma"}

csv.field_size_limit(LONGEST_LINE)


class Scan(NamedTuple):
    """What a quick look through the bytes shows."""

    encoding: str
    spaced_quotes: bool
    """As in `1, "a, b"`, which Arrow would take literally."""


class NumberColumns(NamedTuple):
    """The columns whose first cells are plain numbers, or empty."""

    fractional: frozenset[int]
    whole: frozenset[int]


def scan(file: File, encoding: str | None) -> Scan:
    sample, spaced = b"", False
    with file.open() as stream:
        for _ in range(SCANNED_MB):
            if not (piece := stream.read(MB)):
                break
            sample = sample or (b"" if piece.isascii() else piece)  # ASCII tells nothing
            spaced = spaced or (b'"' in piece and bool(_SPACED_QUOTE.search(piece)))
    encoding = (
        encoding or chardet.detect(sample, max_bytes=MB, include_encodings=ENCODINGS)["encoding"]
    )
    if encoding is None:
        raise file.unreadable(
            "it is not text in Unicode or Windows-1252. If it is text, set `encoding`."
        )
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, ValueError):
        raise BadInputError(
            "invalid_option", f"No `encoding` is named {quote(encoding)}."
        ) from None
    return Scan(codecs.lookup(encoding).name, spaced)


def find_separator(lines: list[str], expected: Collection[str]) -> str:
    """A file of one column gets a separator that it lacks, so that 1,5 stays one number."""
    names = [loose(line.replace('"', "")) for line in lines[:3]]
    if (
        len(expected) == 1
        and names
        and loose(*expected) == names[0]
        and not any(names[0] in n for n in names[1:])
    ):
        return "\t"
    fits = {separator: _fit(lines, separator) for separator in SEPARATORS}
    best = max(fits, key=lambda separator: fits[separator])
    if (
        fits[best] < 1
        and not _is_one_column_of_words(lines, expected)
        and _is_split_by_spaces(lines, fits[best])
    ):
        return SPACES
    return best if fits[best] else ","


def _is_one_column_of_words(lines: list[str], expected: Collection[str]) -> bool:
    """As with New York and San Jose, for a caller who may have sent one column alone."""
    if len(expected) != 1:
        return False
    name, cells = (
        loose(*expected),
        [cell for line in lines for cell in line.replace('"', "").split()],
    )
    later = is_positional(*expected) and name != "column1"
    return not later and not any(is_number(cell) or loose(cell) == name for cell in cells)


def _is_split_by_spaces(lines: list[str], rival: float) -> bool:
    """Spaces must split lines evenly, and leave no other separator outside quotes or numbers."""
    cells = (cell for line in lines[len(lines) // 2 :] for cell in _QUOTED.sub("", line).split())
    if any(not is_number(cell) and set(cell) & set(SEPARATORS) for cell in cells):
        return False
    return _fit(lines, SPACES) > max(rival, _EVEN_SHARE)


def split_lines(lines: Iterable[str], separator: str, *, strict: bool = False) -> "Reader":
    if separator == SPACES:  # any run of them, as in columns that are lined up
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def read_line(text: TextIO) -> str:
    line = text.readline(LONGEST_LINE)
    if len(line) == LONGEST_LINE:
        detail = f"A line is longer than the limit of {LONGEST_LINE // MB} MB."
        raise BadInputError("unreadable_file", detail)
    return line


def text_lines(file: File, encoding: str) -> Iterator[str]:
    try:
        with io.TextIOWrapper(file.open(), encoding, "replace", newline="") as text:
            while line := read_line(text):
                yield line.removeprefix("\ufeff")
    except UnicodeError:
        raise encoding_error(file, encoding) from None


def encoding_error(file: File, encoding: str) -> BadInputError:
    return file.unreadable("some of its bytes do not fit. Set `encoding`.", f"{encoding} text")


def text_start(file: File, encoding: str) -> str:
    try:
        with io.TextIOWrapper(file.open(), encoding, "replace") as text:
            return text.read(HEAD_SIZE).removeprefix("\ufeff")
    except UnicodeError:
        raise encoding_error(file, encoding) from None


def head_lines(file: File, encoding: str) -> list[str]:
    lines, size = [], 0
    for line in islice(text_lines(file, encoding), max(HEAD_LINES)):
        lines.append(line)
        size += len(line)
        if size > HEAD_SIZE and len(lines) > min(HEAD_LINES):
            break
    return lines


def _fit(lines: list[str], separator: str) -> float:
    """The share of lines that this separator splits into the usual number of cells."""
    if not any(separator in line for line in lines):
        return 0.0
    try:
        rows = [row for row in split_lines(lines, separator) if row]
    except csv.Error as error:
        raise BadInputError("unreadable_file", f"The first lines are not CSV: {error}.") from None
    width = usual_width(rows) if rows else 1
    return sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0.0


def find_notation(rows: list[list[str]], separator: str, told: Mark | None) -> Notation:
    """One decimal mark for the file, by the votes of its columns of numbers."""
    usual = _USUAL_MARKS.get(separator) if max(map(len, rows), default=0) > 1 else None
    if told:
        return Notation(told, usual, told=True)
    votes: list[Mark] = []
    for column in zip(*filter(None, rows), strict=False):
        cells = [cell for cell in column if "." in cell or "," in cell]
        if all(map(is_number, cells[:_VOTERS])) and (mark := evident_mark(cells)):
            votes.append(mark)
        if len(votes) > _VOTERS:
            break
    points, commas = votes.count("point"), votes.count("comma")
    if not points and not commas:
        return Notation(None, usual)
    return Notation("comma" if commas + (usual == "comma") > points else "point", usual)


def number_columns(rows: list[list[str]]) -> NumberColumns:
    columns = zip(*islice(filter(None, rows), _VOTERS), strict=False)
    plain = {j: cells for j, cells in enumerate(columns) if all(map(is_plain, filter(None, cells)))}
    fractional = frozenset(j for j, cells in plain.items() if any(float(c or 0) % 1 for c in cells))
    return NumberColumns(fractional, frozenset(j for j in plain if any(plain[j])) - fractional)
