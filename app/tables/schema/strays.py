"""Rows that are not data: a header again, a title, a survey's questions, or totals."""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np

from app.core.arrays import Ints
from app.errors import BadInputError
from app.tables.cells import MISSING, Cell, fold
from app.tables.names import loose
from app.tables.numbers import is_number
from app.tables.readers.titles import TITLE_ROWS
from app.tables.schema.grid import Grid
from app.tables.schema.totals import total_rows
from app.tables.table import Table
from app.tables.words import SURVEY_CELL

Stray = Literal["header", "title", "questions", "totals"]

DESCRIPTIONS: dict[Stray, str] = {
    "header": "a repeat of the header",
    "title": "a title or a remark",
    "questions": "text that describes the columns",
    "totals": "a summary of other rows",
}
_QUESTION_ROWS = 3
"""Below a header. Qualtrics writes two."""
_FEWEST_ROWS = 8
"""In a smaller table, a first row that shares no level with the others is not remarkable."""


def find_strays(table: Table, target: int | None = None) -> dict[int, Stray]:
    """In labelled rows, by their index."""
    grid = Grid(table, lambda _position, _cell: False)
    headers = _repeated_headers(grid)
    found: dict[int, Stray] = {
        row: "title" for j in {0, target or 0} for row in _lone_words(grid, j)
    }
    found |= dict.fromkeys(_titles_above(grid, headers), "title")
    found |= dict.fromkeys(_question_rows(grid, headers, by_levels=True), "questions")
    found |= dict.fromkeys(total_rows(grid), "totals")
    return found | dict.fromkeys(headers, "header")


def refuse_strays(table: Table, is_level: Callable[[int, Cell], bool]) -> None:
    """In rows to score, each of which must get its reply. New levels and gaps are not strays."""
    grid = Grid(table, is_level)
    found: dict[int, Stray] = dict.fromkeys(_question_rows(grid, [], by_levels=False), "questions")
    found |= dict.fromkeys(total_rows(grid), "totals")
    found |= dict.fromkeys(_repeated_headers(grid), "header")
    if found:
        row = min(found)
        raise _row_error(
            table, row, f"is {DESCRIPTIONS[found[row]]}, not a row to score. Remove it."
        )


def _row_error(table: Table, row: int, problem: str) -> BadInputError:
    provenance = table.provenance
    place = provenance.place(row)
    line = f", in line {provenance.line(place)}," if provenance.line else ""
    detail = f"{provenance.name(row)}{line} {problem}"
    return BadInputError("stray_row", detail, [(["features", place], problem)])


def _repeated_headers(grid: Grid) -> list[int]:
    header, words = grid.table.header, grid.table.words
    for j in grid.number_columns:
        worded = j not in header.blanks and not is_number(header.names[j])
        if worded and not grid.blanks(slice(_FEWEST_ROWS), j).all():
            return []  # its name would have made it a column of text
    columns = [j for j in grid.text_columns if j not in header.blanks]
    if not columns or not header.named:
        return []
    key, names = min(columns, key=lambda j: len(words[j])), set(map(loose, header.names))
    codes = [code for code, word in enumerate(words[key]) if word and loose(str(word)) in names]
    if not codes:
        return []
    rows = np.flatnonzero(np.isin(grid.table.cells[:, key], codes))
    for j in columns:
        is_name = np.array([isinstance(w, str) and loose(w) in names for w in words[j]])
        rows = rows[is_name[grid.table.cells[rows, j].astype(np.intp)] | grid.blanks(rows, j)]
    return _unless_levels(grid, rows, columns) if len(rows) else []


def _unless_levels(grid: Grid, rows: Ints, columns: list[int]) -> list[int]:
    """A column named smoker may well hold the level smoker."""
    first = int(rows[0])
    named = {j: str(cell) for j in columns if (cell := grid.cell(first, j)) is not None}
    if not any(
        grid.occurs_only_in(rows, first, j) and not grid.is_level(j, cell)
        for j, cell in named.items()
    ):
        return []
    for row in rows.tolist():
        cells = {j: loose(str(cell)) for j in columns if (cell := grid.cell(row, j)) is not None}
        if any(cell != loose(grid.table.header.names[j]) for j, cell in cells.items()):
            if len(set(cells.values())) < max(len(cells), 2):
                return []
            problem = "is the header again, with its columns in another order. Put them in one."
            raise _row_error(grid.table, row, problem)
    return list(rows.tolist())


def _lone_words(grid: Grid, position: int) -> list[int]:
    """Rows with only this cell filled, with words that no other kind of row has there."""
    others = [j for j in grid.columns if j != position]
    if position not in grid.text_columns or not others:
        return []
    rows = np.flatnonzero(grid.blanks(slice(None), others[0]))
    for j in others[1:]:
        rows = rows[grid.blanks(rows, j)] if len(rows) else rows
    if not len(rows):
        return []
    codes, counts = grid.table.cells[rows, position].astype(np.intp), grid.counts(position)
    only_there = np.bincount(codes, minlength=len(counts)) == counts
    return [row for row in rows[only_there[codes]].tolist() if _is_word(grid.cell(row, position))]


def _titles_above(grid: Grid, headers: list[int]) -> Iterator[int]:
    """Sparse rows such as "Region:, South", which begin with a word of their own."""
    above = np.array([r for h in headers for r in range(max(h - TITLE_ROWS, 0), h)], np.intp)
    for header in headers:
        for row in range(header - 1, max(header - TITLE_ROWS, 0) - 1, -1):
            cells = grid.filled(row)
            first = min(cells, default=0)
            sparse = 2 * len(cells) <= len(grid.columns) and grid.columns[-1] not in cells
            if not (
                sparse and _is_word(cells.get(first)) and grid.occurs_only_in(above, row, first)
            ):
                break
            yield row


def _question_rows(grid: Grid, headers: list[int], *, by_levels: bool) -> Iterator[int]:
    starts = [0] * (not grid.table.first_row) + [header + 1 for header in headers]
    runs = [range(start, min(start + _QUESTION_ROWS, grid.rows)) for start in starts]
    near = np.array([row for run in runs for row in run], np.intp)
    for run in runs:
        for row in run:
            if not _describes_columns(grid, row, near, by_levels):
                break
            yield row


def _describes_columns(grid: Grid, row: int, near: Ints, by_levels: bool) -> bool:
    """Whether it has no number, and words where numbers or known levels belong."""
    if any(is_number(grid.cell(row, j)) for j in grid.columns):
        return False
    words = {j: str(cell) for j, cell in grid.filled(row).items() if _is_word(cell)}
    foreign = [
        j for j in words if grid.occurs_only_in(near, row, j) and not grid.is_level(j, words[j])
    ]
    among_numbers = list(filter(grid.holds_numbers, foreign))
    among_levels = list(filter(grid.holds_levels, foreign)) if grid.rows >= _FEWEST_ROWS else []
    if any(SURVEY_CELL.fullmatch(words[j]) for j in among_numbers + among_levels):
        return len(words) > 1 or bool(among_numbers)
    unlike = bool(among_numbers) or (by_levels and len(among_levels) > 1)
    return unlike and len(foreign) == len(words) > 1


def _is_word(cell: Cell) -> bool:
    return isinstance(cell, str) and fold(cell) not in MISSING | {"."} and not is_number(cell)
