"""The one middleware: it checks the caller, names errors, and counts every request."""

import asyncio
import re
import time
from collections.abc import Awaitable, Sequence
from functools import partial
from typing import Any

from fastapi import Request
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.access import Access
from app.api.errors import error_response
from app.api.metrics import Metrics
from app.errors import UnavailableError

CALLER_GONE = 499
"""The status that is counted where nobody is left to answer, as in nginx."""
FAREWELL_SECONDS = 2
"""For the requests that a shutdown cuts off to stop their work and say so."""

_ORIGIN = re.compile(rb"^https?://[^/]*")


class Gate:
    def __init__(
        self, app: ASGIApp, access: Access, metrics: Metrics, direct: Sequence[APIRoute], root: str
    ) -> None:
        """`direct` are POST routes that take only the request. Their endpoints are called from
        here, since FastAPI's routing and dependency solving would cost more than a prediction.
        `root` is the prefix that a proxy has stripped."""
        self.app, self.access, self.metrics, self.direct = app, access, metrics, direct
        self.root, self.in_flight = root, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, partial(self._lifespan_event, receive), send)
            return
        began, status = time.perf_counter(), 0
        scope["logitd.path"] = path = scope["path"].removeprefix(scope.get("root_path", ""))
        scope["logitd.headers"] = headers = dict(scope["headers"])
        if self.root:
            scope["root_path"], scope["path"] = self.root, self.root + path

        def watched(message: Message) -> Awaitable[None]:
            nonlocal status
            status = message.get("status", status)
            return send(_without_origin(message) if message.get("status") == 307 else message)

        self.in_flight += 1
        try:
            self.access.check(scope, path, headers)
            for route in self.direct if scope["method"] == "POST" else ():
                if match := route.path_regex.match(path):
                    scope["route"], scope["path_params"] = route, match.groupdict()
                    response = await route.endpoint(Request(scope, receive))
                    status = response.status_code
                    await response(scope, receive, send)
                    break
            else:
                await self.app(scope, receive, watched)
        except ClientDisconnect:
            status = CALLER_GONE
        except (Exception, asyncio.CancelledError) as failure:
            if status:
                raise
            error = failure if isinstance(failure, Exception) else _shutdown_error()
            await error_response(path, error)(scope, receive, watched)
        finally:
            self.in_flight -= 1
            route_path = getattr(scope.get("route"), "path", "other")
            self.metrics.count_request(
                route_path, scope["method"], status, time.perf_counter() - began
            )

    async def _lifespan_event(self, receive: Receive) -> Message:
        """The server exits once the app has shut down, without waiting for those it cancelled."""
        event = await receive()
        deadline = time.monotonic() + FAREWELL_SECONDS
        while self.in_flight and time.monotonic() < deadline:  # noqa: ASYNC110 - only at the exit
            await asyncio.sleep(0.01)
        return event


def outermost_gate(stack: Any) -> Gate:
    """Drops the layers that FastAPI puts around it. They have nothing to catch, and cost time."""
    return stack if isinstance(stack, Gate) else outermost_gate(stack.app)


def _shutdown_error() -> UnavailableError:
    return UnavailableError("shutting_down", "The service is stopping. Send the request again.")


def _without_origin(redirect: Message) -> Message:
    """The redirect of a trailing slash names our own address, which a proxy's callers lack."""
    headers = [
        (name, _ORIGIN.sub(b"", value) if name == b"location" else value)
        for name, value in redirect["headers"]
    ]
    return {**redirect, "headers": headers}
