"""A model's answers for a table: the one way in which rows are scored."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Any, Protocol

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.loss import class_probabilities, decide
from app.core.sources import Source, total
from app.errors import TooLargeError, no_rows_error
from app.limits import MAX_REPLY_VALUES
from app.model.explain import explain
from app.model.fitted import Model, columns_of
from app.model.intervals import probability_intervals
from app.notes import Note, skipped_rows
from app.options import PredictOptions
from app.registry.store import Loaded
from app.service.calls import Chunk, Context, Reply, Usage
from app.tables.schema.oddities import Oddities
from app.tables.table import Table

_VALUES_PER_REASON = 10
_VALUES_AT_ONCE = 250_000
"""About 5 MB of reply. A narrow table can give a reply many times its own size."""

Kept = dict[str, list[Any]]
"""Columns to hand back, as they were sent."""


@dataclass(slots=True)
class Counts:
    predicted: list[int]
    oddities: Oddities | None
    empty_rows: int

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            [own + more for own, more in zip(self.predicted, other.predicted, strict=True)],
            (self.oddities or Oddities()) + (other.oddities or Oddities()),
            self.empty_rows + other.empty_rows,
        )

    def notes(self) -> list[Note]:
        notes = skipped_rows("empty_rows", self.empty_rows)
        return notes + self.oddities.notes() if self.oddities else notes


@dataclass(slots=True)
class Answers:
    decisions: Ints
    probabilities: Floats
    scores: Floats
    """These two have a row per output, and a column per table row."""
    explanations: list[dict[str, Any]] | None
    kept: Kept
    counts: Counts
    intervals: Floats | None = None
    """(low or high, class, table row)"""


class Writer(Protocol):
    """Gives answers the form of one interface. A reply is made of a few long lists."""

    loaded: Loaded
    options: PredictOptions

    def write_rows(self, answers: Answers) -> list[bytes]:
        """One table's share of each list."""

    def finish(self, shares: Sequence[Sequence[Chunk]], notes: list[Note]) -> Reply:
        """The reply, from every table's share of each list."""


def answer(model: Model, table: Table, options: PredictOptions, kept: Kept) -> Answers:
    markers = model.schema.markers_with(options.missing_values)
    scored = model.score(table, markers)
    decisions = decide(scored.scores, model.threshold_for(options.threshold))
    probabilities = class_probabilities(scored.scores, model.one_vs_rest)
    explanations = None
    if options.explain:
        most, direction = options.explain, options.explain_direction
        explanations = explain(model, table, scored, decisions, most=most, direction=direction)
    predicted = np.bincount(decisions, minlength=len(probabilities)).tolist()
    counts = Counts(predicted, scored.inputs.oddities, table.empty_rows)
    ends = probability_intervals(model, columns_of(scored.inputs)) if options.intervals else None
    return Answers(decisions, probabilities, scored.scores, explanations, kept, counts, ends)


def score(
    context: Context,
    writer: Writer,
    tables: Source[Table] | list[Table],
    rows: int,
    keep: Mapping[str, int],
    notes: Sequence[Note] = (),
) -> Reply | None:
    """Score about `rows` rows for any interface. None if the context has no room for the reply."""
    (name, version, model), options = writer.loaded, writer.options
    per_row = _values_per_row(model, options)
    if rows * per_row > MAX_REPLY_VALUES:
        detail = f"The reply would pass the limit of {MAX_REPLY_VALUES:,} values. Send fewer rows."
        raise TooLargeError("reply_too_large", detail)
    if rows * per_row > context.room:
        return None

    most = _VALUES_AT_ONCE // per_row + 1

    def write(table: Table, kept: Kept) -> tuple[list[list[Chunk]], Counts]:
        answers = answer(model, table, options, kept)
        shares = [[*map(context.spill, writer.write_rows(answers))]] if table.rows else []
        return shares, answers.counts

    # Were it to call itself, that cycle would keep each request's rows until a collection.
    def run(table: Table) -> tuple[list[list[Chunk]], Counts]:
        kept = {n: table.sent(p) for n, p in keep.items()} if keep and table.sent else {}
        if table.rows <= most:
            return write(table, kept)
        written, counts = total(starmap(write, _slices(table, kept, most)))
        return written, replace(counts, empty_rows=table.empty_rows)

    written, counts = total(map(run, tables)) if isinstance(tables, list) else tables.sum(run)
    if not written:
        raise no_rows_error()
    reply = writer.finish(list(zip(*written, strict=True)), [*notes, *counts.notes()])
    reply.usage = Usage(name, version, model.classes.values, counts.predicted, counts.oddities)
    return reply


def _slices(table: Table, kept: Kept, most: int) -> Iterator[tuple[Table, Kept]]:
    for start in range(0, table.rows, most):
        stop = min(start + most, table.rows)
        yield table.take(np.arange(start, stop)), {name: kept[name][start:stop] for name in kept}


def _values_per_row(model: Model, options: PredictOptions) -> int:
    reasons = 1 + min(options.explain, len(model.terms.drivers)) if options.explain else 0
    return (
        len(model.classes.values) * (1 + 2 * options.intervals)
        + len(options.keep)
        + _VALUES_PER_REASON * reasons
    )
