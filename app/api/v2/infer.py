"""One inference: the protocol's request in, the same answers as /predict's, its reply out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import simdjson
from pydantic import ValidationError

from app.api.v2.schemas import Datatype, InferRequest, Parameters
from app.api.v2.tensors import label_type, to_bytes, to_table
from app.errors import BadInputError, NotFoundError, quote
from app.limits import check_columns
from app.notes import Note, codes_of
from app.options import PredictOptions
from app.registry.store import Loaded
from app.service.answers import Answers, score
from app.service.calls import Call, Chunk, Context, Reply, size_of
from app.service.json_reply import dumps, items, with_commas
from app.tables.readers.json_rows import parse_json, plain

HEADER_LENGTH = "Inference-Header-Content-Length"

_OUTPUTS = ("predictions", "probabilities")
_NO_PARAMETERS = Parameters()
_TENSOR_FIELDS = ("name", "shape", "datatype", "parameters")


def infer(context: Context, call: Call) -> Reply | None:
    loaded = context.registry.load(call.extras["model"], version_of(call.extras.get("version")))
    body = call.read()
    length = _header_length(call.extras.get("length"), len(body))
    request = _read(body[:length])
    table = to_table(request.inputs, memoryview(body)[length:], loaded.model)
    parameters = request.parameters or _NO_PARAMETERS
    outputs: dict[str, bool] = {
        output.name: _is_binary(output.parameters, parameters) for output in request.outputs or ()
    } or dict.fromkeys(_OUTPUTS, parameters.binary_data_output)
    options = _options(parameters.threshold)
    writer = TensorWriter(loaded, options, request.id or "", table.rows, outputs)
    return score(context, writer, [table], table.rows, {})


@dataclass(slots=True)
class TensorWriter:
    loaded: Loaded
    options: PredictOptions
    request_id: str
    rows: int
    outputs: dict[str, bool]
    """Those that are wanted, and whether as binary."""

    def write_rows(self, answers: Answers) -> list[bytes]:
        lists, labels = [], self.loaded.model.labels
        for name, binary in self.outputs.items():
            values = labels[answers.decisions] if name == "predictions" else answers.probabilities.T
            lists.append(
                to_bytes(values, self._about(name)[0]) if binary else items(values.ravel())
            )
        return lists

    def finish(self, shares: Sequence[Sequence[Chunk]], notes: list[Note]) -> Reply:
        name, version, model = self.loaded
        about = {"classes": dumps(model.classes.values).decode()}
        if notes:
            about["notes"] = codes_of(notes)
        reply = {"model_name": name, "model_version": str(version), "id": self.request_id}
        head: list[Chunk] = [dumps({**reply, "parameters": about})[:-1] + b',"outputs":[']
        blobs: list[Chunk] = []
        for (output, binary), own in zip(self.outputs.items(), shares, strict=True):
            datatype, shape = self._about(output)
            tensor: dict[str, Any] = {"name": output, "datatype": datatype, "shape": shape}
            if binary:
                blobs += own
                head.append(dumps(tensor | {"parameters": {"binary_data_size": size_of(own)}}))
            else:
                if datatype == "BYTES":
                    tensor["parameters"] = {"content_type": "str"}
                head += (dumps(tensor)[:-1] + b',"data":[', *with_commas(own), b"]}")
            head.append(b",")
        head[-1] = b"]}"
        if not blobs:
            return Reply(head)
        return Reply(head + blobs, "application/octet-stream", {HEADER_LENGTH: str(size_of(head))})

    def _about(self, output: str) -> tuple[Datatype, list[int]]:
        """An output's type and shape."""
        if output == "predictions":
            return label_type(self.loaded.model), [self.rows]
        return "FP64", [self.rows, len(self.loaded.model.classes.values)]


@lru_cache(maxsize=16)
def _options(threshold: float | None) -> PredictOptions:
    return PredictOptions(threshold=threshold)


def _is_binary(own: Parameters | None, common: Parameters) -> bool:
    return common.binary_data_output if own is None or own.binary_data is None else own.binary_data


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
