"""The service as the server's own process holds it: it decides where each call runs."""

import asyncio
import logging
import math
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import IO

from app.data.access import check_source
from app.disk import close_aside
from app.errors import LogitdError, TooLargeError
from app.jobs.census import Census
from app.jobs.pool import Pool
from app.jobs.runner import Runner, Running
from app.jobs.spool import Spool
from app.jobs.store import Job, JobStore
from app.limits import MB
from app.service import helper
from app.service.calls import Call, Reply, Task, context_for, read_request
from app.service.catalogue import describe
from app.service.schemas import TrainRequest, check_training
from app.settings import Settings

LANES = (4 * MB, 64 * MB, math.inf)
"""The most bytes in a body, and values in its reply, for each queue of calls to helpers. A call
waits only for others of its own size: these take about 0.1 seconds, 2 seconds, and any time."""
CALLS_IN_A_LANE = 2

MEMORY_PER_BYTE = 5
"""What a table that is held whole takes, for each byte of its body."""
MEMORY_OF_A_PASS = 200 * MB
"""What the few pieces take that are in memory while a file is scored."""

log = logging.getLogger("logitd")


@dataclass(slots=True)
class Submission:
    call: Call
    spool: Spool | None = None
    """The body, where it is too large to hold in `call`."""

    @property
    def size(self) -> int:
        return self.spool.size if self.spool else self.call.size


class Service:
    def __init__(self, settings: Settings, on_job_end: Callable[[str], None]) -> None:
        # Helpers get these settings, and have no use for the keys.
        self.settings = settings.model_copy(update={"api_key": None, "predict_key": None})
        self.context = context_for(self.settings, inline=True)
        self.registry = self.context.registry
        self.max_body = settings.max_body
        self.census = Census()
        self.jobs = JobStore(settings.models_dir, settings.max_queued_jobs, self.registry.stored_by)
        self.pool = Pool(helper.prepare, self.census, settings.max_memory)
        self.runner = Runner(self.jobs, self.pool, settings.max_training_seconds, on_job_end)
        self.lanes = {room: asyncio.Semaphore(CALLS_IN_A_LANE) for room in LANES}

    async def close(self) -> None:
        await self.runner.close()
        await self.pool.close()

    def new_spool(self) -> Spool:
        return Spool(self.census, self.settings.max_waiting)

    def try_inline(self, task: Task, submission: Submission) -> Reply | None:
        """The reply, if the call is small enough to make here without holding up others."""
        if submission.spool or not submission.call.is_json:
            return None
        self.census.board.served_at = time.monotonic()
        try:
            return task(self.context, submission.call)
        except TooLargeError:  # for a worker; a helper has more room, and the last word
            return None

    async def in_helper(self, task: Task, submission: Submission) -> tuple[Reply, IO[bytes]]:
        """The reply, and the file of its extents, which the caller closes. The body is closed."""
        call, size, spool = submission.call, submission.size, submission.spool
        expected = min(MEMORY_PER_BYTE * size, math.inf if call.is_json else MEMORY_OF_A_PASS)
        with closing(spool or self.new_spool()) as held:
            held.reserve(size - held.size)  # a body in memory counts too, while it waits
            for room in (room for room in LANES if size <= room):
                async with self.lanes[room]:
                    work = partial(helper.answer, self.settings, task, call, room)
                    if answered := await self._answer(work, spool, int(expected)):
                        return answered
        raise AssertionError("The last lane has room for any reply.")

    async def _answer(
        self, work: Callable[..., Reply | None], body: Spool | None, expected: int
    ) -> tuple[Reply, IO[bytes]] | None:
        out, reply = tempfile.TemporaryFile(), None  # noqa: SIM115 - it may outlive this call
        try:
            reply = await self.pool.run(work, [out, body.file] if body else [out], expected)
            return (reply, out) if reply else None
        finally:
            if not reply:
                close_aside(out)

    async def submit_training(self, submission: Submission) -> tuple[Job, Running]:
        call, body = submission.call, submission.spool or self.new_spool()
        try:
            name = None if call.is_json and submission.spool else self._check_training(call)
            if not submission.spool:
                body.write([call.read()])
            training = partial(helper.train, self.settings, replace(call, body=b""))
            return await self.runner.submit(name, training, body, MEMORY_PER_BYTE * submission.size)
        except BaseException:
            body.close()
            raise

    async def abandon(self, job: Job) -> None:
        """Cancel a job, unless it has ended."""
        with suppress(LogitdError, OSError):
            await asyncio.to_thread(self.jobs.cancel, job.id)

    def _check_training(self, call: Call) -> str | None:
        """Refuse at once what is plainly wrong, rather than in a job. Gives the model's name."""
        try:
            request = read_request(TrainRequest, call, self.context)
        except TooLargeError:
            return None
        check_training(request, call.is_json)
        if request.source is not None:
            check_source(self.settings.data_dir, request.source)
        return request.model

    def describe(self, name: str, version: int | None) -> bytes:
        return describe(name, *self.registry.read(name, version))

    def promote(self, name: str, version: int) -> bytes:
        description = describe(name, *self.registry.promote(name, version))
        log.info("model %s: version %d is live", name, version)
        return description

    def delete(self, name: str, version: int | None) -> None:
        self.registry.delete(name, version)
        log.info("model %s: deleted %s", name, f"version {version}" if version else "every version")
