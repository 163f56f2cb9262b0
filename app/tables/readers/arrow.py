"""Arrow batches, from delimited text or Parquet, to tables."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.core.blocks import Floats
from app.limits import MB
from app.tables.cells import MARKERS, Cell
from app.tables.numbers import Notation, has_leading_zeros
from app.tables.readers.opened import Projection
from app.tables.table import Provenance, Table

_MARKERS = pa.array([spell(marker) for marker in MARKERS for spell in (str, str.lower, str.upper)])
_FLOAT = pa.float64()
_PROBED_CELLS = 32
"""Enough to show what most columns hold, at no cost worth counting."""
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
        not typed,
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
    return np.asarray(column.cast(_FLOAT, safe=False).to_numpy(zero_copy_only=False))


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
    if not pa.types.is_dictionary(column.type):
        plain = _is_exact_number(column.type) or _is_text(column.type)
        column = (column if plain else column.cast(pa.string())).dictionary_encode()
    values = [*column.dictionary.to_pylist(), None]
    values = [None if value != value else value for value in values]
    return values, column.indices.cast(pa.int32()).fill_null(len(values) - 1).to_numpy()


def _as_sent(column: pa.Array) -> list[Any]:
    if pa.types.is_temporal(column.type) or pa.types.is_decimal(column.type):
        column = column.cast(pa.string())
    return list(column.to_pylist())
