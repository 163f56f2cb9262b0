"""From a table to a model and its report."""

import time
from typing import NamedTuple

import numpy as np

from app.core.blocks import Block, cut
from app.core.design import Layout
from app.core.inference.likelihood import SeparationError
from app.core.solvers.minimise import Watch, unwatched, within
from app.core.validation.metrics import Judging
from app.errors import quote
from app.limits import memory_error
from app.model import report
from app.model.description import CurveReport, MetricReport, Report
from app.model.diagnosis import collinearity_notes, separation_error
from app.model.drivers import drivers
from app.model.effects import count_rows
from app.model.estimates import Estimates
from app.model.fit import Recipe
from app.model.fitted import Model, columns_of, refuse_undefined
from app.model.flexible import flexible_recipe
from app.model.formula.columns import specify
from app.model.formula.terms import terms_for
from app.model.hints import flexibility_notes
from app.model.leaks import leak_notes
from app.model.quality import summarise
from app.model.sampling.carried import read_table
from app.model.sampling.plan import make_plan
from app.model.statistics.coefficients import plain_estimates
from app.model.statistics.inference import Inference, infer
from app.model.straight import StraightFit, StraightRecipe
from app.model.summary import summary
from app.model.validation import tally_fit, validate
from app.options import Label, TrainOptions, conflict
from app.tables.readers.opened import Opened
from app.tables.schema.labels import Labelled
from app.tables.schema.learn import Load
from app.tables.schema.schema import Schema
from app.terms.contrasts import Contrasts
from app.terms.terms import Terms

_BYTES_OF_HISTORY, _BYTES_PER_WIDE_COEFFICIENT = 600, 150
"""For each coefficient: the steps that L-BFGS remembers, or conjugate gradients' few vectors."""
_BYTES_OF_REPLY, _BYTES_PER_NAME = 1_000, 400
_FEWEST_TO_TUNE = 20
"""Rows. Fewer say too little of the best penalty, and a text then gets the usual one."""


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
    asked, specified = options, specify(opened.header, options)
    options = specified.options
    table, carried = read_table(opened, load, options, earlier, specified.written)
    terms, classes = terms_for(table, specified).learnt(table.rows), table.classes.values
    schema, threshold = terms.schema, _threshold(options, len(classes), bool(specified.offsets))
    layout = terms.layout(len(classes))
    _check_memory(terms, layout, options, max_memory)
    _check_texts(schema, options)
    contrasts = Contrasts(terms, options.intercept)
    total = table.counts.counts.total()
    if layout.texts and _leaves_penalty_open(options, total):
        asked, options = asked.with_tuned_penalty(), options.with_tuned_penalty()

    def encode(rows: Labelled) -> list[Block]:
        columns = columns_of(schema.read(rows.table, training=True))
        seed = (rows.table.part << 40) + rows.table.first_row
        design, (carries, chosen) = terms.encode(columns), carried.read(rows)
        if not terms.total:
            refuse_undefined(terms, design, rows.table)
        block = Block(design.take(chosen), carries, columns.take(chosen), seed)
        # Every block makes a whole gradient, so a wide table is cut only to give threads work.
        return [block] if layout.wide and 0 < 3 * block.size < total else cut(block, layout)

    plan = make_plan(table.rows.split(encode), layout, carried, options)
    recipe: Recipe = StraightRecipe(terms, layout, options, contrasts.columns)
    if options.flexible and schema.used:
        recipe = flexible_recipe(terms, layout, options, plan.counts)
    one_vs_rest = options.one_vs_rest(len(classes))
    judging = Judging(threshold, one_vs_rest, np.ones(len(classes)), plan.rows, plan.counts)
    fits = plan.folds or int(bool(plan.fraction))
    last = 0.3 if options.firth else 0.95
    middle = 0.1 + (last - 0.1) * fits / (fits + 1)
    validation = validate(recipe, plan, judging, within(watch, 0.1, middle))
    try:
        fit = recipe.fit(plan.blocks, plan.splitter, within(watch, middle, last), validation.first)
    except SeparationError as error:
        raise separation_error(plan.blocks, layout, contrasts, error.direction) from None

    header, target = opened.header, options.target
    model = Model(
        **fit.final()._asdict(),
        classes=table.classes,
        shares=fit.shares,
        intercept=options.intercept,
        one_vs_rest=one_vs_rest,
        threshold=threshold,
        target=None if target is None else header.names[header.position(target, "target")],
        group=carried.group.name if carried.group else None,
        weight_kind=carried.weight_kind,
        trials=options.trials,
    )
    if isinstance(fit, StraightFit) and not layout.texts:
        inference = infer(model, fit, contrasts, plan, options, within(watch, last, 1))
        findings = collinearity_notes(fit, contrasts)
    else:
        inference, findings = Inference(model, plain_estimates(model)), []
    model, estimates = inference[:2]
    # A strong penalty or an unfinished descent leaves patterns of its own in the residuals.
    if (
        options.solver == "auto"
        and not options.formula
        and options.regularization in (0, 1)
        and options.class_weight == "none"
    ):
        findings += flexibility_notes(model, plan.sample, plan.counts)
    estimates = estimates._replace(rows=count_rows(model, plan.sample, fit.scaling.weight))
    tally = tally_fit(plan.blocks, fit, judging._replace(shares=fit.shares, intervals=False))
    metrics, curves = summarise(tally, judging._replace(intervals=False))
    held, held_curves = None, None
    if validation.tally:
        held, held_curves = summarise(validation.tally, judging, pooled=bool(plan.folds))
    ranked = drivers(model, plan.sample)
    notes = [
        *table.notes,
        *plan.notes,
        *validation.notes,
        *findings,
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
        tests=inference.tests,
        marginal_effects=inference.marginal_effects,
        training=report.training(
            model, asked, plan, fit, validation, tally, time.perf_counter() - began
        ),
        metrics=MetricReport(train=metrics, validation=held),
        notes=notes,
    )
    plane = report.plane(plan.blocks, model, features)
    return Trained(
        model, estimates, described, CurveReport(train=curves, validation=held_curves, plane=plane)
    )


