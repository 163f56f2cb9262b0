"""The one table that every format becomes: names, a float matrix, and text as codes."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from app.core.arrays import Floats, Ints
from app.errors import BadInputError, quote
from app.tables.cells import Cell
from app.tables.markers import Markers
from app.tables.names import Header
from app.tables.numbers import AmbiguousError, Notation, evident_mark, to_number

T = TypeVar("T")

TABLE_CELLS = 1 << 20
"""8 MB of floats: enough to spread the cost of a call, few enough to stay near the cache."""
FEWEST_ROWS = 256
"""In a table, however wide, so that work done once a column stays a small share."""

_NUMERIC = {int, float, type(None)}


class Column(NamedTuple):
    """A column as its distinct values, and each row's index among them."""

    values: list[Cell]
    codes: Ints

    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.values))


class Provenance(NamedTuple):
    """Where a table's rows came from."""

    file: str = ""
    part: int = 0
    first_row: int = 0
    kept_rows: Ints | None = None
    """Where rows were left out, the places that the others had."""
    empty_rows: int = 0
    line: Callable[[int], int] | None = None
    """From a row's place to its line in the file, which may take reading the file again."""

    def place(self, row: int) -> int:
        """The row's index in its file, from 0 below the header."""
        return self.first_row + int(row if self.kept_rows is None else self.kept_rows[row])

    def name(self, row: int) -> str:
        return f"Row {self.place(row) + 1}" + (f" of {quote(self.file)}" if self.file else "")

    def take(self, rows: Ints) -> "Provenance":
        return self._replace(kept_rows=rows if self.kept_rows is None else self.kept_rows[rows])


_UNMARKED, _FIRST_ROWS = Notation(), Provenance()


@dataclass(frozen=True, slots=True)
class Table:
    """A run of rows. A large input is several, and a column may hold text in only some of them."""

    header: Header
    cells: Floats
    """(rows, columns): numbers with NaN for gaps, or in a column of `words` their indices."""
    words: dict[int, list[Cell]] = field(default_factory=dict)
    booleans: Collection[int] = ()
    """Columns in which the words true and false were sent as booleans."""
    typed: bool = True
    """Whether the format tells the number 1 from the text "1"."""
    cast: bool = False
    """Whether its numbers were cast to floats, which can lose a code's spelling or last digits."""
    notation: Notation = _UNMARKED
    faults: dict[int, tuple[int, str]] | None = None
    """Columns that fail if used, with the first such row and what it holds."""
    absent: dict[int, int] | None = None
    """Columns that some row has no key for, with the first such row."""
    sent: Callable[[int], list[Any]] | None = None
    """A column exactly as it was sent."""
    provenance: Provenance = _FIRST_ROWS
    labels: "Table | None" = None
    weights: "Table | None" = None
    """Each one column, where they were sent beside the rows."""
    parsed: dict[int, Floats] | None = None
    """If it is a dict, it keeps the number that each word was read as; inf where none was yet."""

    @property
    def rows(self) -> int:
        return len(self.cells)

    @property
    def part(self) -> int:
        return self.provenance.part

    @property
    def first_row(self) -> int:
        return self.provenance.first_row

    @property
    def empty_rows(self) -> int:
        return self.provenance.empty_rows

    def take(self, rows: Ints) -> "Table":
        return replace(
            self,
            cells=self.cells[rows],
            provenance=self.provenance.take(rows),
            labels=self.labels and self.labels.take(rows),
            weights=self.weights and self.weights.take(rows),
        )

    def arranged(self, header: Header, order: Sequence[int]) -> "Table":
        """Its columns in this order, under that header."""
        places, sent = {old: new for new, old in enumerate(order)}, self.sent

        def moved(by_column: dict[int, T] | None) -> dict[int, T]:
            return {places[old]: value for old, value in (by_column or {}).items()}

        return replace(
            self,
            header=header,
            cells=self.cells[:, selector(order)],
            words=moved(self.words),
            booleans=[places[old] for old in self.booleans],
            faults=moved(self.faults),
            absent=moved(self.absent),
            sent=sent and (lambda position: sent(order[position])),
        )

    def column(self, position: int) -> Column:
        self.check(position)
        cells = self.cells[:, position]
        if position in self.words:
            return Column(self.words[position], cells.astype(np.intp))
        values = np.unique(cells)
        listed = [None if math.isnan(value) else value for value in values.tolist()]
        return Column(listed, values.searchsorted(cells))

    def after(self, training: Notation) -> "Table":
        """With what training showed of the decimal mark."""
        return replace(self, notation=self.notation.after(training))

    def numbers(
        self, positions: Sequence[int] | slice, markers: Markers, names: Sequence[str] = ()
    ) -> Floats:
        """These columns as numbers, with NaN for gaps. It may be a view of `cells`.

        `names` are what training called them, if the header may say otherwise.
        """
        numbers = self.cells[:, positions]
        if self.words or self.faults or markers.by_column:
            columns = range(self.cells.shape[1])
            places = columns[positions] if isinstance(positions, slice) else positions
            names = names or [self.header.names[j] for j in places]
            if odd := [
                (index, j, markers.of(names[index]))
                for index, j in enumerate(places)
                if j in self.words or names[index] in markers.by_column
            ]:
                numbers = numbers.copy("K")
                for index, j, own in odd:
                    column = self._parse(j, own) if j in self.words else numbers[:, index]
                    numbers[:, index] = own.blank(column)
        return markers.blank(numbers)

    def check(self, position: int) -> None:
        if self.faults and position in self.faults:
            row, what = self.faults[position]
            mend = "A cell holds one number, text, boolean or null; `ignore` leaves a column out."
            raise self.cell_error("nested_value", row, position, f"holds {what}. {mend}")

    def cell_error(self, code: str, row: int, position: int, problem: str) -> BadInputError:
        name, place = self.header.names[position], self.provenance.place(row)
        detail = f"{self.provenance.name(row)}, column {quote(name)}, {problem}"
        return BadInputError(code, detail, [(["features", place, name[:60]], problem)])

    def _parse(self, position: int, markers: Markers) -> Floats:
        values, codes = self.column(position)
        notation = self.notation._replace(shown=self.notation.shown or evident_mark(values))
        numbers = np.full(len(values), np.inf)
        if self.parsed is not None:
            numbers = self.parsed.setdefault(position, numbers)
        needed = np.bincount(codes, minlength=len(values)) * np.isinf(numbers)
        for code in np.flatnonzero(needed).tolist():
            value = values[code]
            if not isinstance(value, str):
                numbers[code] = value
            elif markers.hide(value):
                numbers[code] = np.nan
            else:
                try:
                    numbers[code] = to_number(value, notation)
                except ValueError as error:
                    row = int(np.argmax(codes == code))
                    raise self._not_a_number(row, position, value, error) from None
        return numbers[codes]

    def _not_a_number(self, row: int, position: int, text: str, why: ValueError) -> BadInputError:
        if isinstance(why, AmbiguousError):
            problem = (
                f"holds {quote(text)}, which has two readings. Set `decimal` to point or comma."
            )
            return self.cell_error("ambiguous_number", row, position, problem)
        problem = (
            f"holds {quote(text)} where a number belongs. Mend the cell or add it to "
            "`missing_values`; in training, `categorical` or `ignore` may name the column."
        )
        return self.cell_error("not_a_number", row, position, problem)


