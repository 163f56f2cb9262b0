"""Routes that take a table and change nothing."""

from fastapi import APIRouter, Request, Response

from app.api.bodies import receive_table
from app.api.errors import documented
from app.api.exchange import respond, server_of
from app.api.openapi import takes
from app.model.description import Evaluation
from app.service import scoring
from app.service.preview import Preview
from app.service.schemas import EvaluateRequest, Prediction, PredictRequest, WithRows

router = APIRouter(tags=["predicting"])

_AS_CSV = {"accept": "csv"}


@router.post(
    "/predict",
    response_model=Prediction,
    responses=documented(404, 413, 415, gives="text/csv"),
    openapi_extra=takes(
        PredictRequest,
        {
            "One row": {"features": [[3, 7]]},
            "With reasons": {"features": [[3, 7], [2, 1]], "explain": 2},
        },
    ),
)
async def predict(request: Request) -> Response:
    """Each row's class and probabilities; as CSV with `Accept: text/csv`."""
    server, accept = server_of(request), request.scope["logitd.headers"].get(b"accept", b"")
    submission = await receive_table(
        request, server.max_body, _AS_CSV if _wants_csv(accept) else {}
    )
    return await respond(server, scoring.predict, submission)


@router.post(
    "/models/{model}/evaluate",
    response_model=Evaluation,
    responses=documented(404, 413, 415),
    openapi_extra=takes(
        EvaluateRequest, {"Labelled rows": {"features": [[3, 7], [2, 1]], "labels": [1, 0]}}
    ),
)
async def evaluate(request: Request) -> Response:
    """How well a version does on a labelled table, say before it is promoted."""
    server = server_of(request)
    submission = await receive_table(request, server.max_body, request.path_params)
    return await respond(server, "app.service.scoring:evaluate", submission)


@router.post(
    "/preview",
    response_model=Preview,
    responses=documented(413, 415),
    openapi_extra=takes(WithRows, {"Named columns": {"features": [{"age": 23, "plan": "basic"}]}}),
)
async def preview(request: Request) -> Response:
    """A table's columns as training would read them, going by its first rows."""
    server = server_of(request)
    submission = await receive_table(request, server.max_body, {})
    return await respond(server, "app.service.preview:preview", submission)


def _wants_csv(accept: bytes) -> bool:
    """Whether CSV is named, and ahead of JSON."""
    return b"text/csv" in accept.lower().partition(b"application/json")[0]
