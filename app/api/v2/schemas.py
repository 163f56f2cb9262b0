"""The protocol's messages. It asks that unknown keys be allowed."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, SkipValidation

from app.options import Name, Schema, Threshold

Datatype = Literal[
    "BOOL", "BYTES", "FP16", "FP32", "FP64",
    "INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64",
]  # fmt: skip
Size = Annotated[int, Field(ge=0, lt=1 << 40)]


class Message(Schema):
    model_config = ConfigDict(extra="ignore")


class Parameters(Message):
    binary_data_size: Size | None = None
    """The tensor's bytes follow the JSON, and are this many."""
    binary_data: bool | None = None
    """Whether to send this output as binary."""
    binary_data_output: bool = False
    """Whether to send outputs as binary by default."""
    threshold: Threshold | None = None
    """Of two classes, predict the positive one from this probability."""


class Tensor(Message):
    name: Name
    """An input is the matrix `features`, or one named column."""
    shape: Annotated[list[Size], Field(max_length=2)]
    """[rows, columns] for the matrix; [rows] or [rows, 1] for a column."""
    datatype: Datatype
    """BYTES is UTF-8 text."""
    parameters: Parameters | None = None
    """For binary data."""
    data: SkipValidation[list[Any] | None] = None
    """Row by row, flat or nested; null says missing."""


class WantedOutput(Message):
    name: Literal["predictions", "probabilities"]
    """The output."""
    parameters: Parameters | None = None
    """For binary data."""


class InferRequest(Message):
    id: Name | None = None
    """Echoed in the reply."""
    inputs: Annotated[list[Tensor], Field(min_length=1, fail_fast=True)]
    """One matrix, or one tensor per named column."""
    outputs: Annotated[list[WantedOutput], Field(max_length=2)] | None = None
    """Both, if not given."""
    parameters: Parameters | None = None
    """For binary data, and the threshold."""


class InferResponse(Message):
    model_name: str
    """The model's name."""
    model_version: str
    """The version that answered."""
    id: str | None = None
    """The request's."""
    parameters: dict[str, str]
    """`classes`, as JSON, gives the order of the probabilities; `notes` gives any notes' codes."""
    outputs: list[Tensor]
    """`predictions` is [rows] and `probabilities` is [rows, classes]."""


class TensorMetadata(Message):
    name: str
    """The tensor's name."""
    datatype: Datatype
    """Its type."""
    shape: list[int]
    """-1 stands for the number of rows."""


class ModelMetadata(Message):
    name: str
    """The model's name."""
    versions: list[str]
    """Every stored version."""
    platform: str
    """logitd."""
    inputs: list[TensorMetadata]
    """The matrix for a model of unnamed numbers; otherwise its used columns."""
    outputs: list[TensorMetadata]
    """`predictions` and `probabilities`."""


class ServerMetadata(Message):
    name: str
    """logitd."""
    version: str
    """The release."""
    extensions: list[str]
    """binary_tensor_data."""


class V2Error(Message):
    error: str
    """The cause, the place and the mend."""
