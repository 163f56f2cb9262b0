"""Warm helper processes, which run one call at a time and can be stopped in the middle of it."""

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

from app.errors import LogitdError, UnavailableError
from app.jobs.child import SIZE_BYTES, frame
from app.limits import MB, memory_error

POLL_SECONDS = 0.05
RETIRE_ABOVE = 1_024 * MB
"""A helper that still holds this much after a call is replaced, to hand the memory back."""

# Blocks are spread over threads already; BLAS's own would only oversubscribe the cores.
_ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class NotStartedError(UnavailableError):
    """The helper was dead before it took the call, which another may therefore make."""


class Helper:
    def __init__(self, preload: str) -> None:
        self.channel, theirs = socket.socketpair()
        program = (
            f"import sys; sys.path[:] = {sys.path!r}; "
            f"from app.jobs.child import main; main({theirs.fileno()}, {preload!r})"
        )
        with theirs:
            self.process = subprocess.Popen(  # noqa: S603 - our own program
                [sys.executable, "-c", program],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=os.environ | _ONE_THREAD,
            )
        self.channel.setblocking(False)
        with suppress(OSError):  # requests come first, whatever a helper is doing
            os.setpriority(os.PRIO_PROCESS, self.process.pid, 19)
            if sys.platform == "linux":
                os.sched_setscheduler(self.process.pid, os.SCHED_IDLE, os.sched_param(0))

    def memory(self) -> int:
        try:
            return int(psutil.Process(self.process.pid).memory_info().rss)
        except psutil.Error:
            return 0

    async def call(self, name: str, arguments: Sequence[Any], files: Sequence[IO[bytes]]) -> Any:
        failure: type[UnavailableError] = NotStartedError
        try:
            socket.send_fds(self.channel, [b"."], [file.fileno() for file in files])
            await asyncio.get_running_loop().sock_sendall(self.channel, frame((name, arguments)))
            await self._receive(1)
            failure = UnavailableError
            size = int.from_bytes(await self._receive(SIZE_BYTES))
            return pickle.loads(await self._receive(size))  # noqa: S301 - from our own process
        except (OSError, EOFError):
            detail = "The process that did this work died, perhaps for lack of memory. Try again."
            raise failure("process_died", detail) from None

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

    def stop(self) -> None:
        self.process.kill()
        self.process.communicate()
        self.channel.close()


class Pool:
    """Starts helpers as they are needed; its callers bound how many calls run at once."""

    def __init__(self, preload: str, max_memory: int) -> None:
        self.preload, self.max_memory = preload, max_memory
        self.idle: list[Helper] = []

    def warm(self) -> None:
        if not self.idle:
            self.idle.append(Helper(self.preload))

    def close(self) -> None:
        while self.idle:
            self.idle.pop().stop()

    async def run(
        self,
        name: str,
        arguments: Sequence[Any],
        files: Sequence[IO[bytes]],
        check: Callable[[], None] = lambda: None,
    ) -> Any:
        """Call `module:function` with the arguments and then the files' descriptors.

        `check` is called while it runs, and may raise to stop it.
        """
        for _ in range(len(self.idle)):  # an idle helper can die at any moment
            with suppress(NotStartedError):
                return await self._attempt(name, arguments, files, check)
        return await self._attempt(name, arguments, files, check)

    async def _attempt(
        self,
        name: str,
        arguments: Sequence[Any],
        files: Sequence[IO[bytes]],
        check: Callable[[], None],
    ) -> Any:
        self.warm()
        helper = self.idle.pop()
        call, reusable = asyncio.ensure_future(helper.call(name, arguments, files)), False
        try:
            while not (await asyncio.wait([call], timeout=POLL_SECONDS))[0]:
                check()
                if helper.memory() > self.max_memory:
                    raise memory_error(self.max_memory)
            outcome = call.result()
            reusable = helper.memory() < min(RETIRE_ABOVE, self.max_memory // 2)
        finally:
            if reusable:
                self.idle.append(helper)
            else:
                call.cancel()
                self.warm()
                await asyncio.to_thread(helper.stop)
        if isinstance(outcome, LogitdError):
            raise outcome
        return outcome
