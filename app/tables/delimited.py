"""CSV and its relatives. Arrow splits the cells; the first rows tell the dialect."""

import codecs
import csv
import io
import re
import tempfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import BinaryIO, NamedTuple, cast

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from app.core.blocks import Ints
from app.errors import BadInputError, counted, quote
from app.limits import MB
from app.options import ReadOptions
from app.tables.arrow import to_table
from app.tables.cells import Mark, evident_mark, is_number
from app.tables.header import find_header, usual_width
from app.tables.opened import File, Opened, Wanted
from app.tables.table import Table

SEPARATORS = "\t;|,"  # where two fit equally well, the comma is the likelier to be inside cells
LONGEST_LINE = 16 * MB
HEAD_LINES = 200
SCANNED_MB = 1_024

_SPACED_QUOTE = re.compile(rb'"(?<=[,;|\t] ")')

csv.field_size_limit(LONGEST_LINE)


def open_delimited(file: File, expected: Collection[str], options: ReadOptions) -> Opened:
    scan = _scan(file)
    encoding = _encoding(scan.foreign, options.encoding)
    lines = _head(file, encoding)
    separator = max(SEPARATORS, key=lambda candidate: _fit(lines, candidate))
    if _fit(lines, separator) == 0:
        separator = ","
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], [0]
    for row in reader:
        rows.append(row)
        ends.append(reader.line_num)
    header, start, notes = find_header(rows, expected, options)
    body = lines[ends[start] :]
    text = Delimited(
        file=file,
        encoding=encoding,
        scan=scan._replace(foreign=b""),
        separator=separator,
        skipped_lines=ends[start],
        width=len(header.names),
        mark=options.decimal or _mark(rows[start:], separator),
        longest_line=max(map(len, lines)),
    )
    estimate = file.size * len(body) // sum(map(len, lines))
    return Opened(header, estimate, lambda wanted: [partial(text.read, wanted)] * bool(body), notes)


class Scan(NamedTuple):
    """What a quick look through the bytes shows."""

    foreign: bytes
    """The first stretch that is not ASCII, which is all that can tell the encoding."""
    quotes: bool
    spaced_quotes: bool
    """As in `1, "a, b"`, which Arrow would take literally."""


def _scan(file: File) -> Scan:
    foreign, quotes, spaced = b"", False, False
    with file.open() as stream:
        for _ in range(SCANNED_MB):
            if not (piece := stream.read(MB) + stream.readline(MB)):
                return Scan(foreign, quotes, spaced)
            foreign = foreign or (b"" if piece.isascii() else piece)
            if b'"' in piece:
                quotes, spaced = True, spaced or bool(_SPACED_QUOTE.search(piece))
    return Scan(foreign, True, spaced)


def _encoding(sample: bytes, given: str | None) -> str:
    if given:
        try:
            io.TextIOWrapper(io.BytesIO(), given)
        except (LookupError, ValueError):
            raise BadInputError(
                "invalid_option", f"No `encoding` is named {quote(given)}."
            ) from None
        return given
    match = charset_normalizer.from_bytes(sample).best()
    if match is None:
        detail = "The file is not CSV text, Parquet or xlsx. If it is text, set `encoding`."
        raise BadInputError("unreadable_file", detail)
    return match.encoding


def _lines(file: File, encoding: str) -> Iterator[str]:
    with io.TextIOWrapper(file.open(), encoding, "replace", newline="") as text:
        for line in iter(lambda: text.readline(LONGEST_LINE), ""):
            if len(line) == LONGEST_LINE:
                detail = f"A line is longer than the limit of {LONGEST_LINE // MB} MB."
                raise BadInputError("unreadable_file", detail)
            yield line.removeprefix("\ufeff")


def _head(file: File, encoding: str) -> list[str]:
    lines, size = [], 0
    for line in islice(_lines(file, encoding), HEAD_LINES):
        lines.append(line)
        size += len(line)
        if size > MB // 32 and len(lines) > 20:
            break
    return lines


def _fit(lines: list[str], separator: str) -> float:
    """The share of lines that this separator splits into the usual number of cells."""
    try:
        rows = [row for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if row]
    except csv.Error as error:
        raise BadInputError("unreadable_file", f"The first lines are not CSV: {error}.") from None
    width = usual_width(rows) if rows else 1
    return sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0.0


def _mark(rows: list[list[str]], separator: str) -> Mark:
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


