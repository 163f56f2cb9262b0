"""One sheet of an xlsx workbook."""

import io
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from app.errors import BadInputError, counted, listing, quote
from app.limits import check_body
from app.notes import Note
from app.options import ReadOptions
from app.tables.cells import fold, tidy
from app.tables.numbers import Notation
from app.tables.readers.dialect import HEAD_LINES
from app.tables.readers.header import Top, find_header
from app.tables.readers.opened import File, Opened, Projection
from app.tables.readers.sheet_xml import Address, read_directory, uncalculated, without_strays
from app.tables.table import FEWEST_ROWS, Provenance, Table, from_columns

TABLE_CELLS = 1 << 18
"""Fewer than in other formats, since each cell is a Python object on its way."""

_FAULTS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    LookupError,
    CalamineError,
    ValueError,
    ParseError,
)


class Sheet(NamedTuple):
    grid: CalamineSheet
    uncalculated: list[Address]
    notes: list[Note]

    def rows(self) -> Iterator[list[Any]]:
        return self.grid.iter_rows(preserve_errors=True)

    def head(self) -> list[list[str]]:
        return [[str(_value(c)) for c in row] for row in islice(self.rows(), max(HEAD_LINES))]


def open_workbook(file: File, expected: Collection[str], options: ReadOptions) -> Opened:
    sheets = _filled_sheets(file, options.sheet)
    sheet = sheets[0] if len(sheets) == 1 else _with_columns(sheets, expected, options)
    _refuse_uncalculated(sheet, lambda _: not sheet.grid.height)
    header, start, notes = find_header(sheet.head(), expected, options)
    if len(sheets) > 1:
        message = f"Read the sheet {quote(sheet.grid.name)}, as no other has the columns needed."
        notes.append(Note("chosen_sheet", message))
    read = partial(_read, file, sheet.grid.name, start, Notation.from_option(options.decimal))
    # A sheet cannot travel to a cluster's worker, which loads its own.
    loaded = None if file.part_bytes else sheet
    rows = sheet.grid.height
    return Opened(header, rows, lambda asked: [partial(read, loaded, asked)], notes + sheet.notes)


def _read(
    file: File, name: str, start: int, notation: Notation, sheet: Sheet | None, asked: Projection
) -> Iterator[Callable[[], Table]]:
    sheet = sheet or _filled_sheets(file, name)[0]
    first_column = (sheet.grid.start or (0, 0))[1]
    unread = {first_column + asked.order[position] for position in asked.skip - asked.sent}
    _refuse_uncalculated(sheet, lambda cell: cell.row >= start - 1 and cell.column not in unread)
    rows = islice(sheet.rows(), start, None)
    provenance = Provenance(file.name, asked.part, line=partial(_line, start))
    while run := list(islice(rows, max(TABLE_CELLS // sheet.grid.width, FEWEST_ROWS))):
        yield partial(_table, run, asked, notation, provenance)
        provenance = provenance._replace(first_row=provenance.first_row + len(run))


def _line(start: int, place: int) -> int:
    return start + place + 1


def _filled_sheets(file: File, name: str | None) -> list[Sheet]:
    """The sheet of that name, or with no name the visible ones."""
    try:
        with file.open() as stream, zipfile.ZipFile(stream) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
            check_body(size, file.max_unpacked or size, "What the workbook unpacks to")
            stream.seek(0)
            book = CalamineWorkbook.from_filelike(stream)
            sheets = [_load(book, archive, own) for own in _names(book, name)]
    except _FAULTS as error:
        raise file.unreadable(error, "an xlsx workbook") from None
    if filled := [sheet for sheet in sheets if sheet.grid.height or sheet.uncalculated]:
        return filled
    raise BadInputError("no_rows", "The sheet is empty.")


def _names(book: CalamineWorkbook, name: str | None) -> list[str]:
    grids = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in grids if name or sheet.visible == SheetVisibleEnum.Visible]
    if chosen := [own for own in names if name is None or fold(tidy(own)) == fold(tidy(name))]:
        return chosen
    detail = f"The workbook has no sheet {quote(name)}; it has {listing(names)}."
    raise BadInputError("unknown_sheet", detail, [(["sheet"], "No such sheet.")])


def _load(book: CalamineWorkbook, archive: zipfile.ZipFile, name: str) -> Sheet:
    directory, notes = read_directory(archive), []
    xml, strays = without_strays(archive.read(directory.paths[name]), name)
    if strays:
        copy = io.BytesIO()
        with zipfile.ZipFile(copy, "w") as mended:
            for path in dict.fromkeys(archive.namelist()):
                mended.writestr(path, xml if path == directory.paths[name] else archive.read(path))
        copy.seek(0)
        book = CalamineWorkbook.from_filelike(copy)
        where = listing([cell.name for cell in strays])
        message = f"Passed over {counted(len(strays), 'cell')} far from the table: {where}."
        notes.append(Note("stray_cells", message))
    grid = book.get_sheet_by_name(name, load_merged_cells=False)
    return Sheet(grid, uncalculated(xml, directory.awaits_calculation), notes)


def _with_columns(sheets: list[Sheet], expected: Collection[str], options: ReadOptions) -> Sheet:
    """The only sheet that has all the expected columns."""
    fitting: list[tuple[Sheet, Top]] = []
    for sheet in sheets if expected else ():
        with suppress(BadInputError):
            top = find_header(sheet.head(), expected, options)
            if all(top.header.find(name) is not None for name in expected):
                fitting.append((sheet, top))
    if len(fitting) > 1:
        fitting = [(sheet, top) for sheet, top in fitting if not _is_glossary(sheet, top, fitting)]
    if len(fitting) == 1:
        return fitting[0][0]
    detail = (
        f"Several sheets hold data. Set `sheet` to one of {listing([s.grid.name for s in sheets])}."
    )
    raise BadInputError("ambiguous_sheet", detail, [(["sheet"], "Needed for this file.")])


def _is_glossary(sheet: Sheet, top: Top, others: list[tuple[Sheet, Top]]) -> bool:
    """Whether it lists another sheet's columns one to a row, so that a row passed for a header."""
    columns = [set(map(tidy, column)) for column in zip(*sheet.head(), strict=True)]
    headers = (other.header.names for _, other in others if other is not top)
    return any(
        len(column.intersection(names)) > max(len(names) / 2, 1)
        for names in headers
        for column in columns
    )


def _refuse_uncalculated(sheet: Sheet, matters: Callable[[Address], bool]) -> None:
    if cell := next(filter(matters, sheet.uncalculated), None):
        detail = (
            f"The workbook's formulas were never calculated, so cells such as {cell.name} have no "
            "value. Open it in a spreadsheet program and save it again."
        )
        raise BadInputError("unreadable_file", detail)


def _value(cell: Any) -> Any:
    """A workbook has no whole numbers, and its dates are not cells that a table knows."""
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    if isinstance(cell, CellError):
        return cell.value
    return cell if isinstance(cell, str | int) else str(cell)


def _table(
    rows: list[list[Any]], projection: Projection, notation: Notation, provenance: Provenance
) -> Table:
    kept = [
        index
        for index, row in enumerate(rows)
        if len(row) == 1 or any(str(cell).strip() for cell in row)
    ]
    columns = [
        [None if (cell := rows[index][position]) == "" else _value(cell) for index in kept]
        for position in projection.order
    ]
    table = from_columns(projection.header, columns)
    provenance = provenance._replace(
        kept_rows=np.array(kept, np.intp), empty_rows=len(rows) - len(kept)
    )
    sent = table.sent if projection.sent else None
    return replace(table, typed=False, notation=notation, sent=sent, provenance=provenance)