def selector(positions: Sequence[int]) -> Sequence[int] | slice:
    """Neighbouring columns as a slice, which takes them without a copy."""
    if positions and list(positions) == list(range(positions[0], positions[-1] + 1)):
        return slice(positions[0], positions[-1] + 1)
    return positions


def refuse_infinity(table: Table, numbers: Floats, positions: Sequence[int]) -> None:
    if (infinite := np.isinf(numbers)).any():
        row, index = np.argwhere(infinite)[0]
        problem = "holds an infinite number. Mend it, or make it a gap."
        raise table.cell_error("not_a_number", row, positions[index], problem)


def rows_per_table(width: int) -> int:
    return max(TABLE_CELLS // (width + 4), FEWEST_ROWS)


def from_columns(header: Header, columns: Sequence[Any], first_row: int = 0) -> Table:
    """A table from columns of Python values, or arrays of numbers."""
    numbers, words, booleans, faults = [], {}, [], {}
    for position, column in enumerate(columns):
        kinds = _NUMERIC if type(column) is np.ndarray else set(map(type, column))
        if kinds <= _NUMERIC:
            numbers.append(column)
            continue
        cells = column
        if bool in kinds:
            booleans.append(position)
            cells = [str(cell).lower() if type(cell) is bool else cell for cell in cells]
        if list in kinds or dict in kinds:
            row = next(i for i, cell in enumerate(cells) if isinstance(cell, list | dict))
            faults[position], cells = (row, quote(cells[row])), [None] * len(cells)
        codes: dict[Cell, int] = {}
        numbers.append([codes.setdefault(cell, len(codes)) for cell in cells])
        words[position] = list(codes)
    return Table(
        header,
        np.array(numbers, np.float64).T,
        words,
        booleans,
        faults=faults,
        sent=lambda position: list(columns[position]),
        provenance=Provenance(first_row=first_row),
    )
