"""Judging a stored model on a labelled table."""

from collections.abc import Sequence

from app.core.blocks import Rows
from app.core.sources import Source
from app.core.validation.metrics import Judging, Tally, tally
from app.errors import BadInputError
from app.model.description import Evaluation
from app.model.fitted import Model
from app.model.quality import summarise
from app.model.sampling.groups import Group
from app.model.sampling.trials import Trials
from app.model.sampling.weights import names_a_count
from app.notes import Note
from app.options import EvaluateOptions, conflict
from app.tables.schema.labels import NONE_LABELLED, LabelCounts, labelled
from app.tables.schema.oddities import Oddities
from app.tables.table import Table


def evaluate(
    model: Model,
    tables: Source[Table],
    options: EvaluateOptions,
    *,
    target: int | None,
    weight: int | None,
    group: int | None = None,
    trials: int | None = None,
    rows: int,
    notes: Sequence[Note],
) -> Evaluation:
    """`rows` is an estimate, which settles how finely scores are ranked."""
    markers, threshold = (
        model.schema.markers_with(options.missing_values),
        model.threshold_for(options.threshold),
    )
    kind = options.weight_kind or ("count" if names_a_count(options.weight_column) else None)
    counts = (kind or model.weight_kind) == "count"
    judging = Judging(threshold, model.one_vs_rest, model.shares, rows, counts)
    grouping = None if group is None else Group("", group, None, markers)
    na_is_label = "NA" in model.classes.values

    def judge(table: Table) -> tuple[Tally, LabelCounts, Oddities]:
        found = labelled(table, target, weight, markers, na_is_label)
        scored = model.score(found.table, markers)
        groups = grouping.keys(found.table) if grouping else None
        if trials is None or target is None:
            carried = Rows(model.classes.indices(found.labels), found.weights, groups=groups)
            total = tally(scored.scores, carried, judging)
        else:
            own, labels, times = Trials(target, trials, markers).outcomes(found.table)
            carried = Rows(
                labels, found.weights[own] * times, groups=None if groups is None else groups[own]
            )
            total = tally(scored.scores[:, own], carried, judging)
        return total, found.left_out, scored.inputs.oddities or Oddities()

    total, left_out, oddities = tables.sum(judge)
    if not total.rows:
        raise BadInputError("no_rows", NONE_LABELLED)
    if counts and left_out.fractional_weights:
        if options.weight_kind:
            raise conflict("weight_kind", "weight_column", "Counts must be whole numbers.")
        judging = judging._replace(counts=False)
        total = tables.sum(judge)[0]
    metrics, curves = summarise(total, judging)
    notes = [*notes, *left_out.notes(), *oddities.notes()]
    return Evaluation(**dict(metrics), curves=curves if options.curves else None, notes=notes)
