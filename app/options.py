"""The options of each call, declared once for the API, its OpenAPI page and the commands."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from app.errors import MAX_ENTRIES, BadInputError, quote
from app.formula.parser import parse_formula
from app.limits import (
    MAX_COLUMNS,
    MAX_EPOCHS,
    MAX_FOLDS,
    MAX_FORMULA_LENGTH,
    MAX_NAME_LENGTH,
    MAX_PAIRS,
)

MODEL_NAME = r"^[a-z0-9_-]{1,64}$"
IN_BODY_ONLY = ("features", "labels", "weights")

Name = Annotated[str, Field(max_length=MAX_NAME_LENGTH, coerce_numbers_to_str=True)]
Names = Annotated[tuple[Name, ...], Field(max_length=MAX_COLUMNS, fail_fast=True)]
ModelName = Annotated[
    str,
    Field(
        pattern=MODEL_NAME,
        description="The model's name: lower-case letters, digits, - and _; 64 at most.",
    ),
]
Label = bool | int | str
WeightKind = Literal["count", "sampling"]
Version = Annotated[int, Field(ge=1, lt=1 << 31)]
Threshold = Annotated[float, Field(ge=0, le=1)]

_DESCENT = {
    "gd": {"learning_rate": 0.1, "epochs": 1000, "init": "constant"},
    "sgd": {"learning_rate": 0.01, "epochs": 60, "batch_size": 64, "init": "xavier"},
}
_FIXED_BY_FLEXIBLE = (
    "regularization",
    "text_regularization",
    "l1_ratio",
    "firth",
    "solver",
    "standardize",
    "intercept",
    "formula",
    "offset",
)


class Schema(BaseModel):
    """A field's docstring is its description."""

    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )


class Coding(NamedTuple):
    """The options that decide how columns become terms."""

    centre: bool
    standardize: bool
    intercept: bool
    references: tuple[str, ...]


class ReadOptions(Schema):
    feature_names: Names = ()
    """Names for the columns of list rows or of a file, in place of any header's."""
    header: bool | None = None
    """Whether the first row of a file holds names. Read from the file if not given."""
    sheet: Name | None = None
    """The workbook's sheet. Needed only where several have the columns."""
    missing_values: Names = ()
    """More markers for "missing", beside blank, NA, ? and the like. column=marker is for one."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark. Needed only where the file cannot tell, as with 1,234."""
    encoding: Name | None = None
    """A text file's encoding, such as cp1252. Detected if not given."""


