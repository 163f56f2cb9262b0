"""One helper process, as the worker that started it holds it."""

import asyncio
import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any

import psutil

from app.errors import UnavailableError
from app.jobs import child
from app.jobs.census import Census, Role
from app.limits import MB

# Blocks are spread over threads already; BLAS's own would only oversubscribe the cores.
_ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class Helper:
    def __init__(self, prepare: Callable[[], None], census: Census) -> None:
        self.channel, theirs = socket.socketpair()
        program = (
            f"import sys; sys.path[:] = {sys.path!r}; from {child.__name__} import main; "
            f"from {prepare.__module__} import {prepare.__name__} as prepare; "
            f"main({theirs.fileno()}, prepare)"
        )
        with theirs:
            self.process = subprocess.Popen(  # noqa: S603 - our own program
                [sys.executable, "-c", program],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=os.environ | _ONE_THREAD,
            )
        self.channel.setblocking(False)
        self.entry = census.enrol(self.process.pid, Role.IDLE)
        self.calls = 0
        """How many it has taken. Before the first, its libraries are still counting the cores."""
        self._spared = 0

    async def call(self, work: Callable[..., Any], files: Sequence[IO[bytes]]) -> Any:
        try:
            socket.send_fds(self.channel, [b"."], [file.fileno() for file in files])
            await asyncio.get_running_loop().sock_sendall(self.channel, child.frame(work))
            await self._receive(1)
            self.calls += 1
            size = int.from_bytes(await self._receive(child.SIZE_BYTES))
            return pickle.loads(await self._receive(size))  # noqa: S301 - from our own process
        except (OSError, EOFError):
            detail = "The process that did this work died, perhaps for lack of memory. Try again."
            return UnavailableError("process_died", detail)

    def spare_cores(self, count: int) -> None:
        """Keep off this many cores, but never more than half. Only Linux can be told to."""
        if sys.platform == "linux" and self.calls and count != self._spared:
            self._spared, cores = count, sorted(os.sched_getaffinity(0))
            with suppress(psutil.Error):
                for thread in psutil.Process(self.process.pid).threads():
                    with suppress(OSError):
                        os.sched_setaffinity(thread.id, cores[min(count, len(cores) // 2) :])

    async def stop(self) -> None:
        self.entry.pid = 0
        self.process.kill()
        try:
            await asyncio.to_thread(self.process.communicate)
        finally:
            self.channel.close()

    async def _receive(self, size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            chunk = await asyncio.get_running_loop().sock_recv(
                self.channel, min(size - len(data), MB)
            )
            if not chunk:
                raise EOFError
            data += chunk
        return data