def _check_texts(schema: Schema, options: TrainOptions) -> None:
    if options.text_regularization and not schema.texts:
        raise conflict("text_regularization", "text", "No column is read as text.")
    if schema.texts and options.unpenalised:
        reason = f"{quote(schema.texts[0].name)} is a text, whose words need a penalty."
        raise conflict("firth" if options.firth else "regularization", "text", reason)


def _leaves_penalty_open(options: TrainOptions, rows: int) -> bool:
    by_default = options.regularization == 1 and "regularization" not in options.model_fields_set
    return by_default and rows >= _FEWEST_TO_TUNE


def _check_memory(terms: Terms, layout: Layout, options: TrainOptions, limit: int) -> None:
    lean = layout.wide and not options.l1_ratio
    each = _BYTES_PER_WIDE_COEFFICIENT if lean else _BYTES_OF_HISTORY
    listed = layout.dense if layout.wide else layout.width
    need = layout.outputs * (layout.width * each + listed * _BYTES_OF_REPLY)
    if need + layout.width * _BYTES_PER_NAME <= limit:
        return
    largest = max(terms.members, key=lambda term: term.width)
    cause = f"{layout.outputs * layout.width:,} coefficients"
    if largest.width > 1:
        cause += f", of which {quote(largest.labels[0])} has {layout.outputs * largest.width:,},"
    raise memory_error(limit, f"{cause} need")


def _threshold(options: TrainOptions, classes: int, offset: bool) -> float | None:
    if offset and options.solver == "sgd":
        raise conflict("formula", "solver", "Solver sgd takes no offset.")
    if classes == 2:
        return 0.5 if options.threshold is None else options.threshold
    given = {"firth": options.firth, "threshold": options.threshold is not None, "offset": offset}
    for option in filter(given.get, given):
        raise conflict(option, "labels", f"It is for two classes, and the labels have {classes}.")
    return None