class TrainOptions(ReadOptions):
    model: ModelName = "default"
    target: Name | None = None
    """The column that holds the labels."""
    formula: Annotated[str, Field(max_length=MAX_FORMULA_LENGTH)] | None = None
    """The target and the terms in R's notation, such as y ~ log(a) + b * C(c)."""
    offset: Name | None = None
    """A column that is added to the score as it is, in training and in scoring. Two classes."""
    trials: Name | None = None
    """The column with each row's number of trials. The target then holds its successes."""
    promote: bool | Literal["auto"] = "auto"
    """Make the new version the live one; auto does unless it is plainly broken."""
    source: Name | None = None
    """In place of rows: a Parquet or CSV file, folder or glob under LOGITD_DATA_DIR."""
    flexible: bool = False
    """Learn a curve for each number column, and the pairs of columns that act together."""
    pairs: Annotated[int, Field(ge=0, le=MAX_PAIRS)] | Literal["auto"] | None = None
    """With `flexible`, at most this many pairs: auto. 0 keeps one effect per column."""
    increasing: Names = ()
    """With `flexible`, number columns that may only raise the score as they grow."""
    decreasing: Names = ()
    """With `flexible`, number columns that may only lower the score as they grow."""
    solver: Literal["auto", "gd", "sgd"] = "auto"
    """auto runs to the optimum; gd and sgd are gradient descent for exactly `epochs`."""
    learning_rate: Annotated[float, Field(gt=0)] | None = None
    """The step size: 0.1 for gd, 0.01 for sgd."""
    epochs: Annotated[int, Field(ge=1, le=MAX_EPOCHS)] | None = None
    """Passes over the rows: 1000 for gd, 60 for sgd."""
    batch_size: Annotated[int, Field(ge=1, lt=1 << 31)] | None = None
    """Rows in each step of sgd: 64."""
    init: Literal["constant", "xavier", "zeros"] | None = None
    """The first weights: constant (0.1) for gd, xavier for sgd."""
    multiclass: Literal["multinomial", "ovr"] = "multinomial"
    """With three or more classes: one softmax model, or one model per class."""
    regularization: Annotated[float, Field(ge=0, le=1e12)] | Literal["auto"] | None = None
    """The penalty λ, or 1/C: 1; 0 for a formula, gd and sgd; for text auto, which tunes it."""
    text_regularization: Annotated[float, Field(ge=1e-12, le=1e12)] | None = None
    """λ for text columns alone: as `regularization`, whose auto chooses the two apart."""
    l1_ratio: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The lasso's share of the penalty: 0 is ridge, 1 is lasso."""
    firth: bool = False
    """Firth's bias-reduced fit in place of a penalty, for two classes. It mends separation."""
    standardize: bool = True
    """Scale number columns to deviation 1 before the penalty applies."""
    intercept: bool = True
    """Fit an intercept. Without one, columns are scaled but not centred."""
    weight_column: Name | None = None
    """The column that holds row weights."""
    weight_kind: WeightKind | None = None
    """count: weight 3 is three rows. sampling: the row stands for others, as in a survey."""
    group: Name | None = None
    """A column whose rows belong together, such as a patient's: found by name; none for none."""
    strata: Name | None = None
    """A survey's strata, within which its groups or rows were drawn."""
    time: Name | None = None
    """A date or number column. The latest rows are held out, and folds roll forward."""
    date_format: Name | None = None
    """How `dates` and `time` are spelt, such as %d/%m/%Y. Needed where day and month look alike."""
    covariance: Literal["classical", "robust"] | None = None
    """For standard errors: robust with groups or sampling weights, else classical."""
    class_weight: Literal["none", "balanced"] = "none"
    """balanced gives every class the same total weight, which shifts the probabilities."""
    positive_label: bool | int | Name | None = None
    """Of two classes, the one whose odds are modelled: the larger, true, yes or the rarer."""
    threshold: Threshold | None = None
    """Of two classes, predict the positive one from this probability: 0.5."""
    validation_fraction: Annotated[float, Field(ge=0, lt=1)] | None = None
    """The share of rows held out for scoring: 0.2 from 5,000 rows; 0 skips scoring."""
    folds: Annotated[int, Field(ge=2, le=MAX_FOLDS)] | None = None
    """Score by cross-validation with this many folds instead: 5 under 5,000 rows."""
    seed: Annotated[int, Field(ge=0, lt=1 << 63)] = 0
    """Seeds the splits, xavier and sgd."""
    columns: Names = ()
    """Use only these columns."""
    ignore: Names = ()
    """Leave these columns out."""
    categorical: Names = ()
    """Read these columns as categories."""
    numeric: Names = ()
    """Read these columns as numbers."""
    text: Names = ()
    """Read these columns as words: the free-text ones, where no other column can be used."""
    dates: Names = ()
    """Use these columns' trend, month, weekday and hour."""
    case_sensitive: bool | None = None
    """Whether labels or levels that differ only in letter case are different."""
    reference: Names = ()
    """Each column=level that the other levels are compared with: the first in sorted order."""
    on_missing: Literal["impute", "drop", "error"] | None = None
    """For training rows with gaps: impute, or drop for an unpenalised or Firth fit."""

    @model_validator(mode="after")
    def _settle(self) -> Self:
        """Refuse what cannot work together; then fill in defaults that depend on other options."""
        self._check()
        self._check_flexible()
        self._read_formula()
        defaults: dict[str, Any] = {
            **_DESCENT.get(self.solver, {}),
            "regularization": float(self.solver == "auto" and not (self.firth or self.formula)),
        }
        if self.flexible:
            defaults = {"pairs": "auto"}
        for name, value in defaults.items():
            if getattr(self, name) is None:
                setattr(self, name, value)
                self.model_fields_set.discard(name)
        if self.text_regularization and self.regularization == 0:
            raise conflict("text_regularization", "regularization", "Both must be above 0.")
        if self.l1_ratio and self.regularization == 0:
            raise conflict("l1_ratio", "regularization", "There is no penalty to share out.")
        if self.covariance and not self.unpenalised:
            raise conflict("covariance", "regularization", "Standard errors need it to be 0.")
        self.on_missing = self.on_missing or ("drop" if self.unpenalised else "impute")
        return self

    def _check(self) -> None:
        for name in _DESCENT["sgd"]:
            if getattr(self, name) is not None and name not in _DESCENT.get(self.solver, ()):
                raise conflict(name, "solver", f"Solver {self.solver} does not use it.")
        if self.solver != "auto" and self.firth:
            raise conflict("firth", "solver", "Only solver auto makes this fit.")
        if self.solver != "auto" and self.regularization == "auto":
            raise conflict("regularization", "solver", "Only solver auto chooses the penalty.")
        for name in ("regularization", "l1_ratio"):
            if self.firth and getattr(self, name):
                raise conflict("firth", name, "Firth's fit takes the place of the penalty.")
        for first, second, clash, reason in (
            ("folds", "validation_fraction", self.validation_fraction, "Choose one of the two."),
            ("covariance", "class_weight", self.class_weight != "none", "No error is valid then."),
            ("firth", "covariance", self.covariance == "robust", "Firth's errors are classical."),
            ("date_format", "time", not (self.time or self.dates), "There is no column of dates."),
            ("formula", "text", self.text, "A formula has numbers and categories."),
            ("formula", "dates", self.dates, "A formula has numbers and categories."),
            ("formula", "columns", self.columns, "The formula names the columns."),
            ("offset", "solver", self.solver == "sgd", "Solver sgd takes no offset."),
            ("trials", "weight_kind", self.weight_kind == "sampling", "Trials are counts."),
            ("trials", "positive_label", self.positive_label is not None, "It is the successes."),
            ("trials", "target", not (self.target or self.formula), "Name the successes' column."),
            ("strata", "weight_kind", self.weight_kind == "count", "Strata are for samples."),
            ("strata", "trials", self.trials, "Strata are for samples, and trials are counts."),
        ):
            if getattr(self, first) and clash:
                raise conflict(first, second, reason)

    def _check_flexible(self) -> None:
        if not self.flexible:
            given = {"pairs": self.pairs is not None, "increasing": self.increasing}
            for name, value in (given | {"decreasing": self.decreasing}).items():
                if value:
                    raise conflict(name, "flexible", "It needs `flexible` to be true.")
            return
        for name in _FIXED_BY_FLEXIBLE:
            if getattr(self, name) != TrainOptions.model_fields[name].default:
                raise conflict(
                    "flexible", name, "A flexible fit chooses its own terms and penalties."
                )

    def _read_formula(self) -> None:
        if self.formula is None:
            return
        target = parse_formula(self.formula).target
        if self.target and self.target.casefold() != target.casefold():
            raise conflict("formula", "target", "They name different targets.")
        self.target = target

    def one_vs_rest(self, classes: int) -> bool:
        return self.multiclass == "ovr" and classes > 2

    def with_tuned_penalty(self) -> Self:
        return self.model_copy(update={"regularization": "auto"})

    @property
    def most_pairs(self) -> int:
        return self.pairs if isinstance(self.pairs, int) else MAX_PAIRS

    @property
    def coding(self) -> Coding:
        return Coding(self.centres, self.standardize, self.intercept, self.reference)

    @property
    def single_columns(self) -> list[str]:
        """The columns that have a part of their own, beside the features."""
        names = (self.target, self.weight_column, self.group_column, self.time)
        return [name for name in (*names, self.strata, self.trials, self.offset) if name]

    @property
    def column_names(self) -> list[str]:
        """The columns that these options name."""
        lists = (
            *self.columns,
            *self.ignore,
            *self.categorical,
            *self.numeric,
            *self.text,
            *self.dates,
        )
        return [name for name in (*self.single_columns, *lists) if name]

    @property
    def group_column(self) -> str | None:
        return None if self.group is None or self.group.lower() == "none" else self.group

    @property
    def tunes(self) -> bool:
        """Whether the fit chooses its penalties from the rows."""
        return self.regularization == "auto" or self.flexible

    @property
    def centres(self) -> bool:
        """Whether columns are centred. Unstandardised gd and sgd would notice; auto does not."""
        return self.intercept and (self.standardize or self.solver == "auto")

    @property
    def unpenalised(self) -> bool:
        """Whether the fit is one of the two that have standard errors."""
        return self.solver == "auto" and self.regularization == 0


