"""From a table to a model and its report."""

import time
from typing import NamedTuple

from app.core.blocks import Block, cut
from app.core.inference.likelihood import SeparationError
from app.core.solvers.minimise import Watch, unwatched
from app.core.validation.metrics import Judging
from app.limits import memory_error
from app.model import report
from app.model.coefficients import estimate
from app.model.description import CurveReport, MetricReport, Report
from app.model.diagnosis import collinearity_notes, separation_error
from app.model.drivers import drivers
from app.model.estimates import Estimates
from app.model.fitted import Model, columns_of
from app.model.leaks import leak_notes
from app.model.quality import summarise
from app.model.recipe import Recipe, within
from app.model.sampling.carried import read_table
from app.model.sampling.plan import make_plan
from app.model.summary import summary
from app.model.validation import tally_fit, validate
from app.options import Label, TrainOptions, conflict
from app.tables.readers.opened import Opened
from app.tables.schema.labels import Labelled
from app.tables.schema.learn import Load
from app.terms.contrasts import Contrasts
from app.terms.term import Coding
from app.terms.terms import Terms

BYTES_PER_COEFFICIENT = 2_000
"""The solver's history, and the row in the reply."""


class Trained(NamedTuple):
    model: Model
    estimates: Estimates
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
    table, carried = read_table(opened, load, options, earlier)
    schema, classes = table.schema, table.classes.values
    coding = Coding(options.centres, options.standardize, options.intercept, options.reference)
    terms, threshold = Terms.propose(schema, coding), _threshold(options, len(classes))
    layout, contrasts = terms.layout(len(classes)), Contrasts(terms, options.intercept)
    if layout.outputs * layout.width * BYTES_PER_COEFFICIENT > max_memory:
        raise memory_error(max_memory, f"{layout.outputs * layout.width:,} coefficients need")

    def encode(rows: Labelled) -> list[Block]:
        columns = columns_of(schema.read(rows.table, training=True))
        seed = (rows.table.part << 40) + rows.table.first_row
        return cut(Block(terms.encode(columns), carried.read(rows), columns, seed), layout)

    plan = make_plan(table.rows.split(encode), layout, carried, options)
    recipe = Recipe(terms, layout, options, contrasts.columns)
    fits = plan.folds or int(bool(plan.fraction))
    last = 0.3 if options.firth else 0.95
    middle = 0.1 + (last - 0.1) * fits / (fits + 1)
    validation = validate(recipe, plan, threshold, within(watch, 0.1, middle))
    try:
        fit = recipe.fit(plan.blocks, plan.splitter, within(watch, middle, last), validation.first)
    except SeparationError as error:
        raise separation_error(plan.blocks, layout, contrasts, error.direction) from None

    header, target = opened.header, options.target
    model = Model(
        *fit.stored(table.classes),
        intercept=options.intercept,
        one_vs_rest=recipe.one_vs_rest,
        threshold=threshold,
        target=None if target is None else header.names[header.position(target, "target")],
        group=carried.group.name if carried.group else None,
        weight_kind=carried.weight_kind,
    )
    estimates = estimate(fit, contrasts, plan, options.firth, within(watch, last, 1))
    judging = Judging(threshold, model.one_vs_rest, fit.shares, plan.rows, plan.counts, False)
    tally = tally_fit(plan.blocks, fit, judging)
    metrics, curves = summarise(tally, judging)
    held, held_curves = None, None
    if validation.tally:
        held, held_curves = summarise(
            validation.tally, judging._replace(intervals=True), pooled=bool(plan.folds)
        )
    ranked = drivers(model, plan.sample)
    notes = [
        *table.notes,
        *plan.notes,
        *validation.notes,
        *collinearity_notes(fit, contrasts),
        *leak_notes(schema, plan.sample, ranked, metrics),
        *report.fit_notes(model, options, plan, fit, tally, held),
    ]
    described = Report(
        target=model.target,
        summary=summary(model, ranked, held, notes),
        classes=list(classes),
        positive_label=None if threshold is None else classes[1],
        threshold=threshold,
        drivers=ranked,
        features=(features := report.features(model.terms)),
        training=report.training(
            model, options, plan, fit, validation, tally, time.perf_counter() - began
        ),
        metrics=MetricReport(train=metrics, validation=held),
        notes=notes,
    )
    plane = report.plane(plan.blocks, model, features)
    return Trained(
        model, estimates, described, CurveReport(train=curves, validation=held_curves, plane=plane)
    )


def _threshold(options: TrainOptions, classes: int) -> float | None:
    if classes == 2:
        return 0.5 if options.threshold is None else options.threshold
    if options.firth or options.threshold is not None:
        option = "firth" if options.firth else "threshold"
        raise conflict(option, "labels", f"It is for two classes, and the labels have {classes}.")
    return None
