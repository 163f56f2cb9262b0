"""Routes that take a table and change nothing."""

from fastapi import APIRouter, Request, Response

from app.api.bodies import receive_table
from app.api.errors import documented
from app.api.exchange import respond
from app.api.media import wants_csv
from app.api.openapi import EXAMPLE_MODEL, takes
from app.model.description import Evaluation
from app.service import scoring
from app.service.preview import Preview
from app.service.preview import preview as preview_table
from app.service.schemas import EvaluateRequest, Prediction, PredictRequest, WithRows

router = APIRouter(tags=["predicting"])


@router.post(
    "/predict",
    response_model=Prediction,
    responses=documented(404, 413, 415, gives="text/csv"),
    openapi_extra=takes(
        PredictRequest,
        {
            "One row": {"model": EXAMPLE_MODEL, "features": [[3, 7]]},
            "With reasons": {"model": EXAMPLE_MODEL, "features": [[3, 7], [2, 1]], "explain": 2},
        },
    ),
)
async def predict(request: Request) -> Response:
    """Each row's class and probabilities; as CSV with `Accept: text/csv`."""
    as_csv = wants_csv(request.scope["logitd.headers"].get(b"accept", b""))
    task = scoring.predict_as_csv if as_csv else scoring.predict
    return await respond(request, task, await receive_table(request), light=True)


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
    return await respond(request, scoring.evaluate, await receive_table(request))


@router.post(
    "/preview",
    response_model=Preview,
    responses=documented(413, 415),
    openapi_extra=takes(WithRows, {"Named columns": {"features": [{"age": 23, "plan": "basic"}]}}),
)
async def preview(request: Request) -> Response:
    """A table's columns as training would read them, going by its first rows."""
    return await respond(request, preview_table, await receive_table(request))
