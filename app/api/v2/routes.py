"""The protocol's routes."""

from fastapi import APIRouter, Request, Response

from app import __version__
from app.api.bodies import receive
from app.api.errors import documented
from app.api.exchange import ModelPath, VersionPath, respond, server_of
from app.api.openapi import takes
from app.api.v2.infer import HEADER_LENGTH, infer
from app.api.v2.schemas import (
    InferRequest,
    InferResponse,
    ModelMetadata,
    ServerMetadata,
    TensorMetadata,
    V2Error,
)
from app.api.v2.tensors import label_type
from app.service.calls import Call
from app.tables.names import is_positional

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])

_ERRORS = documented(404, schema=V2Error)
_LENGTH = HEADER_LENGTH.lower().encode()
_EXAMPLE = {"inputs": [{"name": "features", "shape": [1, 2], "datatype": "FP64", "data": [3, 7]}]}


@router.get("", responses=documented(schema=V2Error))
async def server_metadata() -> ServerMetadata:
    """The server's name, release and extensions."""
    return ServerMetadata(name="logitd", version=__version__, extensions=["binary_tensor_data"])


@router.get("/health/live")
async def server_live() -> dict[str, bool]:
    """Liveness. It needs no key."""
    return {"live": True}


@router.get("/health/ready")
async def server_ready() -> dict[str, bool]:
    """Readiness. It needs no key."""
    return {"ready": True}


@router.get("/models/{model}", responses=_ERRORS)
async def model_metadata(request: Request, model: ModelPath) -> ModelMetadata:
    """The live version's inputs and outputs."""
    return _metadata(request, model, None)


@router.get("/models/{model}/versions/{version}", responses=_ERRORS)
async def version_metadata(
    request: Request, model: ModelPath, version: VersionPath
) -> ModelMetadata:
    """One version's inputs and outputs."""
    return _metadata(request, model, version)


@router.get("/models/{model}/ready", responses=_ERRORS)
async def model_ready(request: Request, model: ModelPath) -> dict[str, str | bool]:
    """Whether the live version can be served; an error if not."""
    return {"name": _metadata(request, model, None).name, "ready": True}


@router.get("/models/{model}/versions/{version}/ready", responses=_ERRORS)
async def version_ready(
    request: Request, model: ModelPath, version: VersionPath
) -> dict[str, str | bool]:
    """Whether one version can be served; an error if not."""
    return {"name": _metadata(request, model, version).name, "ready": True}


async def run_inference(request: Request) -> Response:
    """Predict from JSON or binary tensors."""
    extras = dict(request.path_params)
    if (length := request.scope["logitd.headers"].get(_LENGTH)) is not None:
        extras["length"] = length.decode("latin-1")
    # Triton's client sends no Content-Type, so none is asked for.
    submission = await receive(request, Call(True, (), b"", extras))
    return await respond(request, infer, submission, light=True)


for _path in ("/models/{model}/infer", "/models/{model}/versions/{version}/infer"):
    router.post(
        _path,
        response_model=InferResponse,
        responses=documented(404, 413, 415, schema=V2Error, gives="application/octet-stream"),
        openapi_extra=takes(InferRequest, {"One row": _EXAMPLE}, table=False),
    )(run_inference)


def _metadata(request: Request, name: str, version: int | None) -> ModelMetadata:
    registry = server_of(request).service.registry
    model = registry.load(name, version).model
    features = model.schema.features
    if all(is_positional(f.name) and f.kind in ("number", "unused") for f in features):
        inputs = [TensorMetadata(name="features", datatype="FP64", shape=[-1, len(features)])]
    else:
        inputs = [
            TensorMetadata(
                name=f.name, datatype="FP64" if f.kind == "number" else "BYTES", shape=[-1]
            )
            for f in features
            if f.kind != "unused"
        ]
    outputs = [
        TensorMetadata(name="predictions", datatype=label_type(model), shape=[-1]),
        TensorMetadata(
            name="probabilities", datatype="FP64", shape=[-1, len(model.classes.values)]
        ),
    ]
    versions = list(map(str, registry.state(name).versions))
    return ModelMetadata(
        name=name, versions=versions, platform="logitd", inputs=inputs, outputs=outputs
    )
