"""Warm helper processes, which run one call at a time and can be stopped in the middle of it."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import IO, Any, NamedTuple, TypeVar

from app.errors import LogitdError
from app.jobs.budget import SHORTAGE_SECONDS, Budget
from app.jobs.census import Census, Role, resident
from app.jobs.process import Helper
from app.limits import MB

R = TypeVar("R")

POLL_SECONDS = 0.02
RETIRE_ABOVE = 1_024 * MB
"""A helper that still holds this much after a call is replaced, to hand the memory back."""
MOST_WARM = 4
"""Enough for a training, two batches and a small call; more are left over from a rush."""
SERVING_SECONDS = 0.25
"""Helpers leave each worker a core for this long after a prediction, as more are likely."""


class Retry(NamedTuple):
    """The call was not made, or was stopped for lack of memory."""

    expected: int
    failure: LogitdError | None = None
    """Set if the helper was dead before it took the call, as an idle one may be at any moment."""


class Pool:
    """Starts helpers as they are needed; its callers bound how many calls run at once."""

    def __init__(self, prepare: Callable[[], None], census: Census, max_memory: int) -> None:
        self.prepare, self.census, self.budget = prepare, census, Budget(census, max_memory)
        self.idle: list[Helper] = []
        self.busy = 0

    def open(self) -> None:
        self._warm()
        self._minder = asyncio.create_task(self._mind_the_idle())

    async def close(self) -> None:
        self._minder.cancel()
        await self._retire_idle()

    async def run(
        self,
        work: Callable[..., R],
        files: Sequence[IO[bytes]],
        expected: int,
        check: Callable[[], None] = lambda: None,
    ) -> R:
        """Call `work` with the files' descriptors, once `expected` bytes of memory are free.

        It may be stopped and called again. `check` is called meanwhile, and may raise to end it.
        """
        outcome: Any = Retry(expected)
        spare_tries = MOST_WARM
        while isinstance(outcome, Retry):
            while not (helper := self._claim(outcome.expected)):
                check()
                await asyncio.sleep(POLL_SECONDS)
            outcome = await self._attempt(helper, work, files, check)
            if (
                isinstance(outcome, Retry)
                and outcome.failure
                and (spare_tries := spare_tries - 1) < 0
            ):
                raise outcome.failure
        if isinstance(outcome, LogitdError):
            raise outcome
        result: R = outcome
        return result

    def _claim(self, expected: int) -> Helper | None:
        if not self.idle and self.budget.has_room(expected):
            self._warm()
        with self.census.locked():
            if not (self.idle and self.budget.has_room(expected)):
                return None
            entry = self.idle[-1].entry
            entry.role, entry.busy_since, entry.expected = Role.BUSY, time.monotonic(), expected
        return self.idle.pop()

    async def _attempt(
        self,
        helper: Helper,
        work: Callable[..., Any],
        files: Sequence[IO[bytes]],
        check: Callable[[], None],
    ) -> Any:
        entry, calls, reusable = helper.entry, helper.calls, False
        call = asyncio.ensure_future(helper.call(work, files))
        self.busy += 1
        try:
            while not call.done():
                helper.spare_cores(self._serving_workers())
                if (await asyncio.wait([call], timeout=POLL_SECONDS))[0]:
                    break
                check()
                if self.budget.must_give_way(entry):
                    return Retry(max(entry.expected, 2 * resident(entry.pid)))
                if self.budget.is_short():
                    await self._retire_idle()
                elif 1 < self.busy < MOST_WARM and not self.idle and self.budget.has_room(0):
                    self._warm()  # on cores this busy, the next call would wait long for a start
            if helper.calls == calls:
                return Retry(entry.expected, call.result())
            reusable = 0 < resident(entry.pid) < min(RETIRE_ABOVE, self.budget.limit // 2)
            return call.result()
        finally:
            self.busy -= 1
            if reusable and len(self.idle) < MOST_WARM:
                entry.role = Role.IDLE
                self.idle.append(helper)
            else:
                call.cancel()
                await helper.stop()
                if not self.budget.is_short():
                    self._warm()

    def _serving_workers(self) -> int:
        if time.monotonic() - self.census.board.served_at > SERVING_SECONDS:
            return 0
        return sum(entry.role == Role.WORKER for entry in self.census.entries())

    def _warm(self) -> None:
        if not self.idle:
            self.idle.append(Helper(self.prepare, self.census))

    async def _mind_the_idle(self) -> None:
        """Another worker's call may need the memory that this one's idle helpers hold."""
        while True:
            await asyncio.sleep(SHORTAGE_SECONDS / 2)
            if self.budget.is_short():
                await self._retire_idle()

    async def _retire_idle(self) -> None:
        retired, self.idle = self.idle, []
        await asyncio.gather(*(helper.stop() for helper in retired))
