"""The parts of a model's description that tell of its features and its fit."""

import numpy as np

from app.core.arrays import Floats
from app.core.blocks import Block
from app.core.sources import Source
from app.core.validation.metrics import Tally
from app.errors import listing
from app.model.description import Epoch, FeatureSummary, Metrics, Plane, Training
from app.model.fit import Fit
from app.model.fitted import Model
from app.model.quality import counts
from app.model.sampling.plan import Plan
from app.model.statistics.inference import fit_statistics, is_likelihood
from app.model.statistics.tests import null_loss
from app.model.validation import Validation
from app.notes import Note
from app.options import TrainOptions
from app.terms.terms import Terms

_ROWS_TO_JUDGE = 10
"""On fewer held-out rows even a good model often loses to the baseline."""
_PLANE_STEPS = 48
_PLANE_CLASSES = 30


def features(terms: Terms) -> list[FeatureSummary]:
    known = terms.summaries()
    for feature in terms.schema.categories:  # a formula may have it in interactions alone
        known.setdefault(feature.name, {}).setdefault("levels", list(feature.coded_levels))
    return [
        FeatureSummary(name=feature.name, type=feature.kind, **known.get(feature.name, {}))
        for feature in terms.schema.features
    ]


def training(
    model: Model,
    options: TrainOptions,
    plan: Plan,
    fit: Fit,
    validation: Validation,
    tally: Tally,
    seconds: float,
) -> Training:
    scaling, solutions = fit.scaling, fit.solutions
    used = options.model_dump(mode="json", include=set(TrainOptions.model_fields)) | {
        "regularization": fit.strength,
        "text_regularization": fit.text_strength,
        "text": [feature.name for feature in model.schema.texts],
        "threshold": model.threshold,
        "intercept": model.intercept,
        "group": model.group or options.group,
        "weight_kind": model.weight_kind,
        "covariance": plan.covariance,
        "folds": plan.folds,
        "validation_fraction": plan.fraction,
    }
    if model.threshold is not None:
        used["positive_label"] = model.classes.values[1]
    parameters = None
    if is_likelihood(model, plan, options):
        outputs = scaling.layout.classes - 1
        parameters = int(scaling.free.sum()) * outputs, int(model.intercept) * outputs
    return Training(
        rows=plan.rows if options.trials else scaling.rows,
        options=used,
        converged=all(s.converged for s in solutions) if options.solver == "auto" else None,
        iterations=max(len(solution.losses) for solution in solutions),
        seconds=seconds,
        **fit_statistics(tally.loss, null_loss(fit), parameters, plan.rows),
        history=_history(validation.first or fit, validation.first_held),
    )


def _history(fit: Fit, held_by_class: Floats | None) -> list[Epoch]:
    """Under one-vs-rest it is the mean over the classes' own fits."""
    runs = [solution.losses for solution in fit.solutions]
    length = max(map(len, runs))
    losses = np.mean([run + run[-1:] * (length - len(run)) for run in runs], axis=0).tolist()
    fitted = float(fit.scaling.class_weights @ fit.class_factors)
    held = 0.0 if held_by_class is None else float(held_by_class @ fit.class_factors)
    return [
        Epoch(epoch=epoch, train_loss=own / fitted, validation_loss=other / held if held else None)
        for epoch, (own, other) in enumerate(losses, 1)
    ]


def fit_notes(
    model: Model,
    options: TrainOptions,
    plan: Plan,
    fit: Fit,
    tally: Tally,
    held: Metrics | None,
) -> list[Note]:
    never = [
        v for v, n in zip(model.classes.values, tally.confusion.sum(axis=0), strict=True) if not n
    ]
    sizes = zip(model.classes.values, tally.confusion.sum(axis=1), strict=True)
    single = [label for label, size in sizes if size == 1 and tally.rows > 5 * model.layout.classes]
    solutions = fit.solutions
    mend = (
        "" if model.threshold is None else " Another `threshold`, or `class_weight`, changes that."
    )
    findings = {
        "no_features": (
            not model.schema.used,
            "No column is used, so every row gets the same probabilities.",
        ),
        "not_converged": (
            any(solution.converged is False for solution in solutions),
            "The solver stopped short of the optimum. More `regularization` usually mends that.",
        ),
        "loss_rose": (
            options.solver != "auto"
            and any(s.losses[-1][0] > 1.1 * s.losses[0][0] for s in solutions),
            "The loss ended higher than it was after the first epoch. Lower `learning_rate`.",
        ),
        "no_better_than_baseline": (
            held is not None
            and held.rows >= _ROWS_TO_JUDGE
            and held.log_loss >= held.baseline_log_loss * (1 - 1e-9)
            and options.class_weight == "none",
            "On held-out rows its probabilities are no better than the classes' shares. "
            "Try `regularization` auto, more rows, or other columns.",
        ),
        "regularization_chosen": (
            options.regularization == "auto",
            f"Cross-validation chose `regularization` {fit.strength or 0:g}"
            + (
                f", with `text_regularization` {fit.text_strength:g}." if fit.text_strength else "."
            ),
        ),
        "class_weight": (
            options.class_weight != "none",
            "Balanced class weights shift the probabilities toward rare classes, so they no longer "
            "match how often each class occurs.",
        ),
        "no_inference": (
            options.unpenalised and plan.covariance is None,
            "Standard errors are null. They are not valid with class weights, nor for Firth's fit "
            "with groups or sampling weights, unless `covariance` is set to classical.",
        ),
        "rare_class": (
            bool(single),
            f"Only one row has the label {listing(single)}. Check that it is not a slip, a row of "
            "totals or a repeated header.",
        ),
        "class_never_predicted": (
            bool(never),
            f"No training row is predicted to be {listing(never)}.{mend}",
        ),
    }
    return [Note(code, message) for code, (found, message) in findings.items() if found]


def plane(blocks: Source[Block], model: Model, features: list[FeatureSummary]) -> Plane | None:
    """Rows counted on a grid, so that a boundary can be drawn without storing any of them."""
    classes, used = len(model.classes.values), [f for f in features if f.type != "unused"]
    if (
        len(used) != 2
        or not model.terms.total
        or classes > _PLANE_CLASSES
        or not all(f.deviation for f in used)
    ):
        return None
    means, spreads = np.array([(f.mean, 3 * (f.deviation or 0)) for f in used]).T
    with np.errstate(over="ignore"):
        lows, highs = means - spreads, means + spreads
        if not np.isfinite(highs - lows).all():
            return None

    def count(block: Block) -> Floats:
        assert block.columns is not None
        steps = np.floor((block.columns.numbers - lows) / (highs - lows) * _PLANE_STEPS)
        x, y = np.nan_to_num(steps).clip(0, _PLANE_STEPS - 1).astype(np.intp).T
        cells = (block.rows.labels * _PLANE_STEPS + x) * _PLANE_STEPS + y
        complete = ~np.isnan(steps).any(axis=1)
        return np.bincount(cells, block.rows.weights * complete, classes * _PLANE_STEPS**2)

    return Plane(
        features=(used[0].name, used[1].name),
        ranges=list(zip(lows.tolist(), highs.tolist(), strict=True)),
        counts=counts(blocks.sum(count).reshape(classes, _PLANE_STEPS, _PLANE_STEPS)),
    )
