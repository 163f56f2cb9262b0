"""The page, its files, the sample, and a model's plots."""

from html import escape
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi import Path as InPath
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles

from app.api.errors import documented
from app.api.exchange import ModelPath, VersionPath, link, respond
from app.service.calls import Call
from app.service.service import Submission
from app.web.tasks import draw_plot

router = APIRouter(tags=["page"])

Plot = Literal["loss", "odds", "effect", "roc", "calibration", "confusion", "scores", "boundary"]

_FILES = Path(__file__).parent / "static"
_TERM = "For `effect`: a column, or two joined by a colon. Without it, the strongest."
_POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'self'"


def mount_files(app: FastAPI) -> None:
    app.mount("/static", StaticFiles(directory=_FILES))


@router.get("/", include_in_schema=False)
def page(request: Request) -> Response:
    """Its links are relative, and a proxy may serve it at its prefix without the last slash."""
    text = (_FILES / "index.html").read_text("utf-8")
    if (root := link(request, "/")) != "/":
        text = text.replace("<head>", f'<head><base href="{escape(root)}" />')
    return HTMLResponse(text, headers={"Content-Security-Policy": _POLICY})


@router.get("/sample.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
async def sample() -> Response:
    """The Wisconsin diagnostic breast cancer data; the target is `diagnosis`. It needs no key.

    By W. Wolberg, O. Mangasarian and N. Street (UCI Machine Learning Repository, CC BY 4.0).
    """
    return FileResponse(_FILES / "sample.csv", media_type="text/csv")


@router.get(
    "/models/{model}/versions/{version}/plots/{plot}",
    response_class=Response,
    responses=documented(404, gives="image/svg+xml"),
)
async def plot(
    request: Request,
    model: ModelPath,
    version: VersionPath,
    plot: Annotated[
        Plot,
        InPath(
            description="`boundary` is for models of two number features.",
            openapi_examples={"roc": {"value": "roc"}},
        ),
    ],
    term: Annotated[str | None, Query(description=_TERM)] = None,
) -> Response:
    """One picture of a version, as SVG; from held-out rows where there are such."""
    extras = {"model": model, "version": str(version), "plot": plot}
    call = Call(True, (), b"", extras | ({"term": term} if term else {}))
    return await respond(request, draw_plot, Submission(call))
