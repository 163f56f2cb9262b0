"""CSV and its relatives. Arrow splits the cells; Python's own reader names a faulty line."""

import csv
import io
import re
import tempfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.core.blocks import Ints
from app.core.sources import even_share, in_threads
from app.errors import BadInputError, counted, quote
from app.limits import MB
from app.notes import Note
from app.options import ReadOptions
from app.tables.numbers import Notation
from app.tables.readers.arrow import to_table
from app.tables.readers.dialect import (
    NumberColumns,
    Scan,
    encoding_error,
    find_notation,
    find_separator,
    head_lines,
    number_columns,
    scan,
    text_lines,
)
from app.tables.readers.header import find_header
from app.tables.readers.opened import File, Opened, Projection
from app.tables.readers.pieces import pieces
from app.tables.readers.splitter import Splitter
from app.tables.table import Provenance, Table

PIECE = 4 * MB
"""What one thread splits at a time. A wide file gets up to eight times this, for more rows."""


def open_delimited(file: File, expected: Collection[str], options: ReadOptions) -> Opened:
    found = scan(file, options.encoding)
    lines = head_lines(file, found.encoding)
    separator = find_separator(lines, expected)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], [0]
    for row in reader:
        rows.append(row)
        ends.append(reader.line_num)
    header, start, notes = find_header(rows, expected, options)
    if not options.encoding and not found.encoding.startswith("utf"):
        message = f"Read as {found.encoding}. If any text looks garbled, set `encoding`."
        notes.append(Note("guessed_encoding", message))
    body = lines[ends[start] :]
    text = Delimited(
        file,
        found,
        separator,
        ends[start],
        len(header.names),
        find_notation(rows[start:], separator, options.decimal),
        number_columns(rows[start:]),
    )
    return Opened(
        header,
        file.size * len(body) // sum(map(len, lines)),
        lambda projection: [partial(text.read, projection)] * bool(body),
        notes,
        decimal_comma=text.notation.shown == "comma",
    )


