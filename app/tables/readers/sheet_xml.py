"""What a worksheet's XML shows and the workbook library does not."""

import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple
from xml.etree import ElementTree

from app.errors import BadInputError, quote

FAR_ROWS, FAR_COLUMNS = 1_000, 100
"""More empty ones than this lie between the data and a stray cell, never inside a table."""
MOST_STRAYS = 10
"""More cells than this, far from the others, may be data."""
MOST_EMPTY_CELLS = 5_000_000
CELLS_PER_VALUE = 50
"""The library takes 32 bytes for each cell of the sheet's rectangle. Past both, it is refused."""

_CELL = re.compile(rb'<(?:\w+:)?c\s[^<>]*?\br="([A-Z]{1,3})([0-9]{1,9})"([^<>]*)(?<!/)>')
_FORMULA = re.compile(rb"<(?:\w+:)?f\b[^<>]*(?:/>|>[^<]*</[\w:]+>)\s*(?:<(?:\w+:)?v>([^<]*))?")


class Address(NamedTuple):
    row: int
    column: int
    """Both count from 0."""
    name: str


class Directory(NamedTuple):
    paths: dict[str, str]
    """Each sheet's file in the archive, by the sheet's name."""
    awaits_calculation: bool


def read_directory(archive: zipfile.ZipFile) -> Directory:
    book, links = (
        ElementTree.fromstring(archive.read(path))  # noqa: S314 - expat bounds entity expansion
        for path in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
    )
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    paths = {
        sheet.get("name", ""): "xl/" + targets[value].lstrip("/").removeprefix("xl/")
        for sheet in book.iterfind("{*}sheets/{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id") and value in targets
    }
    settings = book.iterfind("{*}calcPr")
    return Directory(paths, any(s.get("fullCalcOnLoad") in ("1", "true") for s in settings))


def uncalculated(xml: bytes, awaits_calculation: bool) -> list[Address]:
    """Formulas with no result. Programs that write workbooks store none, or 0 for every one."""
    if not _FORMULA.search(xml):
        return []
    formulas = [
        (cell, formula[1] or b"")
        for cell in _CELL.finditer(xml)
        if (formula := _FORMULA.search(xml, cell.end(), _end_of(cell)))
    ]
    if not (awaits_calculation and all(result in (b"", b"0") for _, result in formulas)):
        formulas = [(c, r) for c, r in formulas if not r and b't="str"' not in c[0]]
    return [_address(cell) for cell, _ in formulas]


def without_strays(xml: bytes, sheet: str) -> tuple[bytes, list[Address]]:
    """The XML less the few cells that lie far from all others, and where those were."""
    rows = Counter(int(cell[2]) - 1 for cell in _CELL.finditer(xml))
    letters = Counter(cell[1] for cell in _CELL.finditer(xml))
    columns = Counter({_column(name): count for name, count in letters.items()})
    near_rows, near_columns = _extent(rows, FAR_ROWS), _extent(columns, FAR_COLUMNS)
    if len(near_rows) * len(near_columns) > max(MOST_EMPTY_CELLS, CELLS_PER_VALUE * rows.total()):
        detail = (
            f"The sheet {quote(sheet)} has {rows.total():,} cells scattered over "
            f"{len(near_rows):,} rows and {len(near_columns):,} columns. Clear those that are "
            "not part of the table, or save it as CSV."
        )
        raise BadInputError("unreadable_file", detail)
    if all(row in near_rows for row in rows) and all(j in near_columns for j in columns):
        return xml, []
    strays = list(
        _cells_where(xml, lambda a: a.row not in near_rows or a.column not in near_columns)
    )
    ends = [0, *(end for cell in strays for end in (cell.start(), _end_of(cell))), len(xml)]
    kept = b"".join(xml[start:stop] for start, stop in zip(ends[::2], ends[1::2], strict=True))
    return kept, list(map(_address, strays))


def _cells_where(xml: bytes, test: Callable[[Address], bool]) -> Iterator[re.Match[bytes]]:
    return (cell for cell in _CELL.finditer(xml) if test(_address(cell)))


def _extent(counts: Counter[int], far: int) -> range:
    """From the first to the last row or column, leaving out a far few at the end."""
    places, beyond = sorted(counts, reverse=True), 0
    last = max(places, default=0)
    for place, before in pairwise(places):
        beyond += counts[place]
        if beyond > MOST_STRAYS or 2 * beyond >= counts.total():
            break
        if place - before > far:
            last = before
    return range(min(places, default=0), last + 1)


def _end_of(cell: re.Match[bytes]) -> int:
    closing = b"</" + cell[0][1:].split(maxsplit=1)[0] + b">"
    return cell.string.index(closing, cell.end()) + len(closing)


def _column(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**i for i, letter in enumerate(letters[::-1])) - 1


def _address(cell: re.Match[bytes]) -> Address:
    return Address(int(cell[2]) - 1, _column(cell[1]), (cell[1] + cell[2]).decode())