class ScoreOptions(ReadOptions):
    version: Version | None = None
    """The version to use: the live one."""
    threshold: Threshold | None = None
    """Of two classes, predict the positive one from this probability: the model's own."""


class PredictOptions(ScoreOptions):
    model: ModelName = "default"
    scores: bool = False
    """Add each row's scores: the log-odds, or one score per class."""
    intervals: bool = False
    """Add a 95% interval for each probability, where the model has standard errors."""
    explain: Annotated[int, Field(ge=0, le=MAX_COLUMNS)] = 0
    """Add, for each row, this many features that move its score most."""
    explain_direction: Literal["up", "down"] | None = None
    """Explain only with features that push the score this way."""
    keep: Names = ()
    """Columns to hand back unchanged, such as an ID."""


class EvaluateOptions(ScoreOptions):
    target: Name | None = None
    """The column that holds the labels: the one that training used."""
    weight_column: Name | None = None
    """The column that holds row weights."""
    weight_kind: WeightKind | None = None
    """What they mean, for the intervals: as in training, or sampling."""
    curves: bool = False
    """Add the calibration bins, the table by threshold and the ROC curve."""


class Promotion(Schema):
    version: Version
    """The version to make live."""


S = TypeVar("S", bound=BaseModel)


def conflict(first: str, second: str, reason: str) -> BadInputError:
    entries = [([first], reason), ([second], reason)]
    detail = f"`{first}` and `{second}` cannot work together as given. {reason}"
    return BadInputError("conflicting_options", detail, entries)


