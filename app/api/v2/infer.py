"""One inference: the protocol's request in, the same answers as /predict's, its reply out."""

from typing import Any

import simdjson
from pydantic import ValidationError

from app.api.v2.schemas import Datatype, InferRequest, Parameters
from app.api.v2.tensors import label_type, to_bytes, to_table
from app.errors import BadInputError, NotFoundError, quote
from app.limits import check_columns
from app.notes import codes_of
from app.options import PredictOptions
from app.service.answers import answer, check_reply, usage
from app.service.calls import Call, Context, Reply
from app.service.json_reply import dumps
from app.tables.readers.json_rows import parse_json, plain

HEADER_LENGTH = "Inference-Header-Content-Length"

_OUTPUTS = ("predictions", "probabilities")
_TENSOR_FIELDS = ("name", "shape", "datatype", "parameters")


def infer(context: Context, call: Call) -> Reply:
    loaded = context.registry.load(call.extras["model"], version_of(call.extras.get("version")))
    body, model = call.read(), loaded.model
    length = _header_length(call.extras.get("length"), len(body))
    request = _read(body[:length])
    table = to_table(request.inputs, memoryview(body)[length:], model)
    parameters = request.parameters or Parameters()
    options = PredictOptions(threshold=parameters.threshold)
    check_reply(context, model, table.rows, options)
    answers = answer(model, table, options, {})

    tensors: dict[str, tuple[Datatype, Any]] = {
        "predictions": (label_type(model), model.labels[answers.decisions]),
        "probabilities": ("FP64", answers.probabilities.T),
    }
    wanted: dict[str, Parameters | None] = {
        output.name: output.parameters for output in request.outputs or ()
    } or dict.fromkeys(_OUTPUTS)
    outputs, blobs = [], []
    for name, own in wanted.items():
        datatype, values = tensors[name]
        output: dict[str, Any] = {"name": name, "datatype": datatype, "shape": values.shape}
        if (
            parameters.binary_data_output
            if own is None or own.binary_data is None
            else own.binary_data
        ):
            blobs.append(to_bytes(values, datatype))
            output["parameters"] = {"binary_data_size": len(blobs[-1])}
        elif datatype == "BYTES":
            output |= {"parameters": {"content_type": "str"}, "data": values.tolist()}
        else:
            output["data"] = values.ravel()
        outputs.append(output)
    about = {"classes": dumps(model.classes.values).decode()}
    if notes := answers.counts.notes():
        about["notes"] = codes_of(notes)
    reply = {
        "model_name": loaded.name,
        "model_version": str(loaded.version),
        "id": request.id or "",
    }
    head = dumps({**reply, "parameters": about, "outputs": outputs})
    if blobs:
        headers = {HEADER_LENGTH: str(len(head))}
        return Reply(
            [head, *blobs], "application/octet-stream", headers, usage(loaded, answers.counts)
        )
    return Reply([head], usage=usage(loaded, answers.counts))


def version_of(text: str | None) -> int | None:
    if text is not None and not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise NotFoundError("unknown_version", f"There is no version {quote(text)}.")
    return None if text is None else int(text)


def _header_length(text: str | None, size: int) -> int:
    if text is None:
        return size
    if not (text.isascii() and text.isdecimal() and len(text) < 15 and int(text) <= size):
        raise BadInputError("invalid_tensor", f"{HEADER_LENGTH} must be from 0 to the body's size.")
    return int(text)


def _read(head: bytes) -> InferRequest:
    """Each tensor's `data` stays in the parser's form until its type is known."""
    document = parse_json(head)
    fields = {
        name: plain(document[name]) for name in ("id", "outputs", "parameters") if name in document
    }
    inputs = document.get("inputs")
    if isinstance(inputs, simdjson.Array):
        check_columns(len(inputs))
        fields["inputs"] = [
            {name: plain(tensor.get(name)) for name in _TENSOR_FIELDS}
            | {"data": tensor.get("data")}
            if isinstance(tensor, simdjson.Object)
            else None
            for tensor in inputs
        ]
    try:
        return InferRequest.model_validate(fields)
    except ValidationError as error:
        problem = error.errors(include_url=False, include_input=False)[0]
        place = ".".join(map(str, problem["loc"]))
        raise BadInputError("invalid_tensor", f"`{place}`: {problem['msg']}.") from None
