"""Writes that a crash leaves either undone or whole, and locks between processes."""

import asyncio
import errno
import fcntl
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, BinaryIO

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
                sync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    if durable:
        sync_folder(path.parent)


def sync(descriptor: int) -> None:
    """On macOS, `fsync` stops at the drive's cache. Some mounts there can do no more."""
    if hasattr(fcntl, "F_FULLFSYNC"):
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        sync(descriptor)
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


def reopen(descriptor: int) -> BinaryIO:
    """Reads from the start, and leaves alone the offset that all who hold the file share."""
    return io.BufferedReader(_Positioned(descriptor))


def own_path(descriptor: int) -> str | None:
    """A path that opens the file with an offset of its own. Only Linux has one."""
    path = f"/proc/self/fd/{descriptor}"
    return path if os.path.exists(path) else None


class _Positioned(io.RawIOBase):
    def __init__(self, descriptor: int) -> None:
        self.descriptor, self.position = descriptor, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = (0, self.position, os.fstat(self.descriptor).st_size)
        if origins[whence] + offset < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self.position = origins[whence] + offset
        return self.position

    def readinto(self, buffer: Any) -> int:
        count = os.preadv(self.descriptor, [buffer], self.position)
        self.position += count
        return count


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
