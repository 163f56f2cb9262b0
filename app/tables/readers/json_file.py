"""Files of JSON or JSON Lines. Each is parsed whole."""

import io
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import simdjson

from app.limits import MB
from app.options import ReadOptions
from app.tables.numbers import Notation
from app.tables.readers.dialect import encoding_error
from app.tables.readers.json_rows import JsonRows, parse_lines, read_rows
from app.tables.readers.opened import File, Opened, Projection
from app.tables.table import Table

_CELLS_PER_BYTE = 16
"""Rows with different keys make more cells than the file has values. This bounds how many."""


def open_json(file: File, encoding: str, options: ReadOptions) -> Opened:
    tables = _tables(file, encoding)
    header = tables[0].header
    if options.feature_names and not header.named:
        header = header.renamed(options.feature_names)
    read = partial(_read, file, encoding, Notation.from_option(options.decimal))
    rows = sum(table.rows for table in tables)
    return Opened(header, rows, lambda projection: [partial(read, projection)])


def _read(
    file: File, encoding: str, notation: Notation, projection: Projection
) -> Iterator[Callable[[], Table]]:
    for table in _tables(file, encoding):
        provenance = table.provenance._replace(file=file.name, part=projection.part)
        sent = table.sent if projection.sent else None
        placed = replace(table, notation=notation, provenance=provenance, sent=sent)
        yield partial(placed.arranged, projection.header, projection.order)


def _tables(file: File, encoding: str) -> list[Table]:
    try:
        with io.TextIOWrapper(file.open(), encoding) as text:
            body = text.read().removeprefix("\ufeff").encode()
    except UnicodeError:
        raise encoding_error(file, encoding) from None
    rows = parse_lines(body)
    if len(rows) == 1:
        rows = _rows_within(rows[0]) or rows
    return read_rows(JsonRows(rows, None, _CELLS_PER_BYTE * max(len(body), MB)))


def _rows_within(document: object) -> object:
    """The list of rows that a lone value is, or that it wraps as {"data": [...]} does."""
    if isinstance(document, simdjson.Object):
        values = (document[name] for name in document)
        lists = [value for value in values if _is_list_of_rows(value)]
        return lists[0] if len(lists) == 1 else None
    return document if _is_list_of_rows(document) else None


def _is_list_of_rows(value: object) -> bool:
    return (
        isinstance(value, simdjson.Array)
        and len(value) > 0
        and isinstance(value[0], simdjson.Array | simdjson.Object)
    )
