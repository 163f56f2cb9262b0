"""Runs this worker's jobs when their turn comes: one at a time across all workers."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from app.errors import ConflictError, LogitdError, TooLargeError
from app.jobs.pool import Pool
from app.jobs.spool import Spool
from app.jobs.store import Job, JobStore

log = logging.getLogger("logitd")

TURN_SECONDS = 0.05
"""How often a job looks whether its turn has come."""


class Trained(NamedTuple):
    model: str
    version: int
    description: bytes | None
    """None if the helper stored the version but did not live to say so."""


Training = Callable[[str, int], Trained]
"""Takes the job's id and the descriptor of its body, and records its own success."""
Running = asyncio.Task[Trained | LogitdError]


class Runner:
    def __init__(
        self, store: JobStore, pool: Pool, max_seconds: float, on_end: Callable[[str], None]
    ) -> None:
        self.store, self.pool, self.max_seconds, self.on_end = store, pool, max_seconds, on_end
        self.tasks: list[Running] = []

    async def submit(
        self, model: str | None, training: Training, body: Spool, expected: int
    ) -> tuple[Job, Running]:
        """Queue a training that needs about `expected` bytes. Its body is closed when it ends."""
        job, ticket = await asyncio.to_thread(self.store.create, model)
        task = asyncio.create_task(self._run(job.id, training, body, expected, self.tasks[-1:]))
        self.tasks.append(task)
        for finish in (self.tasks.remove, lambda _: ticket.close(), lambda _: body.close()):
            task.add_done_callback(finish)
        return job, task

    async def close(self) -> None:
        """Jobs that are left lose their tickets, and so read as interrupted."""
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)

    async def _run(
        self, key: str, training: Training, body: Spool, expected: int, ahead: list[Running]
    ) -> Trained | LogitdError:
        began, state = time.monotonic(), "succeeded"
        outcome: Trained | LogitdError
        try:
            await self._wait_for_turn(key, ahead)
            check = partial(self._check, key, time.monotonic() + self.max_seconds)
            outcome = await self.pool.run(partial(training, key), [body.file], expected, check)
        except LogitdError as error:
            outcome, state = await asyncio.to_thread(self._end, key, error)
        cause = (
            f" ({outcome.code})" if isinstance(outcome, LogitdError) and state == "failed" else ""
        )
        log.info("job %s %s%s after %.2f s", key, state, cause, time.monotonic() - began)
        self.on_end(state)
        return outcome

    async def _wait_for_turn(self, key: str, ahead: list[Running]) -> None:
        while not self.store.has_turn(key):
            self.store.check_wanted(key)
            if ahead and not ahead[0].done():
                await asyncio.wait(ahead, timeout=5 * TURN_SECONDS)
            else:
                await asyncio.sleep(TURN_SECONDS)

    def _check(self, key: str, deadline: float) -> None:
        self.store.check_wanted(key)
        if time.monotonic() > deadline:
            detail = (
                f"The training took more than the limit of {self.max_seconds:,g} seconds "
                "(LOGITD_MAX_TRAINING_SECONDS). Use fewer rows, epochs or folds."
            )
            raise TooLargeError("time_limit", detail)

    def _end(self, key: str, error: LogitdError) -> tuple[Trained | LogitdError, str]:
        """Record the failure, unless it came after the version was stored."""
        state = "cancelled" if error.code == "cancelled" else "failed"
        with suppress(ConflictError, OSError):
            self.store.update(key, state=state, error=error.as_dict())
        with suppress(LogitdError, OSError):
            if (job := self.store.get(key)).model and job.version:
                return Trained(job.model, job.version, None), job.state
        return error, state
