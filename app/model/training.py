"""From a table to a model and its report."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.core.blocks import Block, cut
from app.core.inference.likelihood import SeparationError
from app.core.solvers.minimise import Watch, unwatched
from app.core.validation import splits
from app.limits import memory_error
from app.model import report
from app.model.coefficients import coefficient_table, with_filled_gaps
from app.model.description import CurveReport, MetricReport, Report
from app.model.diagnosis import collinearity_notes, leak_notes, separation_error
from app.model.fitted import Model
from app.model.quality import summarise
from app.model.recipe import Fit, Recipe, within
from app.model.terms import Terms
from app.model.validation import Validation, tally_fit, validate
from app.options import Label, TrainOptions, conflict
from app.tables.names import Header
from app.tables.readers.opened import Opened
from app.tables.schema.labels import Classes, Labelled
from app.tables.schema.learn import Load, learn
from app.terms.encoder import Encoder, learn_encoder

BYTES_PER_COEFFICIENT = 2_000
"""The solver's history and the row in the report."""


class Trained(NamedTuple):
    model: Model
    report: Report
    curves: CurveReport


def train(
    opened: Opened,
    load: Load,
    options: TrainOptions,
    *,
    earlier: tuple[Label, ...] = (),
    max_memory: int = 1 << 62,
    watch: Watch = unwatched,
) -> Trained:
    """`earlier` are the classes of the version that is live."""
    began = time.perf_counter()
    learnt = learn(opened, load, options, earlier)
    encoder = learn_encoder(learnt.schema, options.centres, options.standardize)
    known = learnt.classes
    classes, layout = known.values, encoder.layout(len(known.values))

    def encode(rows: Labelled) -> list[Block]:
        numbers, codes = encoder.encode(encoder.schema.read(rows.table, training=True))
        seed = (rows.table.part << 40) + rows.table.first_row
        labels = known.indices(rows.labels)
        return cut(Block(numbers, codes, labels, rows.weights, seed=seed), layout)

    blocks = learnt.rows.split(encode)
    threshold = _threshold(options, len(classes))
    if layout.outputs * layout.width * BYTES_PER_COEFFICIENT > max_memory:
        raise memory_error(max_memory, f"{layout.outputs * layout.width:,} coefficients need")
    terms = Terms(encoder, layout, options.reference, options.intercept)
    recipe = Recipe(layout, options, terms.order)

    fits = options.folds or int(bool(options.validation_fraction))
    last = 0.3 if options.firth else 0.95
    middle = 0.1 + (last - 0.1) * fits / (fits + 1)
    validation = Validation()
    if fits or options.regularization == "auto":
        blocks, sizes = splits.rank_rows(blocks, layout.classes, options.seed)
    if fits:
        validation = validate(recipe, blocks, sizes, threshold, within(watch, 0.1, middle))
    try:
        fit = recipe.fit(blocks, within(watch, middle, last), validation.first)
    except SeparationError as error:
        raise separation_error(blocks, terms, error.direction) from None

    tally = tally_fit(recipe, blocks, fit, threshold, fit.scaling.rows)
    metrics, curves = summarise(tally)
    held_metrics, held_curves = summarise(validation.tally) if validation.tally else (None, None)
    counts_only = not learnt.counts.fractional_weights and options.class_weight == "none"
    inference = ("profile" if options.firth else "wald") if counts_only else None
    with np.errstate(all="ignore"):  # what overflows or is undefined becomes null
        table = coefficient_table(
            fit, terms, classes, inference=inference, watch=within(watch, last, 1)
        )
    model = _model(encoder, known, recipe, fit, threshold, opened.header)
    notes = [
        *learnt.notes,
        *validation.notes,
        *collinearity_notes(fit, terms),
        *leak_notes(blocks, fit, terms, metrics),
        *report.fit_notes(model, options, fit, tally, held_metrics, counts_only),
    ]
    summary = Report(
        classes=list(classes),
        positive_label=None if threshold is None else classes[1],
        threshold=threshold,
        features=report.features(terms, fit.scaling),
        coefficients=table,
        training=report.training(
            model, options, fit, validation.first, tally, time.perf_counter() - began
        ),
        metrics=MetricReport(train=metrics, validation=held_metrics),
        notes=notes,
    )
    plane = report.plane(blocks, encoder, fit.scaling)
    return Trained(model, summary, CurveReport(train=curves, validation=held_curves, plane=plane))


def _threshold(options: TrainOptions, classes: int) -> float | None:
    if classes == 2:
        return 0.5 if options.threshold is None else options.threshold
    if options.firth or options.threshold is not None:
        option = "firth" if options.firth else "threshold"
        raise conflict(option, "labels", f"It is for two classes, and the labels have {classes}.")
    return None


def _model(
    encoder: Encoder,
    classes: Classes,
    recipe: Recipe,
    fit: Fit,
    threshold: float | None,
    header: Header,
) -> Model:
    scaling, target = fit.scaling, recipe.options.target
    coefficients = with_filled_gaps(fit.coefficients, scaling)
    if len(coefficients) > 1 and not recipe.one_vs_rest:
        coefficients -= coefficients.mean(axis=0)
    return Model(
        replace(encoder, fills=scaling.means[: len(encoder.fills)]),
        classes,
        coefficients,
        scaling.means,
        recipe.one_vs_rest,
        threshold,
        None if target is None else header.names[header.position(target, "target")],
    )
