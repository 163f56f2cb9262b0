"""What the routes share: reaching the service, and turning its reply into a response."""

import asyncio
import os
from collections.abc import AsyncIterator
from typing import IO, Annotated, NamedTuple

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from app.api.bodies import CHUNK, JSON
from app.api.metrics import Metrics
from app.api.openapi import path_field
from app.disk import close_aside
from app.service.calls import INLINE_BYTES
from app.service.service import Service, Submission, Task

ModelPath = Annotated[str, path_field("model")]
VersionPath = Annotated[int, path_field("version")]


class Server(NamedTuple):
    service: Service
    metrics: Metrics
    max_body: int


def server_of(request: Request) -> Server:
    server: Server = request.scope["app"].state.server
    return server


def json_response(body: bytes, status: int = 200, location: str | None = None) -> Response:
    return Response(body, status, {"Location": location} if location else None, JSON)


async def respond(server: Server, task: Task | str, submission: Submission) -> Response:
    """A task that is given by name, as `module:function`, always runs in a helper."""
    reply = None if isinstance(task, str) else server.service.try_inline(task, submission)
    if reply:
        response = Response(b"".join(reply.chunks), 200, reply.headers, reply.media_type)
    else:
        name = task if isinstance(task, str) else f"{task.__module__}:{task.__name__}"
        reply, file = await server.service.in_helper(name, submission)
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        if size <= INLINE_BYTES:
            with file:
                response = Response(file.read(), 200, reply.headers, reply.media_type)
        else:
            headers = {**(reply.headers or {}), "Content-Length": str(size)}
            response = StreamingResponse(_stream(file), 200, headers, reply.media_type)
    if reply.usage:
        server.metrics.count_rows(reply.usage)
    return response


async def _stream(file: IO[bytes]) -> AsyncIterator[bytes]:
    try:
        while chunk := file.read(2 * CHUNK):
            yield chunk
            await asyncio.sleep(0)
    finally:
        close_aside(file)
