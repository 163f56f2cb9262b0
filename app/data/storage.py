"""The data folder, on a local disk or behind any fsspec URL."""

import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import fsspec
from fsspec.implementations.local import LocalFileSystem

from app.errors import LogitdError, UnavailableError, quote
from app.limits import MB

READ_AHEAD = 4 * MB
"""Of a remote file. s3fs would fetch 50 MB to read a header."""

# Helpers and Dask's workers outlive a training, and the next must see the files as they are then.
_UNCACHED = {"skip_instance_cache": True, "use_listings_cache": False}


def connect(data_dir: str) -> tuple[Any, str]:
    """The file system, and the folder's path in it."""
    protocols = [link.partition("://")[0] for link in data_dir.split("::") if "://" in link]
    system, root = fsspec.url_to_fs(data_dir, **{name: dict(_UNCACHED) for name in protocols})
    return system, root.rstrip("/")


def is_local(system: Any) -> bool:
    return isinstance(system, LocalFileSystem)


def open_stream(system: Any, path: str, name: str) -> BinaryIO:
    if is_local(system):
        stream: BinaryIO = open(path, "rb")  # noqa: SIM115 - the caller closes it
    else:
        stream = io.BufferedReader(_Remote(system, path, name))
    return _Unzipped(stream) if path.endswith(".gz") else stream  # type: ignore[return-value]


@contextmanager
def reaching(what: str) -> Iterator[None]:
    """Each store has errors of its own, for a lost network or refused credentials."""
    try:
        yield
    except LogitdError:
        raise
    except Exception as error:
        detail = f"{what} cannot be read: {type(error).__name__}: {str(error)[:200]}"
        raise UnavailableError("source_unavailable", detail) from None


class _Unzipped(gzip.GzipFile):
    """Closes the stream under it, as GzipFile does not."""

    def __init__(self, stream: BinaryIO) -> None:
        super().__init__(fileobj=stream, mode="rb")
        self.myfileobj = stream  # type: ignore[assignment]


class _Remote(io.RawIOBase):
    """A store's file as Python's own readers expect one, whose failures blame the store."""

    def __init__(self, system: Any, path: str, name: str) -> None:
        self.title = f"{quote(name)} in LOGITD_DATA_DIR"
        with reaching(self.title):
            self.stream = system.open(path, "rb", block_size=READ_AHEAD)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return int(self.stream.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        with reaching(self.title):
            data = self.stream.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        if hasattr(self, "stream"):
            self.stream.close()
        super().close()
