"""Routes that tell how the service is doing."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from app import __version__
from app.api.errors import documented
from app.api.exchange import server_of
from app.options import Schema

router = APIRouter(tags=["status"])


class Health(Schema):
    status: Literal["ok"]
    """The worker is ready for requests."""
    version: str
    """The release of logitd."""


@router.get("/health")
async def health() -> Health:
    """Readiness. It needs no key."""
    return Health(status="ok", version=__version__)


@router.get("/metrics", responses=documented(gives="text/plain"), response_class=Response)
def metrics(request: Request) -> Response:
    """Prometheus metrics, summed over all workers."""
    server = server_of(request)
    text = server.metrics.render(server.service.jobs.counts(), server.service.registry.has)
    return Response(text, media_type="text/plain; version=0.0.4")
