"""The one middleware: it checks the caller, names errors, and counts every request."""

import time
from collections.abc import Awaitable, Sequence

from fastapi import Request
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.access import Access
from app.api.errors import error_response
from app.api.metrics import Metrics


class Gate:
    def __init__(
        self, app: ASGIApp, access: Access, metrics: Metrics, direct: Sequence[APIRoute]
    ) -> None:
        """`direct` are POST routes that take only the request. Their endpoints are called from
        here, since FastAPI's routing and dependency solving would cost more than a prediction."""
        self.app, self.access, self.metrics, self.direct = app, access, metrics, direct

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        began, status = time.perf_counter(), 0
        scope["logitd.path"] = path = scope["path"].removeprefix(scope.get("root_path", ""))
        scope["logitd.headers"] = headers = dict(scope["headers"])

        def watched(message: Message) -> Awaitable[None]:
            nonlocal status
            status = message.get("status", status)
            return send(message)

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
        except Exception as failure:
            if status:
                raise
            await error_response(path, failure)(scope, receive, watched)
        finally:
            route_path = getattr(scope.get("route"), "path", "other")
            self.metrics.count_request(
                route_path, scope["method"], status, time.perf_counter() - began
            )
