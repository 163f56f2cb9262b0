"""A body that waits in a nameless file, which leaves nothing behind after a crash."""

import tempfile
from functools import cached_property
from typing import IO

from app.disk import close_aside
from app.errors import BusyError, TooLargeError
from app.jobs.census import Census
from app.limits import MB

ALWAYS_TAKEN = 64 * 1_024
"""A thousand of these, which is as many as may arrive at once, are still little."""


class Spool:
    """All the spools of a server share one limit on their size."""

    def __init__(self, census: Census, limit: int) -> None:
        self.census, self.limit, self.size = census, limit, 0

    @cached_property
    def file(self) -> IO[bytes]:
        return tempfile.TemporaryFile()

    def reserve(self, size: int) -> None:
        """Count bytes that are about to be kept. Large bodies never shut out a small one."""
        if not size:
            return
        if self.size + size > self.limit:
            detail = f"The body is larger than {self.limit // MB:,} MB (LOGITD_MAX_WAITING_MB)."
            raise TooLargeError("body_too_large", detail)
        waiting = size + sum(entry.spooled for entry in self.census.entries())
        if waiting > self.limit and self.size + size > ALWAYS_TAKEN:
            detail = (
                f"The uploads that wait fill their limit of {self.limit // MB:,} MB "
                "(LOGITD_MAX_WAITING_MB). Try later."
            )
            raise BusyError("uploads_full", detail)
        self.size += size
        self.census.worker.spooled += size

    def write(self, chunks: list[bytes]) -> None:
        self.file.writelines(chunks)
        self.file.flush()

    def close(self) -> None:
        self.census.worker.spooled -= self.size
        self.size = 0
        if "file" in vars(self):
            close_aside(self.file)
