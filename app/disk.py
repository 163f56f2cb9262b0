"""Writes that a crash leaves either undone or whole, and locks between processes."""

import asyncio
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from app.errors import UnavailableError

PARTIAL = ".partial"


def write_atomically(path: Path, data: bytes, *, durable: bool = True) -> None:
    """The caller holds the lock that covers `path`."""
    partial = path.with_name(path.name + PARTIAL)
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    if durable:
        sync_folder(path.parent)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for the lock. The system frees it when its holder dies, however that happens."""
    with path.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def close_aside(file: IO[bytes]) -> None:
    """Closing a large nameless file frees it, which takes too long for the event loop."""
    asyncio.get_running_loop().run_in_executor(None, file.close)


def storage_error(error: OSError) -> UnavailableError:
    detail = (
        f"The service cannot use its disk: {error.strerror or 'unknown cause'}. Nothing was stored."
    )
    return UnavailableError("storage_failed", detail)


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
