"""Learning a table's schema and classes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from app.core.sources import Part, Source
from app.errors import BadInputError, counted, quote
from app.notes import Note
from app.options import Label, TrainOptions
from app.tables.cells import fold, sort_key
from app.tables.readers.opened import Opened, Projection
from app.tables.schema.feature import OTHER_LEVEL, Feature
from app.tables.schema.kinds import Verdict, judge, may_identify
from app.tables.schema.labels import (
    NONE_LABELLED,
    Classes,
    LabelCounts,
    Labelled,
    labelled,
    learn_classes,
)
from app.tables.schema.levels import is_gap, merge_spellings, na_is_a_level
from app.tables.schema.roles import assign_roles
from app.tables.schema.schema import Schema
from app.tables.schema.survey import Survey, survey
from app.tables.table import Markers, Table

MOST_LEVELS = 1_000


Load = Callable[[list[Part[Table]]], Source[Table]]
"""Puts a file's parts where training will work on them: in memory, streamed or on a cluster."""


class TrainingTable(NamedTuple):
    schema: Schema
    classes: Classes
    rows: Source[Labelled]
    counts: LabelCounts
    notes: list[Note]


def learn(
    opened: Opened,
    load: Load,
    options: TrainOptions,
    earlier: tuple[Label, ...] = (),
    *,
    needed: frozenset[int] = frozenset(),
    text: frozenset[int] = frozenset(),
) -> TrainingTable:
    """`earlier` are the classes of the version that is live. The caller has its own use for the
    `needed` columns, which are read even if ignored, and for the spelling of those in `text`."""
    header, roles = opened.header, assign_roles(opened.header, options)
    skip, text = roles.ignored - needed, roles.categorical | text
    tables = load(opened.parts(Projection(header, range(len(header.names)), skip, text)))
    learner = _Learner(opened, tables, options)
    verdicts = learner.judge_columns()
    if respelt := learner.respelt():
        del learner, tables
        return learn(opened, load, options, earlier, needed=needed, text=text | respelt)
    features, notes = learner.features(verdicts)
    if options.on_missing != "impute" and any(feature.gaps for feature in features):
        before = learner.found.rows
        learner.keep_complete_rows(learner.schema(features))
        message = (
            f"Dropped {counted(before - learner.found.rows, 'row')} with gaps in used columns."
        )
        features, notes = learner.features(verdicts)
        notes.append(Note("dropped_rows", message))
    counts = learner.found.labels
    classes = learn_classes(counts, options.case_sensitive, options.positive_label, earlier)
    notes = [*opened.notes, *counts.notes(), *notes]
    return TrainingTable(learner.schema(features), classes, learner.rows, counts, notes)


