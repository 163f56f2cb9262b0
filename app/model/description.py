"""What a model says about itself. Anything undefined is null."""

from typing import Any

from pydantic import ConfigDict, Field

from app.notes import Note
from app.options import Label, Schema
from app.tables.schema.feature import Kind

Count = int | float


class FeatureSummary(Schema):
    name: str
    """The column's name."""
    type: Kind
    """How the column is read."""
    mean: float | None = None
    """A number's training mean, which fills its gaps."""
    deviation: float | None = None
    """A number's population standard deviation in training."""
    levels: list[str] | None = None
    """A category's levels, sorted; of more than 1,000, the first 1,000."""
    size: int | None = None
    """How many levels a category has, or how many words of a text are known."""
    reference: str | None = None
    """The level that the others are compared with."""


class Coefficient(Schema):
    model_config = ConfigDict(allow_inf_nan=True, validate_by_name=True, serialize_by_alias=True)

    of_class: Label = Field(validation_alias="class", serialization_alias="class")
    """The class whose log-odds this moves, against the first class (under ovr, all others)."""
    term: str
    """(intercept), a number's name, or name=level, where a text's levels are its words."""
    feature: str | None
    """The column that the term comes from."""
    level: str | None
    """The level that is compared with the reference."""
    estimate: float | None
    """The change in log-odds per unit of the raw value; null if it cannot be estimated."""
    std_error: float | None
    """Given only where it is valid: no penalty or Firth's, and no class weights."""
    p_value: float | None
    """Two-sided: Wald's, or with Firth's fit from the profile likelihood."""
    odds_ratio: float | None
    """e to the power of the estimate."""
    odds_ratio_low: float | None
    """The lower end of the odds ratio's 95% interval."""
    odds_ratio_high: float | None
    """The upper end of the odds ratio's 95% interval."""


class TermTest(Schema):
    term: str
    """A whole term that no interaction contains, such as a category with all its levels."""
    df: int
    """How many coefficients are tested."""
    wald: float | None
    """Wald's χ² statistic for all of them being 0."""
    p_value: float | None
    """By χ², or with robust errors by F, for the statistic over `df`."""
    likelihood_ratio: float | None
    """Twice the log-likelihood that the term adds; null with robust errors, and past a size."""
    lr_p_value: float | None
    """Of that, by χ²."""


class MarginalEffect(Schema):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    of_class: Label = Field(validation_alias="class", serialization_alias="class")
    """The class whose probability changes."""
    term: str
    """A number's name, or name=level."""
    estimate: float | None
    """The average change in probability per unit, or for the level against its reference."""
    std_error: float | None
    """By the delta method."""


class Driver(Schema):
    term: str
    """A column's name, or two joined by a colon."""
    features: list[str]
    """The column, or the pair of columns."""
    importance: float
    """The mean size of its contribution to the training rows' scores."""


class Epoch(Schema):
    epoch: int
    """The epoch, or for solver auto the iteration, from 1."""
    train_loss: float
    """Mean cross-entropy of the fitted rows."""
    validation_loss: float | None
    """Mean cross-entropy of the held-out rows."""


class Training(Schema):
    rows: int
    """How many rows the stored model was fitted on."""
    options: dict[str, Any]
    """Every option, as used."""
    converged: bool | None
    """Whether solver auto reached the optimum; null for gd and sgd, which do not check."""
    iterations: int
    """Iterations or epochs of the stored model's fit."""
    seconds: float
    """Time from the table's first survey to this report."""
    log_likelihood: float
    """Of the training rows, without the penalty."""
    null_deviance: float
    """-2 × the log-likelihood of a model with only the intercept and any offset."""
    aic: float | None
    """Akaike's criterion; given for plain maximum likelihood."""
    bic: float | None
    """Schwarz's criterion; given with `aic`."""
    pseudo_r2: float | None
    """McFadden's: the share of the null deviance that the model explains."""
    lr_p_value: float | None
    """Of the likelihood-ratio test against the intercept and any offset; given with `aic`."""
    history: list[Epoch]
    """The loss after each epoch, from the held-out fit where there is one."""


class Metrics(Schema):
    rows: int
    """How many rows were scored; with counts, as written out."""
    accuracy: float
    """The share of rows whose class was predicted."""
    accuracy_low: float | None
    """The lower end of its 95% interval; null for the training rows."""
    accuracy_high: float | None
    """The upper end of that interval."""
    baseline_accuracy: float
    """The accuracy of always predicting the commonest class of the training rows."""
    precision: float | None
    """Of the positive class; with more classes, the mean over classes."""
    recall: float | None
    """Of the positive class; with more classes, the mean over classes."""
    f1: float | None
    """Of the positive class; with more classes, the mean over classes."""
    log_loss: float
    """Mean cross-entropy, in nats."""
    log_loss_low: float | None
    """The lower end of its 95% interval; null for the training rows."""
    log_loss_high: float | None
    """The upper end of that interval."""
    baseline_log_loss: float
    """The log loss of always predicting the training rows' class shares."""
    brier_score: float
    """Mean squared error of the positive class's probability; with more, summed over classes."""
    roc_auc: float | None
    """Area under the ROC curve; with more classes, the mean of each against the rest."""
    roc_auc_low: float | None
    """The lower end of its 95% interval; null for the training rows."""
    roc_auc_high: float | None
    """The upper end of that interval."""
    average_precision: float | None
    """Area under the precision-recall steps; with more classes, the mean."""
    confusion_matrix: list[list[Count]]
    """A row per true class and a column per predicted class, in the order of `classes`."""


