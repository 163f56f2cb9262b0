"""The files that a `source` names."""

import errno
from collections.abc import Iterator
from functools import partial
from glob import has_magic
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from app.data.access import outside_error
from app.data.storage import connect, is_local, open_stream, reaching
from app.tables.readers.opened import File

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson")
SUFFIXES = (".parquet", ".pq", *TEXT_SUFFIXES, *(f"{suffix}.gz" for suffix in TEXT_SUFFIXES))
GZIP_RATIO = 5
"""A guess at how much a text file grows when it is unpacked."""

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def list_files(data_dir: str, source: str, part_bytes: int | None) -> tuple[list[File], list[str]]:
    """The tables in order of name, and the names of the files that are none."""
    files, others = {}, []
    spelt = len(list(takewhile(lambda piece: not has_magic(piece), PurePosixPath(source).parts)))
    with reaching("LOGITD_DATA_DIR"):
        system, root = connect(data_dir)
        for path, size, named_alone in _walk(system, root, source):
            name = path.removeprefix(root).lstrip("/")
            if size is None or not (named_alone or name.lower().endswith(SUFFIXES)):
                others.append(name)
                continue
            packed = name.endswith(".gz")
            files[name] = File(
                partial(open_stream, system, path, name),
                size * GZIP_RATIO if packed else size,
                name,
                path=path if is_local(system) and not packed else None,
                constants=_partitions(PurePosixPath(name).parts[spelt:-1]),
                part_bytes=None if packed else part_bytes,
            )
    return [files[name] for name in sorted(files)], others


def _walk(system: Any, root: str, source: str) -> Iterator[tuple[str, int | None, bool]]:
    """Each path, its size if it is a plain file, and whether it is the very one that was named."""

    def confine(path: str) -> None:
        if is_local(system) and not Path(path).resolve().is_relative_to(Path(root).resolve()):
            raise outside_error(source)

    target = f"{root}/{PurePosixPath(source)}".removesuffix("/.")
    confine(target)
    for match in [target] if _exists(system, target) else system.glob(target):
        confine(match)
        for path, info in system.find(match, detail=True).items():
            confine(path)
            own = path.removeprefix(match.rpartition("/")[0] if path == match else match)
            hidden = any(piece.startswith((".", "_")) for piece in PurePosixPath(own).parts)
            if (hidden and path != target) or path.endswith("/"):
                continue  # such as Spark's _SUCCESS, or what stands for a folder in a bucket
            if info.get("islink"):
                yield path, system.size(path) if system.isfile(path) else None, path == target
            else:
                yield path, info["size"] or 0 if info["type"] == "file" else None, path == target


def _exists(system: Any, path: str) -> bool:
    """fsspec's own `exists` takes a refusal for an absence."""
    try:
        return bool(system.info(path))
    except OSError as error:
        if isinstance(error, FileNotFoundError) or error.errno in (
            errno.ENOTDIR,
            errno.ENAMETOOLONG,
        ):
            return False
        raise


def _partitions(folders: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    """The columns that folders such as country=de stand for, as Hive and Spark write them."""
    pairs = (folder.partition("=") for folder in folders)
    return tuple(
        (unquote(name), "" if value == _NULL_PARTITION else unquote(value))
        for name, sign, value in pairs
        if name and sign
    )
