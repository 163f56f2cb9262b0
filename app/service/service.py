"""The service as the server's own process holds it: it decides where each call runs."""

import asyncio
import logging
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import IO, Any

from app.data.access import check_source
from app.disk import close_aside
from app.errors import TooLargeError
from app.jobs.pool import Pool
from app.jobs.runner import Runner
from app.jobs.store import Job, JobStore
from app.service.calls import Call, Context, NeedsHelperError, Reply, context_for, read_request
from app.service.catalogue import describe
from app.service.schemas import TrainRequest, check_training
from app.settings import Settings

CALLS_IN_HELPERS = 2
"""So that a small file need not wait for a huge one."""

log = logging.getLogger("logitd")

Task = Callable[[Context, Call], Reply]


@dataclass(slots=True)
class Submission:
    call: Call
    spool: IO[bytes] | None = None
    """The body, where it is too large to hold in `call`."""

    def file(self) -> IO[bytes]:
        """The body in a file without a name, which leaves nothing behind after a crash."""
        file = self.spool or tempfile.TemporaryFile()  # noqa: SIM115 - the caller closes it
        file.write(self.call.read())
        file.flush()
        return file


class Service:
    def __init__(self, settings: Settings, on_job_end: Callable[[str], None]) -> None:
        # Helpers get these settings, and have no use for the keys.
        self.settings = settings.model_copy(update={"api_key": None, "predict_key": None})
        self.context = context_for(self.settings, inline=True)
        self.registry = self.context.registry
        self.jobs = JobStore(settings.models_dir, settings.max_queued_jobs)
        self.pool = Pool("app.service.helper", settings.max_memory)
        self.runner = Runner(self.jobs, self.pool, on_job_end)
        self.helpers = asyncio.Semaphore(CALLS_IN_HELPERS)

    async def close(self) -> None:
        await self.runner.close()
        self.pool.close()

    def try_inline(self, task: Task, submission: Submission) -> Reply | None:
        """The reply, if the call is small enough to make here without holding up others."""
        if submission.spool or not submission.call.is_json:
            return None
        try:
            return task(self.context, submission.call)
        except (NeedsHelperError, TooLargeError):
            return None

    async def in_helper(self, task: str, submission: Submission) -> tuple[Reply, IO[bytes]]:
        """The reply, with its bytes in a file that the caller closes."""
        arguments = (self.settings, task, replace(submission.call, body=b""))
        body, out = submission.file(), tempfile.TemporaryFile()  # noqa: SIM115
        try:
            async with self.helpers:
                return await self.pool.run("app.service.helper:answer", arguments, [body, out]), out
        except BaseException:
            close_aside(out)
            raise
        finally:
            close_aside(body)

    async def submit_training(self, submission: Submission) -> tuple[Job, "asyncio.Task[Any]"]:
        call, body = submission.call, submission.file()
        try:
            name = None if call.is_json and submission.spool else self._check_training(call)
        except BaseException:
            body.close()
            raise
        arguments = (self.settings, replace(call, body=b""))
        return await self.runner.submit(name, "app.service.training:run_job", arguments, body)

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
