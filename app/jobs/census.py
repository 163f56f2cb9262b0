"""What the processes of one server hold, in memory that all its workers share."""

import ctypes
import fcntl
import mmap
import multiprocessing
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from functools import lru_cache

import psutil

from app.settings import shared_folder

MOST_PROCESSES = 8_192
"""A thousand workers, each with all its helpers."""


class Role(IntEnum):
    WORKER = 0
    IDLE = 1
    BUSY = 2


class Entry(ctypes.Structure):
    """One process. Times are `time.monotonic`'s, which all processes share."""

    _fields_ = (
        ("pid", ctypes.c_int64),  # 0 where the place is free
        ("role", ctypes.c_int64),
        ("busy_since", ctypes.c_double),
        ("expected", ctypes.c_int64),  # the bytes that a helper's call is thought to need
        ("spooled", ctypes.c_int64),  # the bytes of the uploads that a worker holds
    )


class Board(ctypes.Structure):
    _fields_ = (
        ("served_at", ctypes.c_double),  # when a worker last made a prediction itself
        ("short_at", ctypes.c_double),  # when memory was last found to be short
        ("used", ctypes.c_int64),  # how many entries were ever taken
        ("entries", Entry * MOST_PROCESSES),
    )


class Census:
    def __init__(self) -> None:
        several = multiprocessing.parent_process() is not None
        with (shared_folder() / "census").open("a+b") if several else tempfile.TemporaryFile() as f:
            self._descriptor = os.dup(f.fileno())
        with self.locked():
            os.ftruncate(self._descriptor, ctypes.sizeof(Board))
        self.board = Board.from_buffer(mmap.mmap(self._descriptor, 0))
        self.worker = self.enrol(os.getpid(), Role.WORKER)

    @contextmanager
    def locked(self) -> Iterator[None]:
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)

    def enrol(self, pid: int, role: Role) -> Entry:
        """Takes the first place whose process is gone."""
        with self.locked():
            for entry in self.entries():
                if not psutil.pid_exists(entry.pid):
                    entry.pid = 0
            place = next(n for n, entry in enumerate(self.board.entries) if not entry.pid)
            self.board.entries[place] = Entry(pid, role)
            self.board.used = max(self.board.used, place + 1)
        taken: Entry = self.board.entries[place]
        return taken

    def entries(self) -> list[Entry]:
        return [entry for entry in self.board.entries[: self.board.used] if entry.pid]

    def measure(self) -> list[tuple[Entry, int]]:
        """Each living process with its resident bytes."""
        return [(entry, size) for entry in self.entries() if (size := resident(entry.pid))]


_process = lru_cache(maxsize=MOST_PROCESSES)(psutil.Process)
"""Finding a process takes longer than measuring it, and a worker does both between requests."""


def resident(pid: int) -> int:
    try:
        return int(_process(pid).memory_info().rss)
    except psutil.Error:
        return 0
