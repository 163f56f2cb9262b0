"""What goes into a call and what comes out, whether it runs in the server or in a helper."""

import io
import math
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeVar

from app.core.sources import Part
from app.disk import own_path, reopen
from app.limits import MB
from app.options import parse
from app.registry.store import Registry
from app.service.schemas import WithRows, no_features_error
from app.settings import Settings
from app.tables.readers.json_rows import read_fields, read_lines
from app.tables.readers.opened import File, Opened, Projection
from app.tables.schema.oddities import Oddities
from app.tables.table import Table

R = TypeVar("R", bound=WithRows)

INLINE_BYTES = MB
INLINE_VALUES = 200_000
"""Past either, a call would hold up the server's other requests, and goes to a helper."""


@dataclass(slots=True)
class Call:
    is_json: bool
    query: Sequence[tuple[str, str]]
    body: bytes | int
    """The bytes, or the descriptor of a file that holds them."""
    extras: Mapping[str, str]
    """What the route adds, such as the model in its path."""
    is_lines: bool = False
    """Whether the JSON is a row to a line, even if there is only one."""

    def read(self) -> bytes:
        if isinstance(self.body, bytes):
            return self.body
        with self.open() as stream:
            return stream.read(self.size)

    def open(self) -> BinaryIO:
        """Each stream has a position of its own."""
        return io.BytesIO(self.body) if isinstance(self.body, bytes) else reopen(self.body)

    @property
    def size(self) -> int:
        return len(self.body) if isinstance(self.body, bytes) else os.fstat(self.body).st_size


@dataclass(slots=True)
class Usage:
    model: str
    version: int
    classes: Sequence[object]
    predicted: Sequence[int]
    oddities: Oddities | None


class Extent(NamedTuple):
    """Bytes of a reply that wait in a file."""

    start: int
    size: int


Chunk = bytes | Extent


def size_of(chunks: Sequence[Chunk]) -> int:
    return sum(chunk.size if isinstance(chunk, Extent) else len(chunk) for chunk in chunks)


@dataclass(slots=True)
class Reply:
    chunks: Sequence[Chunk]
    media_type: str = "application/json"
    headers: Mapping[str, str] | None = None
    usage: Usage | None = None


class Context(NamedTuple):
    settings: Settings
    registry: Registry
    inline: bool
    room: float
    """The most values that a reply made here may have."""
    spill: Callable[[bytes], Chunk] = bytes
    """Takes a finished piece of the reply out of memory, if the reply is large."""

    @property
    def max_cells(self) -> int:
        return INLINE_VALUES if self.inline else self.settings.max_memory // 16


Task = Callable[[Context, Call], Reply | None]
"""Gives None if the reply would pass the context's room. A helper gets it by pickle."""


def context_for(settings: Settings, *, inline: bool) -> Context:
    registry = _registry(settings.models_dir.absolute(), settings.model_cache_mb)
    return Context(settings, registry, inline, INLINE_VALUES if inline else math.inf)


@lru_cache(maxsize=1)
def _registry(folder: Path, cache_mb: int) -> Registry:
    return Registry(folder, cache_mb * MB)


def read_request(schema: type[R], call: Call, context: Context) -> R:
    read = read_lines if call.is_lines else read_fields
    fields = read(call.read(), context.max_cells) if call.is_json else {}
    return parse(schema, fields, call.query)


def open_rows(call: Call, request: WithRows, context: Context, expected: Collection[str]) -> Opened:
    """The body's rows. `expected` are column names that help to find a file's header."""
    if not call.is_json:
        from app.tables.readers.files import open_file  # noqa: PLC0415 - only helpers load the readers

        path = None if isinstance(call.body, bytes) else own_path(call.body)
        file = File(call.open, call.size, max_unpacked=context.settings.max_body, path=path)
        return open_file(file, expected, request)
    tables = sent_tables(request)

    def parts(_: Projection) -> list[Part[Table]]:
        return [lambda: [partial(_same, table) for table in tables]]

    return Opened(tables[0].header, sum(table.rows for table in tables), parts)


def sent_tables(request: WithRows) -> list[Table]:
    if request.features is None:
        raise no_features_error()
    return request.features


def _same(table: Table) -> Table:
    return table