class _Learner:
    """Surveys the rows, and again only where a column turns out to need another look."""

    def __init__(self, opened: Opened, tables: Source[Table], options: TrainOptions) -> None:
        self.header = header = opened.header
        self.options, self.decimal_comma = options, opened.decimal_comma
        self.roles = roles = assign_roles(header, options)
        self.markers = markers = Markers(options.missing_values)
        self.columns = [
            j for j in roles.features if j not in roles.told or roles.told[j].kind != "unused"
        ]
        self.measured = {j for j, verdict in roles.told.items() if verdict.kind == "number"}
        suspects = {j for j in self.columns if may_identify(header.names[j], j in header.blanks)}
        self.listed = (suspects - self.measured) | roles.categorical
        self.rows = tables.map(lambda t: labelled(t, roles.target, roles.weight, markers, False))
        self._survey()
        counts = self.found.labels
        if "NA" in counts.gaps and na_is_a_level(counts.counts, markers):
            self.rows = tables.map(lambda t: labelled(t, roles.target, roles.weight, markers, True))
            self._survey()

    def judge_columns(self) -> dict[int, Verdict]:
        if partly := {
            j for j, values in self.found.values.items() if values.rows < self.found.rows
        }:
            self.listed |= partly
            self._survey()
        verdicts = dict.fromkeys(self.columns, Verdict("number"))
        for j, values in self.found.values.items():
            if j not in self.roles.told:
                verdicts[j] = judge(
                    self.header.names[j], j in self.header.blanks, values, self.markers
                )
        verdicts |= self.roles.told
        self.columns = [j for j in self.columns if verdicts[j].kind != "unused"]
        self.measured = {j for j in self.columns if verdicts[j].kind == "number"}
        self.listed = set(self.columns) - self.measured
        if self.measured & self.found.values.keys() and not self.respelt():
            self._survey()
        return verdicts

    def respelt(self) -> frozenset[int]:
        """Columns that proved to be categories after parts of them had been read as numbers."""
        return frozenset(j for j in self.listed if self.found.values[j].respelt)

    def keep_complete_rows(self, schema: Schema) -> None:
        refuse = self.options.on_missing == "error"
        spans = zip(schema.categories, schema.spans, strict=True)
        missing = np.array([span.stop - 2 if f.gaps else -1 for f, span in spans], int)[:, None]

        def complete(rows: Labelled) -> Labelled:
            inputs = schema.read(rows.table, training=True)
            gaps = np.hstack([np.isnan(inputs.numbers), (inputs.codes == missing).T])
            if refuse and gaps.any():
                row, index = np.argwhere(gaps)[0]
                places = schema.training_places.numbers + schema.training_places.categories
                problem = "is missing, and `on_missing` is error. Set it to impute or drop."
                raise rows.table.cell_error("missing_value", row, places[index], problem)
            return rows.take(np.flatnonzero(~gaps.any(axis=1)))

        self.rows = self.rows.map(complete)
        self._survey(
            "Every row has a gap in some used column. Use `ignore`, or `on_missing` impute."
        )

    def schema(self, features: list[Feature]) -> Schema:
        return Schema(
            tuple(features),
            len(self.header.names),
            tuple(self.roles.features),
            self.options.missing_values,
            bool(self.options.case_sensitive),
            self.decimal_comma,
        )

    def features(self, verdicts: dict[int, Verdict]) -> tuple[list[Feature], list[Note]]:
        features, notes = [], []
        for j in self.roles.features:
            name, (kind, reason) = self.header.names[j], verdicts[j]
            feature = Feature(name, "unused")
            if kind != "unused":
                made = self._number(name, j) if kind == "number" else self._category(name, j)
                feature, reason = (feature, made) if isinstance(made, str) else (made, reason)
            if feature.kind == "unused" and reason:  # and stays so once rows are dropped
                verdicts[j] = Verdict("unused", reason)
            features.append(feature)
            notes += _notes(feature, reason)
        return features, notes

    def _survey(self, if_empty: str = NONE_LABELLED) -> None:
        columns, listed, measured, markers = self.columns, self.listed, self.measured, self.markers
        self.found: Survey = self.rows.sum(lambda r: survey(r, columns, listed, measured, markers))
        if not self.found.rows:
            raise BadInputError("no_rows", if_empty)

    def _number(self, name: str, j: int) -> Feature | str:
        """The feature, or the reason why there is none."""
        low, high, gaps = (
            float(self.found.low[j]),
            float(self.found.high[j]),
            bool(self.found.gaps[j]),
        )
        options = self.options
        if low > high:
            return "it is empty"
        # Without an intercept, a constant column is the caller's own.
        if low == high and not gaps and (options.intercept or not low):
            return "it has the same value in every row"
        return Feature(name, "number", gaps, low, high)

    def _category(self, name: str, j: int) -> Feature | str:
        values = self.found.values[j]
        na = "NA" in map(str.strip, map(str, values.counts)) and na_is_a_level(
            values.counts, self.markers
        )
        present = {
            cell: n for cell, n in values.counts.items() if not is_gap(cell, self.markers, na)
        }
        counts = merge_spellings(present, self.options.case_sensitive, name)
        gaps = len(present) < len(values.counts)
        if len(counts) + gaps < 2:
            return "it has the same value in every row" if counts else "it is empty"
        ranked = sorted(counts, key=lambda level: (-counts[level], level))
        if len(ranked) > MOST_LEVELS:
            ranked.sort(key=lambda level: fold(level) == OTHER_LEVEL)
        levels = tuple(sorted(ranked[:MOST_LEVELS], key=sort_key))
        return Feature(name, "category", gaps, levels=levels, pooled=tuple(ranked[MOST_LEVELS:]))


def _notes(feature: Feature, reason: str) -> list[Note]:
    name, notes = quote(feature.name), []
    if reason and feature.kind == "unused":
        notes.append(("unused_column", f"{name} is not used: {reason}."))
    elif reason:
        notes.append(("category_column", f"{name} is read as a category: {reason}."))
    if feature.gaps:
        how = "get the mean and a term" if feature.kind == "number" else "are a level"
        notes.append(("missing_values", f"Gaps in {name} {how} of their own."))
    if feature.pooled:
        message = (
            f"Past its {MOST_LEVELS:,} commonest, the levels of {name} are pooled as {OTHER_LEVEL}."
        )
        notes.append(("pooled_levels", message))
    return [Note(code, message, feature.name) for code, message in notes]
