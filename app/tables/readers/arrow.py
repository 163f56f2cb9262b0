"""Arrow batches, from delimited text or Parquet, to tables."""

import math
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.core.arrays import Floats
from app.limits import MB
from app.tables.cells import MARKERS, Cell
from app.tables.numbers import Notation, has_leading_zeros
from app.tables.readers.opened import Projection
from app.tables.table import Provenance, Table

_MARKERS = pa.array([spell(marker) for marker in MARKERS for spell in (str, str.lower, str.upper)])
_FLOAT = pa.float64()
_PROBED_CELLS = 32
"""Enough to show what most columns hold, at no cost worth counting."""
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_UUID_BYTES = pa.binary(16)
_KEPT_BYTES = 256 * MB


def to_table(
    batch: pa.RecordBatch,
    projection: Projection,
    notation: Notation,
    provenance: Provenance,
    *,
    typed: bool,
) -> Table:
    """Where the format is not `typed`, any column of text may turn out to hold numbers."""
    sent = batch.select(list(projection.order)).columns
    columns, spelt = sent.copy(), projection.text | projection.skip
    words, faults, booleans = {}, {}, []
    for position, column in enumerate(sent):
        if column.type == _FLOAT and position not in spelt:
            continue
        if pa.types.is_dictionary(column.type) and not _is_text(column.type.value_type):
            column = column.dictionary_decode()  # noqa: PLW2901
        if pa.types.is_duration(column.type) and projection.seconds:
            column = _seconds(column)  # noqa: PLW2901
        cells = np.full(len(column), np.nan) if position in projection.skip else None
        if position not in spelt:
            cells = _numbers(column, None if typed else notation)
        if cells is None:
            booleans += [position] * pa.types.is_boolean(column.type)
            try:
                words[position], cells = _words(column)
            except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
                words[position], cells = [None], np.zeros(len(column))
                faults[position] = (0, f"values of type {str(column.type)[:60]}")
        columns[position] = pa.array(cells.astype(np.float64, copy=False))
    cells = as_matrix(pa.RecordBatch.from_arrays(columns, [""] * len(columns)))
    as_sent = (lambda position: _as_sent(sent[position])) if projection.sent else None
    return Table(
        projection.header,
        cells,
        words,
        booleans,
        typed,
        True,
        notation,
        faults,
        sent=as_sent,
        provenance=provenance,
    )


def release_memory(used: int) -> None:
    """Arrow keeps what is freed, which after a large table is more than the next one needs."""
    if used > _KEPT_BYTES:
        pa.default_memory_pool().release_unused()


def as_matrix(floats: pa.RecordBatch) -> Floats:
    """In one call, which a wide table needs: each call lets other threads take a turn."""
    return np.asarray(floats.to_tensor(null_to_nan=True, row_major=False).to_numpy())


def start_with_fractions(numbers: Floats) -> bool:
    """Whether these columns all show at once that they hold measurements, not codes."""
    return bool((numbers[:_PROBED_CELLS] % 1 > 0).any(axis=0).all())


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _is_exact_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_float64(kind) or pa.types.is_null(kind))


def _numbers(column: pa.Array, notation: Notation | None) -> Floats | None:
    """None unless every cell is a plain number or a gap. Arrow reads no dressed ones."""
    kind = column.type
    if _is_exact_number(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return _floats(column)
    if notation is None:
        return None
    for prepare in (_as_it_is, _tidied) if notation.deciding("point") == "point" else (_tidied,):
        try:
            # A cast that fails is slow, so the first cells go ahead of the rest.
            _floats(prepare(column[:_PROBED_CELLS], notation))
            text = prepare(column, notation)
            numbers = _floats(text)
        except pa.ArrowInvalid:
            continue
        only_markers = text.null_count == len(text) > column.null_count  # NA may be a level
        return None if only_markers or _has_codes(text, numbers) else numbers
    return None


def _floats(column: pa.Array) -> Floats:
    if pa.types.is_decimal(column.type):  # the direct cast can miss the nearest float
        column = column.cast(pa.string())
    return np.asarray(column.cast(_FLOAT, safe=False).to_numpy(zero_copy_only=False))


def _seconds(durations: pa.Array) -> pa.Array:
    return pa.array(_floats(durations.cast(pa.int64())) / _PER_SECOND[durations.type.unit])


def _as_it_is(column: pa.Array, _: Notation) -> pa.Array:
    return column


def _tidied(column: pa.Array, notation: Notation) -> pa.Array:
    text = pc.ascii_trim_whitespace(column)
    text = pc.if_else(pc.is_in(text, _MARKERS), pa.scalar(None, pa.string()), text)
    if notation.deciding("point") == "point":
        return text
    text = pc.replace_substring(text, ".", "point")  # which fails the cast
    return pc.replace_substring(text, ",", ".") if notation.deciding("comma") == "comma" else text


def _has_codes(text: pa.Array, numbers: Floats) -> bool:
    """Whether the cast has read more than it should: leading zeros, or the word inf."""
    if np.isinf(numbers).any():
        return True
    if start_with_fractions(numbers):
        return False
    suspects = text.filter(pc.starts_with(text, "0")).unique()
    return has_leading_zeros("\n".join(suspects.to_pylist()).encode())


def _words(column: pa.Array) -> tuple[list[Cell], Floats]:
    kind = column.type
    if not pa.types.is_dictionary(kind):
        plain = _is_exact_number(kind) or _is_text(kind)
        column = (column if plain else _as_text(column)).dictionary_encode()
    values = column.dictionary.to_pylist()
    if pa.types.is_decimal(kind):
        values = list(map(_without_trailing_zeros, values))
    elif pa.types.is_floating(kind):  # through text, a float32's 0.1 stays 0.1
        values = [None if math.isnan(value) else value for value in map(float, values)]
    return [*values, None], column.indices.cast(pa.int32()).fill_null(len(values)).to_numpy()


def _without_trailing_zeros(decimal: str) -> str:
    text = format(Decimal(decimal), "f")
    return text.rstrip("0").removesuffix(".") if "." in text else text


def _is_uuid(kind: pa.DataType) -> bool:
    return bool(getattr(kind, "storage_type", kind) == _UUID_BYTES)


def _as_text(column: pa.Array) -> pa.Array:
    if not _is_uuid(column.type):
        return column.cast(pa.string())
    values = column.cast(_UUID_BYTES).to_pylist()
    return pa.array([value and str(UUID(bytes=value)) for value in values], pa.string())


def _as_sent(column: pa.Array) -> list[Any]:
    kind = column.type
    if pa.types.is_temporal(kind) or pa.types.is_decimal(kind) or _is_uuid(kind):
        column = _as_text(column)
    elif pa.types.is_float32(kind):
        column = _as_text(column).cast(_FLOAT)
    return list(column.to_pylist())
