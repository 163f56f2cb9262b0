"""Puts the app together from settings. `uvicorn app.main:app` serves it."""

import asyncio
import logging
import multiprocessing
import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from threadpoolctl import threadpool_limits
from uvicorn.config import HTTP_PROTOCOLS

from app import __version__
from app.api import errors, models, openapi, scoring, status, training
from app.api.access import Access
from app.api.connection import STALL_SECONDS, Connection
from app.api.exchange import Server
from app.api.gate import Gate, outermost_gate
from app.api.metrics import Metrics
from app.api.v2 import routes as v2
from app.memory import settle_memory
from app.service.service import Service
from app.settings import Settings, from_environment
from app.web import routes as web

ORPHAN_GRACE_SECONDS = 3


def create_app(settings: Settings) -> FastAPI:
    metrics = Metrics()
    service = Service(settings, metrics.count_job)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, float]]:
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        logging.getLogger("logitd").setLevel(logging.INFO)
        _stop_with_the_supervisor()
        service.pool.open()
        settle_memory()
        with threadpool_limits(1):  # a worker is one core's worth; more cores take more workers
            yield {STALL_SECONDS: settings.max_stall_seconds}
        await service.close()

    app: FastAPI = FastAPIOffline(
        title="logitd",
        version=__version__,
        description=(
            "The examples run from top to bottom on a model of their own, "
            f"`{openapi.EXAMPLE_MODEL}`. /train and /jobs make its versions 1 and 2, and the last "
            "example deletes it. On a second round, enter the version numbers that they give."
        ),
        redoc_url=None,
        static_url="/static/docs",
        lifespan=lifespan,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # /metrics does this
        exception_handlers=dict.fromkeys((HTTPException, RequestValidationError), errors.handle),
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state["server"] = Server(service, metrics)
    for module in (training, scoring, v2, web, models, status):
        app.include_router(module.router)
    web.mount_files(app)
    openapi.complete(app)
    direct = [
        route
        for route in (*scoring.router.routes, *v2.router.routes)
        if isinstance(route, APIRoute) and route.endpoint in (scoring.predict, v2.run_inference)
    ]
    app.add_middleware(Gate, Access(settings), metrics, direct, settings.root_path)
    app.middleware_stack = outermost_gate(app.build_middleware_stack())
    return app


def _stop_with_the_supervisor() -> None:
    """One of several workers must not outlive a supervisor that was killed."""
    parent, loop = multiprocessing.parent_process(), asyncio.get_running_loop()
    if parent is None:
        return

    def stop() -> None:
        loop.remove_reader(parent.sentinel)
        loop.call_later(ORPHAN_GRACE_SECONDS, os._exit, 1)
        signal.raise_signal(signal.SIGTERM)

    loop.add_reader(parent.sentinel, stop)


app = create_app(from_environment())
# With one worker, `uvicorn app.main:app` picks its protocol after it has imported this.
HTTP_PROTOCOLS["auto"] = f"{Connection.__module__}:{Connection.__name__}"
