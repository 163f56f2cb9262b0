"""CSV and its relatives. Arrow splits the cells; Python's own reader names a faulty line."""

import csv
import io
import re
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.core.arrays import Ints
from app.core.sources import Part, even_share, in_threads
from app.errors import BadInputError, counted, quote
from app.limits import MB
from app.notes import Note
from app.options import ReadOptions
from app.tables.numbers import Notation, is_number
from app.tables.readers.arrow import to_table
from app.tables.readers.dialect import (
    SPACES,
    NumberColumns,
    Scan,
    encoding_error,
    find_notation,
    find_separator,
    head_lines,
    number_columns,
    split_lines,
    text_lines,
)
from app.tables.readers.header import find_header
from app.tables.readers.opened import File, Opened, Projection
from app.tables.readers.pieces import Span, keeps_ascii, pieces, spans
from app.tables.readers.splitter import Splitter
from app.tables.readers.titles import Line, TitlePadder
from app.tables.table import Provenance, Table

PIECE = 4 * MB
"""What one thread splits at a time. A wide file gets up to eight times this, for more rows."""


def open_delimited(
    file: File, found: Scan, expected: Collection[str], options: ReadOptions
) -> Opened:
    lines = head_lines(file, found.encoding)
    separator = find_separator(lines, expected)
    reader = split_lines(lines, separator)
    rows, ends = [], [0]
    for row in reader:
        rows.append(row)
        ends.append(reader.line_num)
    header, start, notes = find_header(rows, expected, options)
    if not options.encoding and not found.encoding.startswith("utf"):
        message = f"Read as {found.encoding}. If any text looks garbled, set `encoding`."
        notes.append(Note("guessed_encoding", message))
    body = lines[ends[start] :]
    numbers, width = number_columns(rows[start:]), len(header.names)
    firsts = [row[0] for row in rows[start:] if row]
    titles = TitlePadder(
        rows[start - 1] if start else (), width, 2 * sum(map(is_number, firsts)) > len(firsts)
    )
    notation = find_notation(rows[start:], separator, options.decimal)
    text = Delimited(file, found, separator, ends[start], width, notation, numbers, titles)
    estimate = file.size * len(body) // sum(map(len, lines))
    return Opened(header, estimate, text.parts if body else lambda _: [], notes)


