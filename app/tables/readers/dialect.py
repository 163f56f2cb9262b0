"""How a text file is written: its encoding, separator, quoting and decimal mark."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple, TextIO

import chardet

from app.errors import BadInputError, quote
from app.limits import MB
from app.tables.cells import Mark, evident_mark, is_number, is_plain
from app.tables.names import loose
from app.tables.readers.header import usual_width
from app.tables.readers.opened import File

SEPARATORS = "\t;|,"  # where two fit equally well, the comma is the likelier to be inside cells
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
"""Those that short cells can tell apart. Any other needs the option `encoding`."""

LONGEST_LINE = 16 * MB
HEAD_LINES = 200
SCANNED_MB = 1_024

_SPACED_QUOTE = re.compile(rb'"(?<=[,;|\t] ")')
_OTHER_SCRIPT = re.compile(rb"[\x80-\xff]{4}")  # no Western word has four accents in a row
_BETWEEN_CELLS = re.compile(rb"[,;\t\r\n]")

csv.field_size_limit(LONGEST_LINE)


class Scan(NamedTuple):
    """What a quick look through the bytes shows."""

    encoding: str
    spaced_quotes: bool
    """As in `1, "a, b"`, which Arrow would take literally."""


class Plain(NamedTuple):
    """The columns whose first cells are plain numbers, or empty."""

    fractional: frozenset[int]
    whole: frozenset[int]


def scan(file: File, encoding: str | None) -> Scan:
    sample, spaced = b"", False
    with file.open() as stream:
        for _ in range(SCANNED_MB):
            if not (piece := stream.read(MB) + stream.readline(MB)):
                break
            if not (encoding or sample or piece.isascii()):  # only such cells tell the encoding
                sample = b"\n".join(c for c in _BETWEEN_CELLS.split(piece) if not c.isascii())
            spaced = spaced or (b'"' in piece and bool(_SPACED_QUOTE.search(piece)))
    encoding = encoding or _detect(sample)
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, ValueError):
        raise BadInputError(
            "invalid_option", f"No `encoding` is named {quote(encoding)}."
        ) from None
    return Scan(codecs.lookup(encoding).name, spaced)


def _detect(sample: bytes) -> str:
    found = chardet.detect(sample, include_encodings=ENCODINGS)["encoding"]
    if found is None or (not found.lower().startswith("utf") and _OTHER_SCRIPT.search(sample)):
        detail = (
            "The file is not Parquet, xlsx, or text in Unicode or Windows-1252. "
            "If it is text, set `encoding`, for example to cp1251, cp932 or gb18030."
        )
        raise BadInputError("unreadable_file", detail)
    return found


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
    return best if fits[best] else ","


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


def head_lines(file: File, encoding: str) -> list[str]:
    lines, size = [], 0
    for line in islice(text_lines(file, encoding), HEAD_LINES):
        lines.append(line)
        size += len(line)
        if size > MB // 32 and len(lines) > 20:
            break
    return lines


def _fit(lines: list[str], separator: str) -> float:
    """The share of lines that this separator splits into the usual number of cells."""
    if not any(separator in line for line in lines):
        return 0.0
    try:
        rows = [row for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if row]
    except csv.Error as error:
        raise BadInputError("unreadable_file", f"The first lines are not CSV: {error}.") from None
    width = usual_width(rows) if rows else 1
    return sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0.0


def find_mark(rows: list[list[str]], separator: str) -> Mark:
    """One decimal mark for the file, by the votes of its columns of numbers."""
    votes: list[Mark] = []
    for column in zip(*filter(None, rows), strict=False):
        cells = [cell for cell in column if "." in cell or "," in cell]
        if all(map(is_number, cells[:5])) and (mark := evident_mark(cells)):
            votes.append(mark)
        if len(votes) > 8:
            break
    points, commas = votes.count("point"), votes.count("comma")
    if not points and not commas:
        return "unknown" if separator == ";" else "likely point"
    return "comma" if commas + (separator == ";") > points else "point"


def plain_columns(rows: list[list[str]]) -> Plain:
    columns = zip(*islice(filter(None, rows), 8), strict=False)
    plain = {j: cells for j, cells in enumerate(columns) if all(map(is_plain, filter(None, cells)))}
    fractional = frozenset(j for j, cells in plain.items() if any(float(c or 0) % 1 for c in cells))
    return Plain(fractional, frozenset(j for j in plain if any(plain[j])) - fractional)
