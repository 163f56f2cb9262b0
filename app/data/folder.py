"""The files that a `source` names, opened as one table."""

import zlib
from collections.abc import Collection

from app.core.sources import Part
from app.data.access import check_source
from app.data.listing import list_files
from app.errors import BadInputError, listing, quote
from app.limits import MB
from app.notes import Note
from app.options import ReadOptions
from app.tables.names import Header
from app.tables.readers.files import open_file
from app.tables.readers.opened import File, Opened, Projection
from app.tables.table import Table

PART_BYTES = 64 * MB
"""About a second's parsing, beside which the cost of a task is small."""


def open_source(
    data_dir: str | None,
    source: str,
    expected: Collection[str],
    options: ReadOptions,
    *,
    spread: bool,
) -> Opened:
    """`spread` says that a cluster will read it, whose workers share a large file in parts."""
    files, skipped = list_files(
        check_source(data_dir, source), source, PART_BYTES if spread else None
    )
    plain_json = [file for file in files if file.name.lower().endswith((".json", ".json.gz"))]
    others = [file for file in files if not file.name.lower().endswith((".json", ".json.gz"))]
    opened = [(f, table) for f in others or files if (table := _open_part(f, expected, options))]
    for file in plain_json if others else ():
        if table := _open_if_alike(file, opened, expected, options):
            opened.append((file, table))
        else:
            skipped.append(file.name)
    if not opened:
        detail = f"{quote(source)} names no Parquet, CSV or JSON file with rows in LOGITD_DATA_DIR."
        raise BadInputError("unknown_source", detail, [(["source"], "Nothing found.")])
    first, header = opened[0][0], opened[0][1].header
    orders = [_order(header, table.header, first, file) for file, table in opened]

    def parts(projection: Projection) -> list[Part[Table]]:
        return [
            part
            for index, ((_, table), order) in enumerate(zip(opened, orders, strict=True))
            for part in table.parts(projection._replace(order=order, part=index))
        ]

    notes = [Note("skipped_files", f"Not read, being no part of the table: {listing(skipped)}.")]
    notes *= bool(skipped)
    notes += dict.fromkeys(note for _, table in opened for note in table.notes)
    return Opened(header, sum(table.rows for _, table in opened), parts, notes)


def _open_if_alike(
    file: File, opened: list[tuple[File, Opened]], expected: Collection[str], options: ReadOptions
) -> Opened | None:
    """Beside other files, a .json is often their schema or manifest, and shares few columns."""
    try:
        table = _open_part(file, expected, options)
    except BadInputError:
        return None
    if table and opened:
        names = opened[0][1].header.names
        shared = sum(table.header.find(name) is not None for name in names)
        return table if 2 * shared > len(names) else None
    return table


def _open_part(file: File, expected: Collection[str], options: ReadOptions) -> Opened | None:
    """None for a file with no rows."""
    try:
        opened = open_file(file, expected, options) if file.size else None
    except BadInputError as error:
        if error.code == "no_rows":
            return None
        named = (
            error.detail
            if quote(file.name) in error.detail
            else f"In {quote(file.name)}: {error.detail}"
        )
        raise BadInputError(error.code, named, error.entries) from None
    except (OSError, EOFError, zlib.error) as error:
        raise file.unreadable(type(error).__name__) from None
    return opened if opened and opened.rows else None


def _order(header: Header, own: Header, first: File, file: File) -> list[int]:
    found = [own.find(name) for name in header.names]
    order = [position for position in found if position is not None]
    if len(set(order)) == len(header.names) == len(own.names):
        return order
    lacks = [name for name, position in zip(header.names, found, strict=True) if position is None]
    adds = [name for position, name in enumerate(own.names) if position not in found]
    detail = (
        f"{quote(file.name)} has other columns than {quote(first.name)}: "
        f"it lacks {listing(lacks) or 'none'} and adds {listing(adds) or 'none'}."
    )
    raise BadInputError("mismatched_parts", detail)
