"""Jobs as files, so that every worker sees them and they outlive a restart.

A job that is not finished has a ticket in `queue/`, locked by the worker that runs it. The oldest
locked ticket has its turn. A ticket that nobody locks belongs to a worker that died.

A job succeeds when the registry takes its version, with a receipt. Its own record says so a moment
later, or, if it is killed in between, before the next job's receipt replaces that one.
"""

import fcntl
import os
import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Literal, TypeVar

from pydantic import ValidationError

from app import disk
from app.error_schema import Error
from app.errors import BusyError, ConflictError, NotFoundError, quote
from app.options import Schema

R = TypeVar("R")

KEPT_JOBS = 1_000
KEPT_SECONDS = 7 * 24 * 3_600

_ID = re.compile(r"[0-9a-f]{24}")


class Job(Schema):
    id: str
    """The job's identifier."""
    state: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    """Where it stands; the last three are final."""
    progress: float
    """From 0 to 1."""
    model: str | None
    """The model's name; for a large JSON body, null until the job has read it."""
    version: int | None
    """The version that it stored."""
    error: Error | None
    """Why it failed."""
    created_at: str
    """When it was queued, in UTC."""

    @property
    def finished(self) -> bool:
        return self.state not in ("queued", "running")


def cancelled_error() -> ConflictError:
    return ConflictError("cancelled", "The job was cancelled; nothing was stored.")


class JobStore:
    def __init__(
        self, models_dir: Path, max_queued: int, stored_by: Callable[[str, str], int | None]
    ) -> None:
        """`stored_by` asks the registry which version of a model a job stored."""
        self.stored_by = stored_by
        self.folder = models_dir.absolute() / ".jobs"
        self.queue = self.folder / "queue"
        self.max_queued = max_queued

    def create(self, model: str | None) -> tuple[Job, IO[bytes]]:
        """A queued job and its ticket, which stays locked until it is closed."""
        disk.make_folder(self.queue)
        with disk.locked(self.folder / ".lock"):
            self._prune()
            self.check_room()
            key = f"{time.time_ns():016x}{secrets.token_hex(4)}"
            job = Job(
                id=key,
                state="queued",
                progress=0,
                model=model,
                version=None,
                error=None,
                created_at=disk.now(),
            )
            ticket = (self.queue / key).open("wb")
            try:
                fcntl.flock(ticket, fcntl.LOCK_EX)
                self._write(job)
            except OSError:
                ticket.close()
                raise
            return job, ticket

    def check_room(self) -> None:
        if sum(self.counts().values()) > self.max_queued:
            detail = (
                f"{self.max_queued} trainings wait already (LOGITD_MAX_QUEUED_JOBS). Try later."
            )
            raise BusyError("queue_full", detail)

    def has_turn(self, key: str) -> bool:
        return next(self._waiting(), None) == key

    def check_wanted(self, key: str) -> None:
        if not (self.queue / key).exists() and self.get(key).state != "succeeded":
            raise cancelled_error()

    def get(self, key: str) -> Job:
        # The ticket is looked at first: a job's last state is written before its ticket goes.
        alive = bool(_ID.fullmatch(key)) and self._is_locked(key)
        job = self._read(key)
        if not job.finished and job.model and (version := self.stored_by(job.model, key)):
            return job.model_copy(
                update={"state": "succeeded", "progress": 1.0, "version": version}
            )
        if job.finished or alive:
            return job
        detail = "The service stopped, or its disk filled, before this job ended. Send it again."
        error = Error(code="interrupted", detail=detail, errors=[])
        return job.model_copy(update={"state": "failed", "error": error})

    def all(self) -> list[Job]:
        """Newest first."""
        jobs = []
        for key in reversed(self._keys()):
            with suppress(NotFoundError):
                jobs.append(self.get(key))
        return jobs

    def counts(self) -> dict[str, int]:
        waiting = sum(1 for _ in self._waiting())
        return {"running": min(waiting, 1), "queued": max(waiting - 1, 0)}

    def update(self, key: str, **changes: Any) -> Job:
        with self._unfinished(key) as job:
            return self._change(job, **changes)

    def succeed(self, key: str, model: str, store: Callable[[], R]) -> R:
        """Call `store`, which leaves the job's receipt in the registry. A cancel has to wait."""
        with self._unfinished(key) as job:
            self._settle()
            if job.model != model:
                self._change(job, model=model)
            result = store()
            with suppress(OSError):  # the version is stored, and its caller must hear so
                self._change(self.get(key))
            return result

    def cancel(self, key: str) -> Job:
        self.get(key)
        try:
            return self.update(key, state="cancelled")
        except ConflictError:
            detail = f"The job has ended already, as {self.get(key).state}."
            raise ConflictError("job_finished", detail) from None

    @contextmanager
    def _unfinished(self, key: str) -> Iterator[Job]:
        """Holds off a cancel while the job changes, or while its model is stored."""
        with disk.locked(self.folder / ".lock"):
            job = self.get(key)
            if job.finished:
                raise cancelled_error()
            yield job

    def _change(self, job: Job, **changes: Any) -> Job:
        job = Job.model_validate(job.model_dump() | changes)
        self._write(job)
        if job.finished:
            (self.queue / job.id).unlink(missing_ok=True)
        return job

    def _write(self, job: Job) -> None:
        data = job.model_dump_json().encode()
        disk.write_atomically(self.folder / f"{job.id}.json", data, durable=job.finished)

    def _read(self, key: str) -> Job:
        with suppress(FileNotFoundError, ValidationError):
            if _ID.fullmatch(key):
                return Job.model_validate_json((self.folder / f"{key}.json").read_bytes())
        raise NotFoundError("unknown_job", f"There is no job {quote(key)}.")

    def _keys(self) -> list[str]:
        stems = (name.removesuffix(".json") for name in _names(self.folder))
        return [stem for stem in stems if _ID.fullmatch(stem)]

    def _waiting(self) -> Iterator[str]:
        return filter(self._is_locked, _names(self.queue))

    def _is_locked(self, key: str) -> bool:
        try:
            with (self.queue / key).open("rb") as ticket:
                return not disk.try_lock(ticket.fileno(), fcntl.LOCK_SH)
        except FileNotFoundError:
            return False

    def _settle(self) -> None:
        """Write down how the jobs ended whose tickets were left behind."""
        for key in _names(self.queue):
            if not self._is_locked(key):
                with suppress(NotFoundError):
                    self._write(self.get(key))
                (self.queue / key).unlink(missing_ok=True)

    def _prune(self) -> None:
        self._settle()
        waiting, keys = set(self._waiting()), self._keys()
        oldest = f"{time.time_ns() - KEPT_SECONDS * 10**9:016x}"
        for index, key in enumerate(keys):
            if key not in waiting and (key < oldest or index <= len(keys) - KEPT_JOBS):
                (self.folder / f"{key}.json").unlink()


def _names(folder: Path) -> list[str]:
    return sorted(os.listdir(folder)) if folder.is_dir() else []
