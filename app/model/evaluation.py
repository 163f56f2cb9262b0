"""Judging a stored model on a labelled table."""

from collections.abc import Sequence

from app.core.sources import Source
from app.core.validation.metrics import Tally, ranks_exactly, tally
from app.errors import BadInputError
from app.model.description import Evaluation
from app.model.fitted import Model
from app.model.quality import summarise
from app.notes import Note
from app.options import EvaluateOptions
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
    rows: int,
    notes: Sequence[Note],
) -> Evaluation:
    """`rows` is an estimate, which settles how finely scores are ranked."""
    markers, threshold = (
        model.schema.markers_with(options.missing_values),
        model.threshold_for(options.threshold),
    )
    exact = ranks_exactly(rows, model.layout.outputs)
    na_is_label = "NA" in model.classes.values

    def judge(table: Table) -> tuple[Tally, LabelCounts, Oddities]:
        found = labelled(table, target, weight, markers, na_is_label)
        labels = model.classes.indices(found.labels)
        scored = model.score(found.table, markers)
        total = tally(
            scored.scores,
            labels,
            found.weights,
            threshold=threshold,
            one_vs_rest=model.one_vs_rest,
            exact=exact,
        )
        return total, found.left_out, scored.inputs.oddities or Oddities()

    total, left_out, oddities = tables.sum(judge)
    if not total.rows:
        raise BadInputError("no_rows", NONE_LABELLED)
    metrics, curves = summarise(total)
    notes = [*notes, *left_out.notes(), *oddities.notes()]
    return Evaluation(**dict(metrics), curves=curves if options.curves else None, notes=notes)