@dataclass(frozen=True)
class Delimited:
    file: File
    encoding: str
    scan: Scan
    separator: str
    skipped_lines: int
    width: int
    mark: Mark
    longest_line: int

    def read(self, wanted: Wanted) -> Iterator[Callable[[], Table]]:
        first_row, checked = 0, not self.scan.quotes
        for batch in self._batches():
            if not checked and any(map(_has_line_break, batch.columns)):
                checked = True  # a quote that is never closed swallows lines in just this way
                self._raise_first_fault(strict=True)
            yield partial(self._table, batch, wanted, first_row)
            first_row += batch.num_rows

    def _table(self, batch: pa.RecordBatch, wanted: Wanted, first_row: int) -> Table:
        kept = _filled_rows(batch)
        table = to_table(
            batch if kept is None else batch.take(kept),
            wanted,
            self.mark,
            file=self.file.name,
            first_row=first_row,
        )
        table.kept_rows, table.empty_rows = kept, batch.num_rows - table.rows
        return table

    def _batches(self) -> Iterator[pa.RecordBatch]:
        names = [str(position) for position in range(self.width)]
        block = min(
            max(self.file.size // 4, MB // 2), max(4 * MB, 500 * self.longest_line), 32 * MB
        )
        utf8 = codecs.lookup(self.encoding).name in ("utf-8", "ascii")
        spaced = self.scan.spaced_quotes
        try:
            with self._respelt() if spaced else self.file.open() as stream:
                yield from arrow_csv.open_csv(
                    stream,
                    arrow_csv.ReadOptions(
                        column_names=names,
                        skip_rows=0 if spaced else self.skipped_lines,
                        encoding="utf8" if utf8 or spaced else self.encoding,
                        block_size=max(block, 4 * self.longest_line),
                        use_threads=False,
                    ),
                    arrow_csv.ParseOptions(
                        delimiter=self.separator,
                        newlines_in_values=self.scan.quotes,
                        invalid_row_handler=self._judge,
                    ),
                    arrow_csv.ConvertOptions(
                        column_types=dict.fromkeys(names, pa.string()),
                        null_values=[""],
                        strings_can_be_null=True,
                    ),
                )
        except (pa.ArrowInvalid, UnicodeError) as error:
            self._raise_first_fault(strict=False)
            self._raise_first_fault(strict=True)
            why = f"{str(error)[:120]}. Try setting `encoding`."
            raise self.file.unreadable(why, f"{self.encoding} text") from None
        except (OSError, EOFError) as error:
            raise self.file.unreadable(type(error).__name__) from None

    def _judge(self, row: arrow_csv.InvalidRow) -> str:
        return "error" if row.text.strip(f' \t"\x1a{self.separator}') else "skip"

    def _respelt(self) -> BinaryIO:
        text = tempfile.TemporaryFile("w+", encoding="utf-8", newline="")  # noqa: SIM115
        csv.writer(text, delimiter=self.separator).writerows(row for _, row in self._rows(True))
        text.seek(0)
        return cast("BinaryIO", text.detach())

    def _rows(self, strict: bool) -> Iterator[tuple[int, list[str]]]:
        """Each row with the number of its first line, which Arrow does not keep."""
        lines = islice(_lines(self.file, self.encoding), self.skipped_lines, None)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)
        line = self.skipped_lines + 1
        try:
            for row in reader:
                yield line, row
                line = self.skipped_lines + reader.line_num + 1
        except csv.Error:
            detail = f"{self.file.title} has an unmatched quote in the row at line {line}."
            raise BadInputError("unreadable_file", detail, [(["file", line], detail)]) from None

    def _raise_first_fault(self, strict: bool) -> None:
        for line, row in self._rows(strict):
            if len(row) != self.width and any(cell.strip() for cell in row):
                detail = (
                    f"{self.file.title} has {counted(len(row), 'cell')} in line {line}, where "
                    f"{self.width:,} belong. The line starts {quote(self.separator.join(row[:9]))}."
                )
                raise BadInputError("ragged_rows", detail, [(["file", line], detail)]) from None


def _has_line_break(column: pa.Array) -> bool:
    text = np.frombuffer(column.buffers()[2] or b"", np.uint8)
    return bool(text.size and text.min() <= ord("\r") and np.isin(text, (10, 13)).any())


def _filled_rows(batch: pa.RecordBatch) -> Ints | None:
    """The rows that are more than bare separators; None if that is all of them."""
    empty = np.ones(batch.num_rows, bool)
    for column in batch.columns:
        blank = pc.utf8_is_space(column).fill_null(True)
        empty &= blank.to_numpy(zero_copy_only=False)
        if not empty.any():
            return None
    return np.flatnonzero(~empty)
