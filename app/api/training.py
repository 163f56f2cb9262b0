"""Routes that train, at once or as a job."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from app.api.bodies import receive_table
from app.api.errors import documented
from app.api.exchange import json_response, link, server_of, while_connected
from app.api.openapi import EXAMPLE_MODEL, takes
from app.errors import LogitdError
from app.jobs.runner import Running
from app.jobs.store import Job
from app.model.description import Description
from app.options import Schema
from app.service.schemas import TrainRequest

router = APIRouter(tags=["training"])

JobPath = Annotated[str, Path(alias="id", description="The job's id.")]

# Both have two number columns and the same classes, so later examples suit either version.
_ROWS = {"features": [[1, 2], [2, 2], [3, 3], [3, 8]], "labels": [1, 0, 0, 1]}
_NAMED = [
    {"years": years, "calls": calls, "left": left}
    for years, calls, left in [(1, 2, 1), (2, 2, 0), (3, 3, 0), (None, 8, 1)]
]
_TAKES = takes(
    TrainRequest,
    {
        "Rows of numbers": {"model": EXAMPLE_MODEL, **_ROWS},
        "Named columns": {"model": EXAMPLE_MODEL, "target": "left", "features": _NAMED},
    },
)


class JobList(Schema):
    jobs: list[Job]
    """Newest first."""


@router.post(
    "/train",
    status_code=201,
    response_model=Description,
    responses=documented(409, 413, 415, 429),
    openapi_extra=_TAKES,
)
async def train(request: Request) -> Response:
    """Fit a model to a labelled table, store it as the next version, and describe it.

    It is cancelled if the caller leaves; /jobs trains with nobody waiting.
    """
    service = server_of(request).service
    job, running = await _submit(request)
    try:
        outcome = await while_connected(request, asyncio.shield(running))
    finally:
        if not running.done():
            await service.abandon(job)
    if isinstance(outcome, LogitdError):
        raise outcome
    name, version, description = outcome
    description = description or await asyncio.to_thread(service.describe, name, version)
    return json_response(description, 201, link(request, f"/models/{name}/versions/{version}"))


@router.post("/jobs", status_code=202, responses=documented(413, 415, 429), openapi_extra=_TAKES)
async def start_job(request: Request, response: Response) -> Job:
    """Take the same request as /train, and answer before the training is done."""
    job, _ = await _submit(request)
    response.headers["Location"] = link(request, f"/jobs/{job.id}")
    return job


@router.get("/jobs", responses=documented())
def list_jobs(request: Request) -> JobList:
    """The last 1,000 jobs of the last 7 days, with those of /train."""
    return JobList(jobs=server_of(request).service.jobs.all())


@router.get("/jobs/{id}", responses=documented(404))
def get_job(request: Request, key: JobPath) -> Job:
    """A job's state and progress."""
    return server_of(request).service.jobs.get(key)


@router.delete("/jobs/{id}", responses=documented(404, 409))
def cancel_job(request: Request, key: JobPath) -> Job:
    """Cancel a job that has not ended. Its process is stopped, and nothing is stored."""
    return server_of(request).service.jobs.cancel(key)


async def _submit(request: Request) -> tuple[Job, Running]:
    service = server_of(request).service
    service.jobs.check_room()  # before a long upload, and again after it
    return await service.submit_training(await receive_table(request))
