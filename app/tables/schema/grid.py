"""A table's cells as they stand, before its columns have types."""

from collections.abc import Callable, Iterator

import numpy as np

from app.core.arrays import Floats, Ints, Mask
from app.tables.cells import MISSING, Cell, fold, tidy
from app.tables.numbers import is_number, readings
from app.tables.table import Table

_PROBED_ROWS = 21
"""Spread over the table, so many show whether a column holds numbers."""
_RECURRING_SHARE = 2 / 3
"""Of its rows share their value with another, in a column of levels."""


class Grid:
    """Columns that were not read are blank in every row."""

    def __init__(self, table: Table, is_level: Callable[[int, Cell], bool]) -> None:
        """`is_level` tells whether a model knows this cell in the column at this position."""
        self.table, self.rows, self.is_level = table, table.rows, is_level
        self.columns = range(len(table.header.names) - len(table.header.constants))
        self.text_columns = sorted(j for j in table.words if j in self.columns)
        self._counts: dict[int, Ints] = {}

    @property
    def number_columns(self) -> Iterator[int]:
        return filter(lambda position: position not in self.table.words, self.columns)

    def cell(self, row: int, position: int) -> Cell:
        """None for a blank."""
        value = self.table.cells[row, position]
        if position not in self.table.words:
            return None if np.isnan(value) else float(value)
        word = self.table.words[position][int(value)]
        return tidy(word) or None if isinstance(word, str) else word

    def filled(self, row: int) -> dict[int, Cell]:
        return {j: cell for j in self.columns if (cell := self.cell(row, j)) is not None}

    def blanks(self, rows: Ints | slice, position: int) -> Mask:
        """Which of these rows are blank in the column."""
        cells = self.table.cells[rows, position]
        if position not in self.table.words:
            return np.isnan(cells)
        blank = [word is None or word == "" for word in self.table.words[position]]
        return np.array(blank)[cells.astype(np.intp)]

    def counts(self, position: int) -> Ints:
        """Of each value in a text column."""
        if position not in self._counts:
            codes = self.table.cells[:, position].astype(np.intp)
            self._counts[position] = np.bincount(codes)
        return self._counts[position]

    def occurs_only_in(self, rows: Ints, row: int, position: int) -> bool:
        """Whether the row's value in this column is in no rows but these."""
        codes = self.table.cells[:, position]
        same = codes == codes[row]
        return bool(np.count_nonzero(same) == np.count_nonzero(same[rows]))

    def holds_numbers(self, position: int) -> bool:
        rows = np.unique(np.linspace(0, self.rows - 1, _PROBED_ROWS).astype(int)).tolist()
        cells = (self.cell(row, position) for row in rows)
        known = [cell for cell in cells if cell is not None and fold(str(cell)) not in MISSING]
        return 2 * sum(map(is_number, known)) > len(known)

    def holds_levels(self, position: int) -> bool:
        counts = self.counts(position)
        recurring = counts[counts > 1].sum() > _RECURRING_SHARE * self.rows
        return bool(recurring) and not self.holds_numbers(position)

    def is_ordinary(self, row: int, position: int) -> bool:
        """Whether the cell of a text column is a level, or blank where most are."""
        count = self.counts(position)[int(self.table.cells[row, position])]
        if (cell := self.cell(row, position)) is None:
            return bool(2 * count > self.rows)
        return bool(count > 1) or self.is_level(position, cell)

    def amounts(self) -> Floats:
        """(rows, columns of numbers), with NaN for whatever is no number."""
        positions = [*self.number_columns, *filter(self.holds_numbers, self.text_columns)]
        amounts = self.table.cells[:, positions]
        for index, position in enumerate(positions):
            if position in self.table.words:
                values = np.array(list(map(self._amount, self.table.words[position])), float)
                amounts[:, index] = values[amounts[:, index].astype(np.intp)]
        return amounts

    def _amount(self, cell: Cell) -> float | None:
        if not isinstance(cell, str):
            return cell
        found = readings(cell)
        return found.get(self.table.notation.shown or "point", next(iter(found.values()), None))
