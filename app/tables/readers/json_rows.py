"""JSON rows, as lists or as objects, to tables."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import orjson
import simdjson

from app.errors import BadInputError, TooLargeError, counted, quote
from app.tables.names import Header, loose, named, unnamed
from app.tables.table import Provenance, Table, from_columns, rows_per_table

MAX_FIELDS = 100
"""More than any call has options, so one of these is unknown and is named in the refusal."""

_BETWEEN_VALUES = re.compile(rb"\n(?:(?<=[}\]]\n)|(?<=[}\]][\r ]\n))(?=\s*+[{\[])")
"""Inside one JSON value a comma would stand here."""
_OBJECT_LINES = re.compile(rb"\s*+\{.*\}[ \r]?\n\s*+\{")


@dataclass(slots=True)
class JsonRows:
    """`features`, still in the parser's own form, where a number is not yet a Python object."""

    rows: Any
    brackets: int | None
    """At least as many arrays as it holds, itself included, where they were counted."""
    max_cells: int


def parse_json(body: bytes) -> simdjson.Object:
    return _as_object(_parse(body))


def parse_lines(body: bytes) -> Any:
    """The list of the values in a body that has one a line, or only one."""
    return _parse(b"[" + _BETWEEN_VALUES.sub(b",\n", body.removeprefix(BOM_UTF8)) + b"]")


def read_lines(body: bytes, max_cells: int) -> dict[str, Any]:
    """As `read_fields`, for JSON Lines."""
    return {"features": JsonRows(parse_lines(body), None, max_cells)}


def read_fields(body: bytes, max_cells: int) -> dict[str, Any]:
    """A body's fields as Python values, but for `features`. Bare rows are that field."""
    try:
        document = _parse(body)
    except BadInputError:
        if _OBJECT_LINES.match(body):
            return read_lines(body, max_cells)
        raise
    if isinstance(document, simdjson.Array):
        return {"features": JsonRows(document, _brackets(body), max_cells)}
    document = _as_object(document)
    fields: dict[str, Any] = {}
    arrays = 0
    for name in islice(document, MAX_FIELDS):
        if name in fields:
            raise BadInputError("conflicting_options", f"{quote(name)} is given twice.")
        value: Any = document[name]
        if name != "features":
            arrays += isinstance(value, simdjson.Array)
            value = plain(value)
        fields[name] = value
    if fields.get("features") is not None:
        fields["features"] = JsonRows(fields["features"], _brackets(body) - arrays, max_cells)
    return fields


def _parse(body: bytes) -> Any:
    try:
        return simdjson.Parser().parse(body)
    except (ValueError, RuntimeError):
        raise _syntax_error(body) from None


def _as_object(document: Any) -> simdjson.Object:
    if not isinstance(document, simdjson.Object):
        detail = 'The body must be a JSON object, such as {"features": [[1, 2]]}.'
        raise BadInputError("invalid_json", detail)
    return document


def read_rows(features: JsonRows) -> list[Table]:
    rows = features.rows
    if not isinstance(rows, simdjson.Array):
        raise _row_error("invalid_rows", None, "`features` must be a list of rows.")
    count = len(rows)
    if not count:
        raise _row_error("no_rows", None, "`features` has no rows; row 1 is missing.")
    first = rows[0]
    if isinstance(first, simdjson.Object):
        return _from_objects(rows, features.max_cells)
    if not isinstance(first, simdjson.Array):
        example = orjson.dumps([rows[:8]]).decode() if _is_flat(rows[:8]) else "[[1,2]]"
        detail = f"Row 1 is {quote(first)}, not a list. Send one row as {example[:100]}."
        raise _row_error("flat_row", 0, detail)
    width = len(first)
    if not width:
        raise _row_error("no_columns", 0, "Row 1 has no values.")
    if features.brackets == count + 1 and (tables := _from_numbers(rows, width)):
        return tables
    tables = list(_tables(unnamed(width), _lists(rows, width)))
    for table in tables:
        for position in table.faults or ():
            table.check(position)
    return tables


def _from_numbers(rows: simdjson.Array, width: int) -> list[Table] | None:
    """Rows of numbers alone go straight into an array. Any other rows give None."""
    try:
        cells = np.frombuffer(rows.as_buffer(of_type="d"))
        if set(map(len, rows)) != {width}:  # type: ignore[arg-type]
            return None
    except TypeError:
        return None
    cells, header, step = cells.reshape(-1, width), unnamed(width), rows_per_table(width)
    return [
        Table(
            header,
            cells[i : i + step],
            sent=partial(_as_sent, rows, i, i + step),
            provenance=Provenance(first_row=i),
        )
        for i in range(0, len(cells), step)
    ]