@dataclass(frozen=True)
class Delimited:
    file: File
    scan: Scan
    separator: str
    skipped_lines: int
    width: int
    notation: Notation
    numbers: NumberColumns
    titles: TitlePadder

    def parts(self, projection: Projection) -> list[Part[Table]]:
        return [partial(self._read, projection, span) for span in self._spans()]

    @property
    def _needs_respelling(self) -> bool:
        return self.scan.spaced_quotes or self.separator == SPACES

    def _spans(self) -> Sequence[Span | None]:
        """None stands for the whole file."""
        size = self.file.part_bytes
        in_one = self._needs_respelling or self.width == 1 or not keeps_ascii(self.scan.encoding)
        if in_one or not size or self.file.size <= size:
            return [None]
        with self.file.open() as stream:
            return list(spans(stream, self.separator, self.skipped_lines, size))

    def _read(self, projection: Projection, span: Span | None) -> Iterator[Callable[[], Table]]:
        notation = self.notation.after(projection.training)
        first_row, checked = span.lines_before if span else 0, False
        batches = self._batches(projection, notation, span)
        kept_rows = (
            _up_to_the_last_value(batches)
            if self.width == 1
            else ((batch, _filled_rows(batch)) for batch in batches)
        )
        for batch, kept in kept_rows:
            if not checked and _has_line_break(batch):
                checked = True  # a stray quote swallows lines in just this way
                self._raise_first_fault(projection, span, strict=True)
            rows = batch if kept is None else batch.take(kept)
            provenance = Provenance(
                self.file.name, projection.part, first_row, kept, len(batch) - len(rows), self._line
            )
            yield partial(to_table, rows, projection, notation, provenance, typed=False)
            first_row += batch.num_rows
        if self.file.size > 4 * PIECE:
            pa.default_memory_pool().release_unused()  # NumPy has the next use for it

    def _batches(
        self, projection: Projection, notation: Notation, span: Span | None
    ) -> Iterator[pa.RecordBatch]:
        plain = notation.deciding("point") == "point"
        spelt = projection.text | projection.skip | projection.sent if plain else range(self.width)
        as_text = {projection.order[position] for position in spelt}
        fractional, whole = (columns - as_text for columns in self.numbers)
        splitter = Splitter(self.separator, self.width, fractional, whole)
        size = even_share(self.file.size, min(max(PIECE, 2_000 * self.width), 8 * PIECE))
        split = partial(self._split, splitter) if projection.pad_titles else splitter.split
        try:
            with self._respelt() if self._needs_respelling else self._body(span) as text:
                for batches in in_threads(split, pieces(text, self.separator, size)):
                    yield from batches
        except UnicodeError:
            raise encoding_error(self.file, self.scan.encoding) from None
        except (pa.ArrowInvalid, csv.Error) as error:
            self._raise_first_fault(projection, span, strict=False)
            self._raise_first_fault(projection, span, strict=True)
            raise self.file.unreadable(re.sub(r"Row #\d+: ", "", str(error))) from None
        except (OSError, EOFError) as error:
            raise self.file.unreadable(type(error).__name__) from None

    def _split(self, splitter: Splitter, piece: str) -> list[pa.RecordBatch]:
        try:
            return splitter.split(piece)
        except pa.ArrowInvalid:
            rows = split_lines(io.StringIO(piece, newline=""), self.separator, strict=True)
            text = io.StringIO(newline="")
            self._write(self.titles.pad(enumerate(rows)), text)
            return splitter.split(text.getvalue())

    def _body(self, span: Span | None) -> TextIO:
        """Bytes that do not fit may stand in a title. In a row, they fail when it is split."""
        stream, encoding = self.file.open(), self.scan.encoding
        if span:
            with stream:
                stream.seek(span.start)
                stream = io.BytesIO(stream.read(span.size))
        encoding = "utf-8-sig" if encoding == "utf-8" else encoding
        text = io.TextIOWrapper(stream, encoding, "surrogateescape", newline="")
        for _ in range(0 if span else self.skipped_lines):
            text.readline()
        return text

    def _respelt(self) -> TextIO:
        text = tempfile.TemporaryFile("w+", encoding="utf-8", newline="")  # noqa: SIM115
        self._write(self._rows(None, strict=True), text)
        text.seek(0)
        return text

    def _write(self, lines: Iterable[Line], text: TextIO) -> None:
        writer = csv.writer(text, delimiter=self.separator, quoting=csv.QUOTE_ALL)
        writer.writerows(row for _, row in lines)

    def _line(self, place: int) -> int:
        """Arrow passes over empty lines, and a row may take several."""
        lines = (line for line, row in self._rows(None, strict=False) if len(row) == self.width)
        return next(islice(lines, place, None), self.skipped_lines + place + 1)

    def _rows(self, span: Span | None, *, strict: bool) -> Iterator[Line]:
        """Each row with the number of its first line, which Arrow does not keep."""
        skipped = self.skipped_lines + (span.lines_before if span else 0)
        whole = islice(text_lines(self.file, self.scan.encoding), skipped, None)
        reader = split_lines(self._body(span) if span else whole, self.separator, strict=strict)
        line = skipped + 1
        try:
            for row in reader:
                if strict and any(map(self._is_between_ditto_marks, row)):
                    raise csv.Error
                yield line, row
                line = skipped + reader.line_num + 1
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

    def _raise_first_fault(
        self, projection: Projection, span: Span | None, *, strict: bool
    ) -> None:
        rows = self._rows(span, strict=strict)
        for line, row in self.titles.pad(rows) if projection.pad_titles else rows:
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
