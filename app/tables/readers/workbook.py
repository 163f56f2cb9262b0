"""One sheet of an xlsx workbook."""

import zipfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from app.errors import BadInputError, listing, quote
from app.limits import check_body
from app.options import ReadOptions
from app.tables.cells import fold, tidy
from app.tables.numbers import Notation
from app.tables.readers.header import find_header
from app.tables.readers.opened import File, Opened, Projection
from app.tables.table import Provenance, Table, from_columns

TABLE_CELLS = 1 << 18


def open_workbook(file: File, expected: Collection[str], options: ReadOptions) -> Opened:
    try:
        with file.open() as stream:
            with zipfile.ZipFile(stream) as archive:
                size = sum(entry.file_size for entry in archive.infolist())
            check_body(size, file.max_unpacked or size, "What the workbook unpacks to")
            stream.seek(0)
            sheet = _choose(CalamineWorkbook.from_filelike(stream), options.sheet)
    except (zipfile.BadZipFile, CalamineError, NotImplementedError, ValueError) as error:
        raise file.unreadable(error, "an xlsx workbook") from None
    every_row: Callable[[], Iterator[list[Any]]] = partial(sheet.iter_rows, preserve_errors=True)
    head = [[str(_value(cell)) for cell in row] for row in islice(every_row(), 200)]
    header, start, notes = find_header(head, expected, options)

    def read(projection: Projection) -> Iterator[Callable[[], Table]]:
        rows, first_row = islice(every_row(), start, None), 0
        while run := list(islice(rows, max(TABLE_CELLS // sheet.width, 256))):
            yield partial(_table, run, projection, first_row, options)
            first_row += len(run)

    return Opened(header, sheet.height, lambda projection: [partial(read, projection)], notes)


def _choose(book: CalamineWorkbook, name: str | None) -> CalamineSheet:
    grids = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in grids if name or sheet.visible == SheetVisibleEnum.Visible]
    chosen = [own for own in names if name is None or fold(tidy(own)) == fold(tidy(name))]
    if not chosen:
        detail = f"The workbook has no sheet {quote(name)}; it has {listing(names)}."
        raise BadInputError("unknown_sheet", detail, [(["sheet"], "No such sheet.")])
    sheets = (book.get_sheet_by_name(own, load_merged_cells=False) for own in chosen)
    filled = list(islice((sheet for sheet in sheets if sheet.height), 2))
    if len(filled) > 1:
        detail = f"Several sheets hold data. Set `sheet` to one of {listing(names)}."
        raise BadInputError("ambiguous_sheet", detail, [(["sheet"], "Needed for this file.")])
    if not filled:
        raise BadInputError("no_rows", "The sheet is empty.")
    return filled[0]


def _value(cell: Any) -> Any:
    """A workbook has no whole numbers, and its dates are not cells that a table knows."""
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    if isinstance(cell, CellError):
        return cell.value
    return cell if isinstance(cell, str | int) else str(cell)


def _table(
    rows: list[list[Any]], projection: Projection, first_row: int, options: ReadOptions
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
    return replace(
        table,
        typed=False,
        notation=Notation(options.decimal, told=bool(options.decimal)),
        sent=table.sent if projection.sent else None,
        provenance=Provenance("", 0, first_row, np.array(kept, np.intp), len(rows) - len(kept)),
    )
