"""Tensors to a table, and answers to tensors."""

import math
from typing import Any

import numpy as np
import simdjson

from app.api.v2.schemas import Datatype, Tensor
from app.errors import BadInputError, quote
from app.model.fitted import Model
from app.tables.names import named, unnamed
from app.tables.table import Table, from_columns

_DTYPES = {"BOOL": "?", "FP16": "<f2", "FP32": "<f4", "FP64": "<f8"} | {
    f"{sign}INT{bits}": f"<{code}{bits // 8}"
    for sign, code in (("", "i"), ("U", "u"))
    for bits in (8, 16, 32, 64)
}
_LENGTH_BYTES = 4


def to_table(inputs: list[Tensor], binary: memoryview, model: Model) -> Table:
    columns, offset = [], 0
    for tensor in inputs:
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        values = (
            _from_json(tensor)
            if size is None
            else _from_bytes(tensor, binary[offset : offset + size])
        )
        offset += size or 0
        if len(values) != math.prod(tensor.shape) or not len(values):
            raise _error(tensor, f"has {len(values):,} values and the shape {tensor.shape}")
        columns.append(values)
    if offset != len(binary):
        raise _error(
            inputs[-1], f"ends at byte {offset:,} of the {len(binary):,} that follow the JSON"
        )
    if len(inputs) == 1 and not _is_column(inputs[0], model):
        return _from_matrix(inputs[0], columns[0], model)
    for tensor, values in zip(inputs, columns, strict=True):
        if tensor.shape[1:] not in ([], [1]) or len(values) != len(columns[0]):
            raise _error(
                tensor, f"has the shape {tensor.shape}; each column needs [{len(columns[0])}]"
            )
    return from_columns(named(tuple(tensor.name for tensor in inputs)), columns)


def label_type(model: Model) -> Datatype:
    first = model.classes.values[0]
    return "BOOL" if isinstance(first, bool) else "INT64" if isinstance(first, int) else "BYTES"


def to_bytes(values: Any, datatype: Datatype) -> bytes:
    if datatype != "BYTES":
        return bytes(values.astype(_DTYPES[datatype], copy=False).tobytes())
    texts = (value.encode() for value in values)
    return b"".join(len(text).to_bytes(_LENGTH_BYTES, "little") + text for text in texts)


def _is_column(tensor: Tensor, model: Model) -> bool:
    """Clients name a lone matrix as they please, so it is one unless it is one named feature."""
    used = model.schema.used
    return (
        len(used) == 1
        and tensor.shape[1:] in ([], [1])
        and named((tensor.name,)).find(used[0].name) == 0
    )


def _from_matrix(tensor: Tensor, values: Any, model: Model) -> Table:
    one_column = len(tensor.shape) < 2 and len(model.schema.features) == 1
    width = 1 if one_column or not tensor.shape else tensor.shape[-1]
    if isinstance(values, np.ndarray):
        return Table(unnamed(width), values.astype(np.float64, copy=False).reshape(-1, width))
    return from_columns(unnamed(width), [values[start::width] for start in range(width)])


def _from_json(tensor: Tensor) -> Any:
    data: Any = tensor.data
    if not isinstance(data, simdjson.Array):
        raise _error(tensor, "has neither a `data` list nor `binary_data_size`")
    nested = len(data) > 0 and isinstance(data[0], simdjson.Array)
    width = tensor.shape[-1] if tensor.shape else 1
    if nested and not all(isinstance(row, simdjson.Array) and len(row) == width for row in data):
        raise _error(tensor, f"has rows that do not fit the shape {tensor.shape}")
    if tensor.datatype.startswith("FP"):
        try:
            return np.frombuffer(data.as_buffer(of_type="d"))
        except TypeError:
            pass  # such as a null
    values = data.as_list()
    return [value for row in values for value in row] if nested else values  # type: ignore[union-attr]


def _from_bytes(tensor: Tensor, data: memoryview) -> Any:
    if tensor.datatype == "BYTES":
        return _texts(tensor, data)
    if len(data) % np.dtype(_DTYPES[tensor.datatype]).itemsize:
        raise _error(
            tensor, f"has {len(data):,} bytes, which is no whole number of {tensor.datatype}"
        )
    values = np.frombuffer(data, _DTYPES[tensor.datatype])
    # The copy is aligned, as bytes after a JSON header need not be.
    return values.tolist() if tensor.datatype == "BOOL" else values.copy()


def _texts(tensor: Tensor, data: memoryview) -> list[str]:
    texts, end = [], 0
    while end < len(data):
        start = end + _LENGTH_BYTES
        end = start + int.from_bytes(data[end:start], "little")
        if end > len(data):
            raise _error(tensor, "has a text that runs past its bytes")
        try:
            texts.append(str(data[start:end], "utf-8"))
        except UnicodeError:
            raise _error(tensor, "has a text that is not UTF-8") from None
    return texts


def _error(tensor: Tensor, problem: str) -> BadInputError:
    return BadInputError("invalid_tensor", f"Input {quote(tensor.name)} {problem}.")
