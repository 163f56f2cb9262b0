"""What pandas, Dask and Arrow record about a Parquet file's columns."""

import base64
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import orjson
import pyarrow as pa

from app.tables.names import Header, named

_NAMELESS_INDEX = ("__index_level_", "__null_dask_index__")
_MALFORMED = (LookupError, TypeError, ValueError, OSError, pa.ArrowException)
"""The rows can be read without the metadata."""


class RangeIndex(NamedTuple):
    """A named index of evenly spaced whole numbers, which pandas stores in the metadata alone."""

    name: str
    start: int
    step: int


def describe_columns(
    schema: pa.Schema, metadata: Mapping[bytes, bytes]
) -> tuple[Header, list[RangeIndex]]:
    """The header has the stored columns, then those of the ranges."""
    ranges = [index for index in _ranges(metadata) if index.name not in schema.names]
    names = [*schema.names, *(index.name for index in ranges)]
    nameless = frozenset(j for j, name in enumerate(names) if name.startswith(_NAMELESS_INDEX))
    header = named(tuple("" if j in nameless else name for j, name in enumerate(names)))
    coded = _coded_numbers(metadata)
    codes = frozenset(j for j, name in enumerate(names) if name in coded)
    return replace(header, row_labels=nameless, codes=codes), ranges


def _ranges(metadata: Mapping[bytes, bytes]) -> list[RangeIndex]:
    with suppress(*_MALFORMED):
        return [
            RangeIndex(str(index["name"]), int(index["start"]), int(index["step"]))
            for index in orjson.loads(metadata[b"pandas"])["index_columns"]
            if isinstance(index, dict) and index["name"] is not None
        ]
    return []


def _coded_numbers(metadata: Mapping[bytes, bytes]) -> set[str]:
    """Dictionaries of numbers are read back as plain numbers; the stored schema remembers."""
    with suppress(*_MALFORMED):
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(metadata[b"ARROW:schema"])))
        values = ((f.name, f.type.value_type) for f in schema if pa.types.is_dictionary(f.type))
        return {name for name, t in values if pa.types.is_integer(t) or pa.types.is_floating(t)}
    return set()