@dataclass(frozen=True)
class Delimited:
    file: File
    scan: Scan
    separator: str
    skipped_lines: int
    width: int
    notation: Notation
    numbers: NumberColumns

    def read(self, projection: Projection) -> Iterator[Callable[[], Table]]:
        notation = self.notation.after(projection.training)
        first_row, checked = 0, False
        batches = self._batches(projection, notation)
        kept_rows = (
            _up_to_the_last_value(batches)
            if self.width == 1
            else ((batch, _filled_rows(batch)) for batch in batches)
        )
        for batch, kept in kept_rows:
            if not checked and _has_line_break(batch):
                checked = True  # a stray quote swallows lines in just this way
                self._raise_first_fault(strict=True)
            rows = batch if kept is None else batch.take(kept)
            provenance = Provenance(
                self.file.name, projection.part, first_row, kept, len(batch) - len(rows)
            )
            yield partial(to_table, rows, projection, notation, provenance, typed=False)
            first_row += batch.num_rows
        if self.file.size > 4 * PIECE:
            pa.default_memory_pool().release_unused()  # NumPy has the next use for it

    def _batches(self, projection: Projection, notation: Notation) -> Iterator[pa.RecordBatch]:
        plain = notation.deciding("point") == "point"
        spelt = projection.text | projection.skip | projection.sent if plain else range(self.width)
        as_text = {projection.order[position] for position in spelt}
        fractional, whole = (columns - as_text for columns in self.numbers)
        splitter = Splitter(self.separator, self.width, fractional, whole)
        size = even_share(self.file.size, min(max(PIECE, 2_000 * self.width), 8 * PIECE))
        try:
            with self._respelt() if self.scan.spaced_quotes else self._body() as text:
                for batches in in_threads(splitter.split, pieces(text, self.separator, size)):
                    yield from batches
        except UnicodeError:
            raise encoding_error(self.file, self.scan.encoding) from None
        except pa.ArrowInvalid as error:
            self._raise_first_fault(strict=False)
            self._raise_first_fault(strict=True)
            raise self.file.unreadable(re.sub(r"Row #\d+: ", "", str(error))) from None
        except (OSError, EOFError) as error:
            raise self.file.unreadable(type(error).__name__) from None

    def _body(self) -> TextIO:
        """Bytes that do not fit may stand in a title. In a row, they fail when it is split."""
        encoding = "utf-8-sig" if self.scan.encoding == "utf-8" else self.scan.encoding
        text = io.TextIOWrapper(self.file.open(), encoding, "surrogateescape", newline="")
        for _ in range(self.skipped_lines):
            text.readline()
        return text

    def _respelt(self) -> TextIO:
        text = tempfile.TemporaryFile("w+", encoding="utf-8", newline="")  # noqa: SIM115
        csv.writer(text, delimiter=self.separator).writerows(row for _, row in self._rows(True))
        text.seek(0)
        return text

    def _rows(self, strict: bool) -> Iterator[tuple[int, list[str]]]:
        """Each row with the number of its first line, which Arrow does not keep."""
        lines = islice(text_lines(self.file, self.scan.encoding), self.skipped_lines, None)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)
        line = self.skipped_lines + 1
        try:
            for row in reader:
                if strict and any(map(self._is_between_ditto_marks, row)):
                    raise csv.Error
                yield line, row
                line = self.skipped_lines + reader.line_num + 1
        except csv.Error:
            detail = f"{self.file.title} has an unmatched quote in the row at line {line}."
            raise BadInputError("unreadable_file", detail, [(["file", line], detail)]) from None

    def _is_between_ditto_marks(self, cell: str) -> bool:
        """Two cells that are each a lone quote make one legal cell of all the rows between."""
        edges = f"{self.separator}\r\n"
        return (
            len(cell.splitlines()) > 1
            and self.separator in cell
            and cell[0] in edges
            and cell[-1] in edges
        )

    def _raise_first_fault(self, strict: bool) -> None:
        for line, row in self._rows(strict):
            if len(row) != self.width and any(cell.strip() for cell in row):
                detail = (
                    f"{self.file.title} has {counted(len(row), 'cell')} in line {line}, where "
                    f"{self.width:,} belong. The line starts {quote(self.separator.join(row[:9]))}."
                )
                raise BadInputError("ragged_rows", detail, [(["file", line], detail)]) from None


def _has_line_break(batch: pa.RecordBatch) -> bool:
    textual = (j for j, kind in enumerate(batch.schema.types) if kind == pa.string())
    texts = (np.frombuffer(batch.column(j).buffers()[2] or b"", np.uint8) for j in textual)
    return any(t.size and t.min() <= ord("\r") and np.isin(t, (10, 13)).any() for t in texts)


def _filled_rows(batch: pa.RecordBatch) -> Ints | None:
    """The rows that are more than bare separators; None if that is all of them."""
    empty = np.ones(batch.num_rows, bool)
    for column in map(batch.column, range(batch.num_columns)):
        textual = column.type == pa.string()
        blank = pc.utf8_is_space(column).fill_null(True) if textual else column.is_null()
        empty &= blank.to_numpy(zero_copy_only=False)
        if not empty.any():
            return None
    return np.flatnonzero(~empty)


def _up_to_the_last_value(
    batches: Iterator[pa.RecordBatch],
) -> Iterator[tuple[pa.RecordBatch, Ints | None]]:
    """In a file of one column an empty line is a gap, until the data ends."""
    blank: list[pa.RecordBatch] = []
    for batch in batches:
        filled = _filled_rows(batch)
        end = batch.num_rows if filled is None else int(filled.max(initial=-1)) + 1
        if end:
            yield from ((rows, None) for rows in (*blank, batch[:end]))
            blank.clear()
        if end < batch.num_rows:
            blank.append(batch[end:])
    yield from ((rows, np.arange(0)) for rows in blank)
