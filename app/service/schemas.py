"""JSON bodies with rows in them, and the rules for their shapes."""

from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator, SkipValidation, WithJsonSchema, model_validator

from app.errors import BadInputError, counted
from app.notes import Note
from app.options import (
    EvaluateOptions,
    Label,
    PredictOptions,
    ReadOptions,
    Schema,
    TrainOptions,
    conflict,
)
from app.tables.names import named
from app.tables.numbers import Notation
from app.tables.readers.json_rows import read_rows
from app.tables.table import Table, from_columns

_CELL = {"type": ["number", "string", "boolean", "null"]}
_LISTS = {"type": "array", "minItems": 1, "items": {"type": "array", "minItems": 1, "items": _CELL}}
_OBJECTS = {
    "type": "array",
    "minItems": 1,
    "items": {"type": "object", "additionalProperties": _CELL},
}

Rows = Annotated[
    list[Table], PlainValidator(read_rows), WithJsonSchema({"anyOf": [_LISTS, _OBJECTS]})
]


class WithRows(ReadOptions):
    features: Rows | None = None
    """The rows: all lists of one length, or all objects. null says missing."""

    @model_validator(mode="after")
    def _name_columns(self) -> Self:
        if self.feature_names or self.decimal:
            self.features = self.features and list(map(self._as_told, self.features))
        return self

    def _as_told(self, table: Table) -> Table:
        if self.feature_names and not table.header.named:
            table = replace(table, header=table.header.renamed(self.feature_names))
        return replace(table, notation=Notation.from_option(self.decimal))


class WithLabels(WithRows):
    labels: SkipValidation[list[Label | None] | None] = None
    """One label per row: all whole numbers, all booleans or all text. Or name a `target`."""
    weights: SkipValidation[list[float] | None] = None
    """One weight per row, 0 or more. Weight 3 is the row three times."""

    @model_validator(mode="after")
    def _attach_columns(self) -> Self:
        for name in ("labels", "weights"):
            values = getattr(self, name)
            if values is not None:
                self._attach(name, values)
                setattr(self, name, [])  # the tables have them now
        return self

    def _attach(self, name: str, values: Any) -> None:
        tables = self.features or []
        rows = sum(table.rows for table in tables)
        if not isinstance(values, list) or len(values) != rows:
            has = (
                f"has {counted(len(values), 'value')}" if isinstance(values, list) else "is no list"
            )
            detail = f"`{name}` {has}, but `features` has {counted(rows, 'row')}. Give one per row."
            raise BadInputError("wrong_length", detail, [([name], detail)])
        for index, table in enumerate(tables):
            start = table.first_row
            column = from_columns(named((name,)), [values[start : start + table.rows]], start)
            beside: dict[str, Any] = {name: replace(column, sent=None)}
            tables[index] = replace(table, **beside)


class TrainRequest(TrainOptions, WithLabels):
    pass


class PredictRequest(PredictOptions, WithRows):
    pass


class EvaluateRequest(EvaluateOptions, WithLabels):
    pass


class Word(Schema):
    word: str
    """In lower case."""
    contribution: float
    """What it adds to the score that an empty text would get."""


class Contribution(Schema):
    feature: str
    """The column, or two joined by a colon."""
    value: float | str | list[float | str | None] | None
    """The row's value in it; of a pair, both values."""
    contribution: float
    """How far it moves the score from the average training row's."""
    words: list[Word] | None = None
    """Given for a text: the five words that moved the score most."""


class Explanation(Schema):
    of_class: Label = Field(alias="class")
    """The class whose score is explained: the positive one, or with more the predicted one."""
    base: float
    """The average training row's score."""
    contributions: list[Contribution]
    """The largest moves, largest first."""
    rest: float
    """All other moves. Base, contributions and rest sum to the score."""


class Prediction(Schema):
    """The reply's shape. It is written straight from arrays, and a test holds it to this."""

    model: str
    """The model's name."""
    version: int
    """The version that answered."""
    classes: list[Label]
    """The order of `probabilities`."""
    predictions: list[Label]
    """A label per row."""
    probabilities: list[list[float]]
    """Per row, each class's probability."""
    probabilities_low: list[list[float]] | None = None
    """If asked for: the lower end of each probability's 95% interval."""
    probabilities_high: list[list[float]] | None = None
    """The upper end."""
    scores: list[list[float]] | None = None
    """If asked for: per row the log-odds, or with more classes one score each."""
    explanations: list[Explanation] | None = None
    """If asked for: one per row."""
    kept: dict[str, list[Any]] | None = None
    """If asked for: the columns named in `keep`, as they were sent."""
    notes: list[Note]
    """What was skipped, filled in or not known."""


def check_labels(request: WithLabels, target: str | None, weight_column: str | None) -> None:
    """Labels come from exactly one place, and weights from one at most."""
    if request.labels is not None and target is not None:
        raise conflict("labels", "target", "Give the labels in one way.")
    if request.weights is not None and weight_column is not None:
        raise conflict("weights", "weight_column", "Give the weights in one way.")
    if request.labels is None and target is None:
        detail = "There are no labels. Name their column with `target`, or send `labels` in JSON."
        raise BadInputError("no_labels", detail, [(["target"], "Required without `labels`.")])


def check_training(request: TrainRequest, is_json: bool) -> None:
    has_rows = request.features is not None or not is_json
    if request.source is not None and has_rows:
        raise conflict("source", "features", "Send rows, or name a source, but not both.")
    for name in ("labels", "weights"):
        if request.source is not None and getattr(request, name) is not None:
            raise conflict("source", name, "Name a column of the source instead.")
    if request.source is None and not has_rows:
        raise no_features_error()
    check_labels(request, request.target, request.weight_column)


def no_features_error() -> BadInputError:
    detail = 'The body needs `features`, a list of rows such as {"features": [[1, 2]]}.'
    return BadInputError("no_rows", detail, [(["features"], "Required.")])
