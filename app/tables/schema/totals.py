"""Rows that sum up other rows. A word alone is not enough, since Total may be a level."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np

from app.core.arrays import Floats, Ints, Mask
from app.tables.schema.grid import Grid
from app.tables.words import is_summary_word

_TOLERANCE, _TOLERANCE_OF_MEAN = 1e-3, 1e-2
"""A total of rounded amounts is right to this share, and a mean is shown with few digits."""
_FEWEST_TERMS, _FEWEST_TERMS_WITH_WORD = 5, 2
"""Values other than 0 in a sum. With fewer, a row could equal it by chance."""
_FEWEST_TERMS_OF_ONE = 10
"""Rows, where the sum in a single column is all there is to go by."""
_LONG_RUN = 100
"""Rows. No ordinary one is as large as so many others together, in most of its columns."""
_FOOTER_ROWS = 5
_PROBED_COLUMNS = 2
"""A total stands out in nearly every column, and a pass over them all would slow every file."""
_SEARCHED_ROWS, _CANDIDATES = 10_000, 5
"""Subtotals with no known word are sought in tables the size of a report, a few rows at a time."""
_SEARCHED_WORDS = 1_000
"""In a column with more different values than this, only the first and last rows are read."""


@np.errstate(all="ignore")
def total_rows(grid: Grid) -> list[int]:
    if grid.rows <= _FEWEST_TERMS_WITH_WORD:
        return []
    sums, found = _Sums(grid), set[int]()
    worded = list(_worded_rows(grid))
    if worded:
        every = np.unique(np.concatenate([rows for _, rows in worded]))
        for position, rows in worded:
            if sums.close_sections(rows, every) or _is_footer(grid, sums, position, rows):
                found.update(rows.tolist())
    probes = list(islice(_probes(grid), _PROBED_COLUMNS))
    if probes and not found and grid.rows <= _SEARCHED_ROWS:
        found.update(_subtotals(sums, probes[0]))
    candidates = {
        row for column in probes for row in _outstanding_rows(column, grid.table.first_row > 0)
    }
    for row in sorted((candidates | {grid.rows - 1} if found else candidates) - found):
        if sums.is_sum(row, np.delete(sums.amounts, [row, *found], axis=0)):
            found.add(row)
    return sorted(found)


def _worded_rows(grid: Grid) -> Iterator[tuple[int, Ints]]:
    """For each word such as Total, its column and its rows."""
    edges = [0, *range(grid.rows)[-_FOOTER_ROWS:]]
    for position in grid.text_columns:
        values, codes = grid.table.words[position], grid.table.cells[:, position]
        few = len(values) <= _SEARCHED_WORDS
        for code in range(len(values)) if few else set(map(int, codes[edges])):
            value = values[code]
            if isinstance(value, str) and is_summary_word(value):
                rows = np.flatnonzero(codes == code)
                if 0 < 2 * len(rows) < grid.rows and not grid.is_level(position, value):
                    yield position, rows


def _probes(grid: Grid) -> Iterator[Floats]:
    """Columns of numbers, with 0 for a gap, that a total in the last row would be in."""
    cells = grid.table.cells
    for column in (cells[:, j] for j in grid.number_columns if abs(cells[-1, j]) > 0):
        yield np.where(gaps, 0, column) if (gaps := np.isnan(column)).any() else column


def _outstanding_rows(column: Floats, continued: bool) -> Iterator[int]:
    """Rows that hold half of a column's sum, as its total does wherever it stands. In a table that
    is `continued` from others, it holds more."""
    whole, last = column.sum(), len(column) - 1
    yield from (row for row in {int(column.argmax()), last} if _near(2 * column[row], whole))
    if continued and whole < 2 * column[last] and column.min() >= 0:
        yield last


def _subtotals(sums: "_Sums", column: Floats) -> Iterator[int]:
    """Rows that each sum up those since the last such row."""
    start = 0
    while start < len(column):
        rest = column[start:]
        fits = np.flatnonzero(_near(2 * rest, rest.cumsum())[_FEWEST_TERMS:])
        rows = (start + _FEWEST_TERMS + fits[:_CANDIDATES]).tolist()
        row = next((r for r in rows if sums.is_sum(r, sums.amounts[start:r])), None)
        if row is None:
            return
        yield row
        start = row + 1


def _is_footer(grid: Grid, sums: "_Sums", position: int, rows: Ints) -> bool:
    """Whether the word is in one row, at an end, and that row is unlike the others."""
    row = int(rows[0])
    if len(rows) > 1 or 0 < row < grid.rows - _FOOTER_ROWS:
        return False
    others = [j for j in grid.text_columns if j != position and grid.holds_levels(j)]
    if others:
        return not any(grid.is_ordinary(row, j) for j in others)
    return grid.holds_numbers(position) or sums.is_beyond_all(row)


class _Sums:
    def __init__(self, grid: Grid) -> None:
        self.grid = grid

    @cached_property
    def amounts(self) -> Floats:
        return self.grid.amounts()

    def close_sections(self, rows: Ints, every: Ints) -> bool:
        """Whether each row sums up its section, or all the rows. `every` has all such rows."""

        def closes(row: int) -> bool:
            index = int(every.searchsorted(row))
            start = int(every[index - 1]) + 1 if index else 0
            return self._sums_up(row, self.amounts[start:row], partial=not index) or self._sums_up(
                row, np.delete(self.amounts, every, axis=0), partial=row == self.grid.rows - 1
            )

        return all(map(closes, rows.tolist()))

    def is_sum(self, row: int, terms: Floats) -> bool:
        """With no word to go by, one sum is enough only in a row that is odd in another way."""
        sums = self._count_sums(row, terms, _FEWEST_TERMS, partial=row == self.grid.rows - 1)
        odd = any(
            not self.grid.is_ordinary(row, j)
            for j in self.grid.text_columns
            if self.grid.holds_levels(j)
        )
        return self._is_most(row, sums) and (
            sums > 1 or (odd and len(terms) >= _FEWEST_TERMS_OF_ONE)
        )

    def is_beyond_all(self, row: int) -> bool:
        """Whether most of its numbers are over twice the largest in any other row."""
        others = 2 * np.fmax.reduce(np.abs(np.delete(self.amounts, row, axis=0)))
        beyond = np.count_nonzero(self.amounts[row] > others)
        return self.grid.rows > _FEWEST_TERMS and self._is_most(row, beyond)

    def _sums_up(self, row: int, terms: Floats, *, partial: bool) -> bool:
        mean = np.nansum(terms, axis=0) / np.count_nonzero(~np.isnan(terms), axis=0)
        means = np.count_nonzero(_near(self.amounts[row], mean, _TOLERANCE_OF_MEAN))
        sums = self._count_sums(row, terms, _FEWEST_TERMS_WITH_WORD, partial=partial)
        is_mean = means > 1 and len(terms) >= _FEWEST_TERMS
        return self._is_most(row, max(sums, int(means) * is_mean))

    def _count_sums(self, row: int, terms: Floats, fewest: int, *, partial: bool) -> int:
        """With `partial`, some of the sum's terms may be in the tables before this one."""
        own, total = self.amounts[row], np.nansum(terms, axis=0)
        fits = _near(own, total)
        if partial and self.grid.table.first_row and len(terms) >= _LONG_RUN:
            fits |= own > np.nansum(np.abs(terms), axis=0)
        return int(np.count_nonzero(fits & (np.count_nonzero(np.abs(terms) > 0, axis=0) >= fewest)))

    def _is_most(self, row: int, columns: int | np.integer) -> bool:
        return bool(columns and 2 * columns >= np.count_nonzero(~np.isnan(self.amounts[row])))


def _near(value: Floats, target: Floats, tolerance: float = _TOLERANCE) -> Mask:
    near: Mask = np.abs(value - target) < tolerance * np.abs(target)
    return near
