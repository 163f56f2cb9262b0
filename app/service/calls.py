"""What goes into a call and what comes out, whether it runs in the server or in a helper."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeVar

from app.core.sources import Part
from app.limits import MB
from app.options import parse
from app.registry.store import Registry
from app.service.schemas import WithRows, no_features_error
from app.settings import Settings
from app.tables.readers.json_rows import read_fields
from app.tables.readers.opened import File, Opened, Wanted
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

    def read(self) -> bytes:
        if isinstance(self.body, bytes):
            return self.body
        with _reopen(self.body) as stream:
            return stream.read()


@dataclass(slots=True)
class Usage:
    model: str
    version: int
    classes: Sequence[object]
    predicted: Sequence[int]
    oddities: Oddities | None


@dataclass(slots=True)
class Reply:
    chunks: Sequence[bytes]
    media_type: str = "application/json"
    headers: Mapping[str, str] | None = None
    usage: Usage | None = None


class Context(NamedTuple):
    settings: Settings
    registry: Registry
    inline: bool

    @property
    def max_cells(self) -> int:
        return INLINE_VALUES if self.inline else self.settings.max_memory // 16


class NeedsHelperError(Exception):
    """The call turned out too large to finish in the server's own process."""


def context_for(settings: Settings, *, inline: bool) -> Context:
    return Context(
        settings, _registry(settings.models_dir.absolute(), settings.model_cache_mb), inline
    )


@lru_cache(maxsize=1)
def _registry(folder: Path, cache_mb: int) -> Registry:
    return Registry(folder, cache_mb * MB)


def read_request(schema: type[R], call: Call, context: Context) -> R:
    fields = read_fields(call.read(), context.max_cells) if call.is_json else {}
    return parse(schema, fields, call.query)


def open_rows(call: Call, request: WithRows, context: Context, expected: Collection[str]) -> Opened:
    """The body's rows. `expected` are column names that help to find a file's header."""
    if not call.is_json:
        from app.tables.readers.files import open_file  # noqa: PLC0415 - only helpers load the readers

        assert isinstance(call.body, int)
        size = os.fstat(call.body).st_size
        limit, path = context.settings.max_body, _path(call.body)
        file = File(partial(_reopen, call.body), size, max_unpacked=limit, path=path)
        return open_file(file, expected, request)
    tables = sent_tables(request)

    def parts(_: Wanted) -> list[Part[Table]]:
        return [lambda: [partial(_same, table) for table in tables]]

    return Opened(tables[0].header, sum(table.rows for table in tables), parts)


def sent_tables(request: WithRows) -> list[Table]:
    if request.features is None:
        raise no_features_error()
    return request.features


def _same(table: Table) -> Table:
    return table


def _path(descriptor: int) -> str:
    return f"/dev/fd/{descriptor}"


def _reopen(descriptor: int) -> BinaryIO:
    stream = Path(_path(descriptor)).open("rb")  # noqa: SIM115 - the caller closes it
    stream.seek(0)
    return stream
