"""The parts of a model's description that tell of its features and its fit."""

import numpy as np

from app.core.blocks import Block, Floats
from app.core.scaling import Scaling
from app.core.sources import Source
from app.core.validation.metrics import Tally
from app.errors import listing
from app.model.description import Epoch, FeatureSummary, Metrics, Plane, Training
from app.model.fitted import Model
from app.model.quality import counts
from app.model.recipe import Fit
from app.model.terms import Terms
from app.notes import Note
from app.options import TrainOptions
from app.terms.encoder import Encoder

_ROWS_TO_JUDGE = 30
_PLANE_STEPS = 48
_PLANE_CLASSES = 30


def features(terms: Terms, scaling: Scaling) -> list[FeatureSummary]:
    origins, units = terms.encoder.origins, terms.encoder.units
    moments = zip(scaling.means, scaling.deviations, origins, units, strict=False)
    summaries = []
    for feature in terms.encoder.schema.features:
        summary = FeatureSummary(name=feature.name, type=feature.kind)
        if feature.kind == "number":
            mean, deviation, origin, unit = next(moments)
            summary.mean = origin + unit * mean
            summary.deviation = unit * deviation
        elif feature.kind == "category":
            summary.levels = list(feature.coded_levels)
            if feature.name in terms.references:
                summary.reference = feature.coded_levels[terms.references[feature.name]]
        summaries.append(summary)
    return summaries


def training(
    model: Model,
    options: TrainOptions,
    fit: Fit,
    held_out: Fit | None,
    tally: Tally,
    seconds: float,
) -> Training:
    scaling, solutions = fit.scaling, [part.solution for part in fit.parts]
    used = options.model_dump(mode="json", include=set(TrainOptions.model_fields))
    used |= {"regularization": fit.strength, "threshold": model.threshold}
    if model.threshold is not None:
        used["positive_label"] = model.classes.values[1]
    plain = options.unpenalised and options.class_weight == "none" and not options.firth
    parameters = int(scaling.free.sum()) * (scaling.layout.classes - 1)
    return Training(
        rows=scaling.rows,
        options=used,
        converged=all(s.converged for s in solutions) if options.solver == "auto" else None,
        iterations=max(len(solution.losses) for solution in solutions),
        seconds=seconds,
        log_likelihood=-tally.loss,
        null_deviance=2 * scaling.null_loss(scaling.class_weights),
        aic=2 * (parameters + tally.loss) if plain and not model.one_vs_rest else None,
        history=_history(held_out or fit, scaling),
    )


def _history(fit: Fit, whole: Scaling) -> list[Epoch]:
    """Under one-vs-rest it is the mean over the classes' own fits."""
    runs = [part.solution.losses for part in fit.parts]
    length = max(map(len, runs))
    losses = np.mean([run + run[-1:] * (length - len(run)) for run in runs], axis=0).tolist()
    fitted = float(fit.scaling.class_weights @ fit.class_factors)
    held = float(whole.class_weights @ fit.class_factors) - fitted
    has_held = fit.scaling.rows < whole.rows and held > 0
    return [
        Epoch(
            epoch=epoch, train_loss=own / fitted, validation_loss=other / held if has_held else None
        )
        for epoch, (own, other) in enumerate(losses, 1)
    ]


def fit_notes(
    model: Model,
    options: TrainOptions,
    fit: Fit,
    tally: Tally,
    held: Metrics | None,
    counts_only: bool,
) -> list[Note]:
    never = [
        v for v, n in zip(model.classes.values, tally.confusion.sum(axis=0), strict=True) if not n
    ]
    sizes = zip(model.classes.values, tally.confusion.sum(axis=1), strict=True)
    single = [label for label, size in sizes if size == 1 and tally.rows > 5 * model.layout.classes]
    solutions = [part.solution for part in fit.parts]
    mend = (
        "" if model.threshold is None else " Another `threshold`, or `class_weight`, changes that."
    )
    findings = {
        "no_features": (
            not model.encoder.schema.used,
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
            and held.log_loss > held.baseline_log_loss
            and options.class_weight == "none",
            "On held-out rows its probabilities are no better than the classes' shares. "
            "Try `regularization` auto, more rows, or other columns.",
        ),
        "regularization_chosen": (
            options.regularization == "auto",
            f"Cross-validation chose `regularization` {fit.strength:g}.",
        ),
        "class_weight": (
            options.class_weight != "none",
            "Balanced class weights shift the probabilities toward rare classes, so they no longer "
            "match how often each class occurs.",
        ),
        "no_inference": (
            options.unpenalised and not counts_only,
            "Standard errors are not valid with class weights or fractional weights, and are null.",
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


def plane(blocks: Source[Block], encoder: Encoder, scaling: Scaling) -> Plane | None:
    """Rows counted on a grid, so that a boundary can be drawn without storing any of them."""
    classes, spreads = scaling.layout.classes, 3 * scaling.deviations[:2]
    if (
        len(encoder.schema.numbers) != 2
        or encoder.schema.categories
        or classes > _PLANE_CLASSES
        or not spreads.all()
    ):
        return None
    lows, layout = scaling.means[:2] - spreads, scaling.layout

    def count(block: Block) -> Floats:
        steps = np.floor((block.numbers[:, :2] - lows) / (2 * spreads) * _PLANE_STEPS)
        x, y = steps.clip(0, _PLANE_STEPS - 1).astype(np.intp).T
        cells = (block.labels * _PLANE_STEPS + x) * _PLANE_STEPS + y
        complete = ~block.numbers[:, layout.flags].any(axis=1)
        return np.bincount(cells, block.weights * complete, classes * _PLANE_STEPS**2)

    ranges = [
        (origin + unit * low, origin + unit * (low + 2 * spread))
        for origin, unit, low, spread in zip(
            encoder.origins.tolist(),
            encoder.units.tolist(),
            lows.tolist(),
            spreads.tolist(),
            strict=True,
        )
    ]
    if not np.isfinite(ranges).all():
        return None
    return Plane(
        features=(encoder.schema.numbers[0].name, encoder.schema.numbers[1].name),
        ranges=ranges,
        counts=counts(blocks.sum(count).reshape(classes, _PLANE_STEPS, _PLANE_STEPS)),
    )
