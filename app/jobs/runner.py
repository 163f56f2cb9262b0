"""Runs this worker's jobs when their turn comes: one at a time across all workers."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any

from app.disk import close_aside
from app.errors import ConflictError, LogitdError
from app.jobs.pool import POLL_SECONDS, Pool
from app.jobs.store import Job, JobStore

log = logging.getLogger("logitd")


class Runner:
    def __init__(self, store: JobStore, pool: Pool, on_end: Callable[[str], None]) -> None:
        self.store, self.pool, self.on_end = store, pool, on_end
        self.tasks: list[asyncio.Task[Any]] = []

    async def submit(
        self, model: str | None, name: str, arguments: Sequence[Any], body: IO[bytes]
    ) -> tuple[Job, "asyncio.Task[Any]"]:
        """Queue a call, whose last argument is the job's id. It records its own success.

        The task's result is the call's, or the error that ended it.
        """
        try:
            job, ticket = await asyncio.to_thread(self.store.create, model)
        except BaseException:
            body.close()
            raise
        task = asyncio.create_task(self._run(job.id, name, arguments, body, self.tasks[-1:]))
        self.tasks.append(task)
        for finish in (self.tasks.remove, lambda _: ticket.close(), lambda _: close_aside(body)):
            task.add_done_callback(finish)
        return job, task

    async def close(self) -> None:
        """Jobs that are left lose their tickets, and so read as interrupted."""
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)

    async def _run(
        self,
        key: str,
        name: str,
        arguments: Sequence[Any],
        body: IO[bytes],
        ahead: list["asyncio.Task[Any]"],
    ) -> Any:
        began, state = time.monotonic(), "succeeded"
        try:
            while not self.store.has_turn(key):
                self.store.check_wanted(key)
                if ahead and not ahead[0].done():
                    await asyncio.wait(ahead, timeout=5 * POLL_SECONDS)
                else:
                    await asyncio.sleep(POLL_SECONDS)
            outcome = await self.pool.run(
                name, (*arguments, key), [body], lambda: self.store.check_wanted(key)
            )
        except LogitdError as error:
            outcome, state = error, "cancelled" if error.code == "cancelled" else "failed"
            with suppress(ConflictError, OSError):
                await asyncio.to_thread(self.store.update, key, state=state, error=error.as_dict())
        cause = f" ({outcome.code})" if state == "failed" else ""
        log.info("job %s %s%s after %.2f s", key, state, cause, time.monotonic() - began)
        self.on_end(state)
        return outcome