def _as_sent(rows: Any, start: int, stop: int, position: int) -> list[Any]:
    return [row[position] for row in islice(rows, start, stop)]


def _lists(rows: simdjson.Array, width: int) -> Iterator[Sequence[Any]]:
    for index, row in enumerate(rows):
        if not isinstance(row, simdjson.Array):
            raise _row_error("invalid_rows", index, f"Row {index + 1} is not a list, as row 1 is.")
        if len(row) != width:
            has = counted(len(row), "value")
            detail = f"Row {index + 1} has {has}; the rows before it have {width:,}."
            raise _row_error("ragged_rows", index, detail)
        yield row.as_list()


def _from_objects(rows: Any, max_cells: int) -> list[Table]:
    shapes: dict[tuple[str, ...], int] = {}
    for index, row in enumerate(rows):
        if not isinstance(row, simdjson.Object):
            detail = f"Row {index + 1} is not an object, as row 1 is."
            raise _row_error("invalid_rows", index, detail)
        shapes.setdefault(tuple(row), index)
    if not any(shapes):
        raise _row_error("no_columns", 0, "Row 1 has no values.")
    if len(shapes) == 1:
        return list(_tables(named(*shapes), (tuple(row.values()) for row in rows)))

    header, places = _union(shapes)
    width = len(header.names)
    if len(rows) * width > max_cells:
        detail = f"{len(rows):,} rows with {width:,} different keys need too much memory."
        raise TooLargeError("memory_limit", f"{detail} The limit is LOGITD_MAX_MEMORY_MB.")

    def record(row: simdjson.Object) -> list[Any]:
        cells: list[Any] = [None] * width
        for position, value in zip(places[tuple(row)], row.values(), strict=True):
            cells[position] = value
        return cells

    tables = list(_tables(header, map(record, rows)))
    absent: dict[int, int] = {}
    everywhere = set(range(width))
    for keys, index in shapes.items():
        absent.update(dict.fromkeys(everywhere.difference(places[keys]), index))
        everywhere.intersection_update(places[keys])
    return [replace(tables[0], absent=absent), *tables[1:]]


def _union(shapes: dict[tuple[str, ...], int]) -> tuple[Header, dict[tuple[str, ...], list[int]]]:
    """All rows' keys as columns. Alike keys are one column, unless some row has both."""
    names = {keys: named(keys).names for keys in shapes}
    distinct: set[str] = set()
    for own in names.values():
        seen: dict[str, str] = {}
        distinct.update(loose(name) for name in own if seen.setdefault(loose(name), name) != name)
    columns: dict[str, tuple[int, str]] = {}

    def place(name: str) -> int:
        key = name if loose(name) in distinct else loose(name)
        return columns.setdefault(key, (len(columns), name))[0]

    places = {keys: list(map(place, own)) for keys, own in names.items()}
    return named(tuple(name for _, name in columns.values())), places


def _tables(header: Header, records: Iterator[Sequence[Any]]) -> Iterator[Table]:
    start, step = 0, rows_per_table(len(header.names))
    while run := list(islice(records, step)):
        yield from_columns(header, list(zip(*run, strict=True)), start)
        start += len(run)


def _brackets(body: bytes) -> int:
    if len(body) < 8_192:
        return body.count(b"[")
    return int(np.count_nonzero(np.frombuffer(body, np.uint8) == ord("[")))


def plain(value: Any) -> Any:
    """A parsed value as Python's own."""
    if isinstance(value, simdjson.Array):
        return value.as_list()
    return value.as_dict() if isinstance(value, simdjson.Object) else value


def _is_flat(values: list[Any]) -> bool:
    return not any(isinstance(value, list | dict) for value in values)


def _row_error(code: str, index: int | None, detail: str) -> BadInputError:
    return BadInputError(
        code, detail, [(["features", *([] if index is None else [index])], detail)]
    )


def _syntax_error(body: bytes) -> BadInputError:
    """The fast parser does not say where it stopped; this one does."""
    try:
        orjson.loads(body)
    except orjson.JSONDecodeError as error:
        near = quote(error.doc[max(error.pos - 10, 0) : error.pos + 20])
        detail = (
            f"The body is not valid JSON: {error.msg}, at line {error.lineno}, column "
            f"{error.colno}, near {near}. Numbers must be finite, and a gap is null."
        )
        return BadInputError("invalid_json", detail)
    detail = (
        "The body nests deeper than 1,024 levels, or has a whole number beyond 64 bits. "
        "Write such a number with an exponent, or as text."
    )
    return BadInputError("invalid_json", detail)