class CalibrationBin(Schema):
    low: float
    """The lowest probability in the bin: the positive class's, or with more the predicted one's."""
    high: float
    """Where the next bin starts."""
    rows: Count
    """The rows in the bin, by weight."""
    predicted: float
    """Their mean probability."""
    observed: float
    """The share of them that had that class."""


class AtThreshold(Schema):
    threshold: float
    """Positive from this probability."""
    accuracy: float
    """The share of rows whose class is then predicted."""
    precision: float | None
    """The share of predicted positives that are positive."""
    recall: float | None
    """The share of positives that are found."""
    f1: float | None
    """The harmonic mean of precision and recall."""
    confusion_matrix: list[list[Count]]
    """A row per true class."""


class Curves(Schema):
    calibration: list[CalibrationBin]
    """Predicted against observed shares, in up to ten bins of equal weight."""
    thresholds: list[AtThreshold] | None
    """For two classes, the results at each threshold from 0.05 to 0.95."""
    roc: list[list[tuple[float, float]]]
    """Points (false positive rate, true positive rate): of the positive class, or of each."""
    histogram: list[list[Count]]
    """Rows by probability in steps of 0.05: negatives and positives, or wrong and right ones."""


class Plane(Schema):
    features: tuple[str, str]
    """The model's two features."""
    ranges: list[tuple[float, float]]
    """The span of each that the grid covers."""
    counts: list[list[list[Count]]]
    """Training rows by class, step of the first feature and step of the second."""


class CurveReport(Schema):
    train: Curves
    """On the rows that the stored model was fitted on."""
    validation: Curves | None
    """On held-out rows."""
    plane: Plane | None
    """Where the training rows lie, for a model of exactly two number features."""


class Otherwise(Schema):
    scores: list[float]
    """Of a gap in a number column, or of a level that training never saw."""
    rows: float | None
    """The training rows that had a gap."""


class Effect(Schema):
    term: str
    """A column's name, or two joined by a colon."""
    features: list[str]
    """The column, or the pair of columns."""
    importance: float | None
    """As in `drivers`."""
    values: list[Any]
    """A number's points or a category's levels. A pair has a list for each of its columns.
    A text, a date or a cross has names: its strongest words or combinations, or the calendar's."""
    scores: list[Any]
    """For each value, its part of every score. A pair has a list per value of its first column."""
    rows: list[Any] | None
    """The training rows nearest each value; null for names, or a model stored before 0.2."""
    otherwise: Otherwise | None
    """For one column. A pair's values end in null for gaps, or (other) for other levels."""


class Effects(Schema):
    intercept: list[float]
    """The average training row's scores, to which the effects add."""
    effects: list[Effect]
    """The strongest first."""


class Evaluation(Metrics):
    curves: Curves | None
    """Given if `curves` was asked for."""
    notes: list[Note]
    """What was skipped, filled in or not known."""


class MetricReport(Schema):
    train: Metrics
    """On the rows that the stored model was fitted on, which flatters it."""
    validation: Metrics | None
    """On rows held out from the whole recipe; null where that was skipped."""


class Report(Schema):
    """The part of a description that training writes."""

    target: str | None
    """The column that held the labels; null where they were sent beside the rows."""
    summary: str | None
    """What is predicted, how well, and the gravest doubt; null for a model stored before 0.2."""
    classes: list[Label]
    """The labels; of two, the positive one is last."""
    positive_label: Label | None
    """Of two classes, the one whose odds are modelled."""
    threshold: float | None
    """Of two classes, the probability from which the positive one is predicted."""
    drivers: list[Driver] | None
    """The columns that move predictions, strongest first; null for a model stored before 0.2."""
    features: list[FeatureSummary]
    """Every column but target and weight, in order."""
    tests: list[TermTest] | None
    """Where there are standard errors, a test of each whole term."""
    marginal_effects: list[MarginalEffect] | None
    """Where there are standard errors, what each column does to the probabilities on average."""
    training: Training
    """How it was fitted."""
    metrics: MetricReport
    """How good it is."""
    notes: list[Note]
    """Decisions and doubts."""


class Description(Report):
    model: str
    """The model's name."""
    version: int
    """The version's number."""
    live: bool
    """Whether /predict uses this version by default."""
    created_at: str
    """When it was stored, in UTC."""
    coefficients: list[Coefficient]
    """The model, in the units of the raw values; of a large term, only the strongest."""
