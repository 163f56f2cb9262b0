"""What the routes share: reaching the service, and turning its reply into a response."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Sequence
from typing import IO, Annotated, NamedTuple, TypeVar

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.requests import ClientDisconnect

from app.api.media import JSON
from app.api.metrics import Metrics
from app.api.openapi import path_field
from app.disk import close_aside
from app.service.calls import Chunk, Extent, Task, size_of
from app.service.service import Service, Submission

R = TypeVar("R")

CHUNK = 1 << 16

ModelPath = Annotated[str, path_field("model")]
VersionPath = Annotated[int, path_field("version")]


class Server(NamedTuple):
    service: Service
    metrics: Metrics


def server_of(request: Request) -> Server:
    server: Server = request.scope["app"].state["server"]
    return server


def link(request: Request, path: str) -> str:
    """One of our paths as callers see it, behind any proxy."""
    return f"{request.scope.get('root_path', '')}{path}"


def json_response(body: bytes, status: int = 200, location: str | None = None) -> Response:
    return Response(body, status, {"Location": location} if location else None, JSON)


async def respond(
    request: Request, task: Task, submission: Submission, *, light: bool = False
) -> Response:
    """A task that is `light` needs no library of the helpers', and is first tried in the worker."""
    service, metrics = server_of(request)
    reply, file = service.try_inline(task, submission) if light else None, None
    if reply is None:
        reply, file = await while_connected(request, service.in_helper(task, submission))
    if reply.usage:
        metrics.count_rows(reply.usage)
    if file and any(isinstance(chunk, Extent) for chunk in reply.chunks):
        headers = {**(reply.headers or {}), "Content-Length": str(size_of(reply.chunks))}
        return StreamingResponse(_stream(reply.chunks, file), 200, headers, reply.media_type)
    if file:
        file.close()
    return Response(b"".join(reply.chunks), 200, reply.headers, reply.media_type)  # type: ignore[arg-type]


async def while_connected(request: Request, work: Awaitable[R]) -> R:
    """The work's result. It is cancelled if the caller goes, whose body must have been read."""

    async def departure() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, gone = asyncio.ensure_future(work), asyncio.create_task(departure())
    try:
        await asyncio.wait((working, gone), return_when=asyncio.FIRST_COMPLETED)
    finally:
        gone.cancel()
        if working.cancel():
            await asyncio.wait([working])
    if working.cancelled():
        raise ClientDisconnect
    return working.result()


async def _stream(chunks: Sequence[Chunk], file: IO[bytes]) -> AsyncIterator[bytes]:
    try:
        for chunk in chunks:
            if isinstance(chunk, bytes):
                yield chunk
                continue
            for done in range(0, chunk.size, 2 * CHUNK):
                yield os.pread(file.fileno(), min(2 * CHUNK, chunk.size - done), chunk.start + done)
                await asyncio.sleep(0)
    finally:
        close_aside(file)
