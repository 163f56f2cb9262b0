"""The files that a `source` names, opened as one table."""

from collections.abc import Collection
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

import fsspec
from fsspec.implementations.local import LocalFileSystem

from app.core.sources import Part
from app.data.access import check_source, outside_error
from app.errors import BadInputError, listing, quote
from app.notes import Note
from app.options import ReadOptions
from app.tables.names import Header
from app.tables.readers.files import open_file
from app.tables.readers.opened import File, Opened, Wanted
from app.tables.table import Table

SUFFIXES = (".parquet", ".pq", ".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz")
GZIP_RATIO = 5


def open_source(
    data_dir: str | None, source: str, expected: Collection[str], options: ReadOptions
) -> Opened:
    files, notes = _list_files(check_source(data_dir, source), source)
    opened = [(f, table) for f in files if (table := _open_part(f, expected, options))]
    if not opened:
        detail = f"{quote(source)} names no Parquet or CSV file with rows in LOGITD_DATA_DIR."
        raise BadInputError("unknown_source", detail, [(["source"], "Nothing found.")])
    first, header = opened[0][0], opened[0][1].header
    orders = [_order(header, table.header, first, file) for file, table in opened]

    def parts(wanted: Wanted) -> list[Part[Table]]:
        return [
            part
            for index, ((_, table), order) in enumerate(zip(opened, orders, strict=True))
            for part in table.parts(wanted._replace(order=order, part=index))
        ]

    notes += dict.fromkeys(note for _, table in opened for note in table.notes)
    return Opened(
        header, sum(table.rows for _, table in opened), parts, notes, opened[0][1].decimal_comma
    )


def _list_files(data_dir: str, source: str) -> tuple[list[File], list[Note]]:
    system, root = fsspec.url_to_fs(data_dir)
    root, local = root.rstrip("/"), isinstance(system, LocalFileSystem)

    def confine(path: str) -> None:
        if local and not Path(path).resolve().is_relative_to(Path(root).resolve()):
            raise outside_error(source)

    target = f"{root}/{PurePosixPath(source)}".removesuffix("/.")
    confine(target)
    files, passed_over = {}, []
    named_alone = system.isfile(target)
    for match in [target] if system.exists(target) else system.glob(target):
        confine(match)
        for path, info in system.find(match, detail=True).items():
            confine(path)
            name = path.removeprefix(root).lstrip("/")
            own = PurePosixPath(
                path.removeprefix(match.rpartition("/")[0] if path == match else match)
            )
            if not named_alone and any(piece.startswith((".", "_")) for piece in own.parts):
                continue  # such as Spark's _SUCCESS
            if (named_alone or name.lower().endswith(SUFFIXES)) and system.isfile(path):
                size = (system.size(path) if info.get("islink") else info["size"]) or 0
                file = File(partial(_open, system, path), size, name, path=path if local else None)
                packed = name.endswith(".gz")
                files[name] = file._replace(size=size * GZIP_RATIO, path=None) if packed else file
            else:
                passed_over.append(name)
    notes = [
        Note("skipped_files", f"Not read, being neither Parquet nor CSV: {listing(passed_over)}.")
    ]
    return [files[name] for name in sorted(files)], notes * bool(passed_over)


def _open(system: Any, path: str) -> BinaryIO:
    stream: BinaryIO = system.open(path, "rb", compression="gzip" if path.endswith(".gz") else None)
    return stream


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
    except (OSError, EOFError) as error:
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