@cache
def list_options(schema: type[BaseModel]) -> frozenset[str]:
    def is_list(annotation: Any) -> bool:
        return get_origin(annotation) is tuple or any(map(is_list, get_args(annotation)))

    return frozenset(n for n, field in schema.model_fields.items() if is_list(field.annotation))


def parse(schema: type[S], body: Mapping[str, Any], query: Iterable[tuple[str, str]] = ()) -> S:
    """Validate options from a body, and from a query or form in which a list option repeats."""
    if not query:
        return _validate(schema, body)
    given: dict[str, Any] = {}
    repeats: dict[str, set[str]] = {}
    for name, value in query:
        if name in IN_BODY_ONLY:
            raise BadInputError("invalid_option", f"`{name}` belongs in a JSON body, not a query.")
        if name in list_options(schema):
            given.setdefault(name, []).append(value)
        elif given.setdefault(name, value) != value:
            repeats.setdefault(name, set()).add(value)
    options = _validate(schema, {**given, **body})
    for name in repeats.keys() | (given.keys() & body.keys()):
        for other in (given[name], *repeats.get(name, ())):
            if not _means(schema, name, other, used := getattr(options, name)):
                detail = f"`{name}` is given twice, as {quote(used)} and {quote(other)}."
                raise BadInputError("conflicting_options", detail, [([name], "Given twice.")])
    return options


def _means(schema: type[BaseModel], name: str, text: object, value: object) -> bool:
    try:
        return bool(_adapter(schema, name).validate_python(text) == value) or text == value
    except ValidationError:
        return False


@cache
def _adapter(schema: type[BaseModel], name: str) -> TypeAdapter[Any]:
    return TypeAdapter(schema.model_fields[name].rebuild_annotation())


def _validate(schema: type[S], values: Mapping[str, Any]) -> S:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        problems = error.errors(include_url=False, include_context=False)[:MAX_ENTRIES]
    entries = [([str(problem["loc"][0])[:60]], problem["msg"]) for problem in problems]
    name = entries[0][0][0]
    if problems[0]["type"] == "extra_forbidden":
        nearest = get_close_matches(name, schema.model_fields, n=1, cutoff=0)[0]
        detail = f"There is no option {quote(name)}; the nearest is `{nearest}`."
        raise BadInputError("unknown_option", detail, entries)
    if problems[0]["type"] == "missing":
        raise BadInputError("invalid_option", f"`{name}` is required.", entries)
    if problems[0]["type"] == "string_pattern_mismatch":
        entries = [([name], str(schema.model_fields[name].description).rstrip("."))]
    reasons = ", or ".join(dict.fromkeys(text for place, text in entries if place == [name]))
    detail = f"`{name}` cannot be {quote(problems[0]['input'])}. {reasons}."
    raise BadInputError("invalid_option", detail, entries)
