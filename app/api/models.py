"""Routes that list, describe, promote and delete models."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.responses import StreamingResponse

from app.api.bodies import receive
from app.api.errors import documented
from app.api.exchange import ModelPath, VersionPath, json_response, server_of
from app.api.media import wants_csv
from app.api.openapi import path_field, takes
from app.errors import TooLargeError
from app.limits import MB
from app.model.description import CurveReport, Description, Effects
from app.options import Promotion, parse
from app.service.calls import Call
from app.service.catalogue import ModelList, list_effects, list_models
from app.service.coefficients import CoefficientPage, Paging, csv_lines, json_page
from app.tables.readers.json_rows import read_fields

router = APIRouter(prefix="/models", tags=["models"])

_ERRORS = documented(404)


@router.get("", responses=documented())
def models(request: Request) -> ModelList:
    """Every model, with its versions."""
    return list_models(server_of(request).service.registry)


@router.get("/{model}/versions/{version}/curves", response_model=CurveReport, responses=_ERRORS)
def curves(request: Request, model: ModelPath, version: VersionPath) -> Response:
    """Calibration bins, results by threshold, and ROC curves."""
    return json_response(server_of(request).service.registry.read(model, version)[2].curves)


@router.get("/{model}/versions/{version}/effects", response_model=Effects, responses=_ERRORS)
def effects(request: Request, model: ModelPath, version: VersionPath) -> Response:
    """Each column's and pair's effect on the score, as a table."""
    return json_response(list_effects(server_of(request).service.registry.read(model, version)[2]))


@router.get(
    "/{model}/versions/{version}/coefficients",
    response_model=CoefficientPage,
    responses={200: {"content": {"text/csv": {}}}, **_ERRORS},
)
def coefficients(
    request: Request, model: ModelPath, version: VersionPath, paging: Annotated[Paging, Query()]
) -> Response:
    """Every coefficient, a page at a time; or as CSV, with `Accept: text/csv`."""
    stored = server_of(request).service.registry.read(model, version)[2]
    if wants_csv(request.scope["logitd.headers"].get(b"accept", b"")):
        return StreamingResponse(csv_lines(stored, paging), media_type="text/csv")
    return json_response(json_page(stored, paging))


@router.put(
    "/{model}/live",
    response_model=Description,
    responses=documented(404, 413, 415),
    openapi_extra=takes(Promotion, {"Roll back": {"version": 1}}, table=False),
)
async def promote(request: Request) -> Response:
    """Promote a version, or roll back to one. Every worker serves it once this has answered."""
    try:
        call = (await receive(request, Call(True, (), b"", {}), MB)).call
    except TooLargeError as error:
        detail = 'The body is larger than 1 MB. It need only be like {"version": 1}.'
        raise TooLargeError(error.code, detail) from None
    version = parse(Promotion, read_fields(call.read(), 0)).version
    service = server_of(request).service
    return json_response(
        await run_in_threadpool(service.promote, request.path_params["model"], version)
    )


# /docs lists routes by path, in this order. Those that delete come last, so that its examples run.
@router.get("/{model}/versions/{version}", response_model=Description, responses=_ERRORS)
def one_version(request: Request, model: ModelPath, version: VersionPath) -> Response:
    """One version's description."""
    return json_response(server_of(request).service.describe(model, version))


@router.delete("/{model}/versions/{version}", status_code=204, responses=documented(404, 409))
def delete_version(
    request: Request, model: ModelPath, version: Annotated[int, path_field("version", 2)]
) -> None:
    """Delete a version that is not live."""
    server_of(request).service.delete(model, version)


@router.get("/{model}", response_model=Description, responses=_ERRORS)
def live_version(request: Request, model: ModelPath) -> Response:
    """The live version's description."""
    return json_response(server_of(request).service.describe(model, None))


@router.delete("/{model}", status_code=204, responses=_ERRORS)
def delete_model(request: Request, model: ModelPath) -> None:
    """Delete every version. Their numbers are never given again."""
    server_of(request).service.delete(model, None)
