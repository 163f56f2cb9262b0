"""`logitd serve`."""

import os
import shutil
from collections.abc import Mapping

import uvicorn

from app.api.connection import Connection
from app.settings import PREFIX, from_environment, shared_folder

SHUTDOWN_SECONDS = 25
"""For requests in flight; a little less than the 30 that orchestrators commonly allow."""


def serve(flags: Mapping[str, object]) -> None:
    # Workers are new processes, and read their settings from the environment too.
    os.environ.update({PREFIX + name.upper(): str(value) for name, value in flags.items()})
    settings = from_environment()
    try:
        uvicorn.run(
            "app.main:app",
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            http=Connection,
            ws="none",
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
    finally:
        shutil.rmtree(shared_folder(), ignore_errors=True)
