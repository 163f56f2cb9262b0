"""Learning a table's schema and classes."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from app.core.sources import Part, Source
from app.errors import BadInputError, counted, listing, quote
from app.notes import Note
from app.options import Label, TrainOptions
from app.tables.cells import spelling
from app.tables.markers import DOT, Markers, split_markers
from app.tables.names import Header
from app.tables.numbers import Mark, Notation, evident_mark
from app.tables.readers.opened import Opened, Projection
from app.tables.schema.classes import learn_classes, refuse_common_marker, refuse_identifiers
from app.tables.schema.dates import may_end_compact_dates
from app.tables.schema.feature import Feature
from app.tables.schema.features import (
    CONSTANT,
    category_feature,
    feature_notes,
    holds_percentages,
    number_feature,
)
from app.tables.schema.kinds import FREE_TEXT, Verdict, judge_columns, worth_listing
from app.tables.schema.labels import NONE_LABELLED, Classes, LabelCounts, Labelled, labelled
from app.tables.schema.levels import markers_as_levels
from app.tables.schema.moments import date_feature
from app.tables.schema.roles import Roles, assign_roles
from app.tables.schema.schema import Schema
from app.tables.schema.sentinels import guess_markers
from app.tables.schema.survey import Survey, survey
from app.tables.schema.values import MAX_LEVELS, SAMPLED_VALUES
from app.tables.table import Table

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
    skip, text = roles.ignored - needed, roles.spelt | text
    projection = Projection(header, range(len(header.names)), skip, text, pad_titles=True)
    learner = _Learner(load(opened.parts(projection)), projection, roles, options)
    while (better := learner.better_projection()) is not None:
        del learner  # and its rows, before they are read again
        learner = _Learner(load(opened.parts(better)), better, roles, options)
    notes = learner.measure()
    features, column_notes = learner.features()
    if options.on_missing != "impute" and any(feature.gaps for feature in features):
        dropped = learner.keep_complete_rows(learner.schema(features))
        features, column_notes = learner.features()
        message = f"Dropped {counted(dropped, 'row')} with gaps in used columns."
        column_notes.append(Note("dropped_rows", message))
    counts = learner.found.labels
    classes, merged = Classes((0, 1)), list[Note]()
    if not options.trials:
        classes, merged = learn_classes(
            counts, options.case_sensitive, options.positive_label, earlier
        )
    notes = [*opened.notes, *counts.notes(), *merged, *notes, *column_notes]
    return TrainingTable(learner.schema(features), classes, learner.rows, counts, notes)


class _Learner:
    """Surveys the rows, and again only where a column turns out to need another look."""

    rows: Source[Labelled]

    def __init__(
        self, tables: Source[Table], projection: Projection, roles: Roles, options: TrainOptions
    ) -> None:
        self.projection, self.roles, self.options = projection, roles, options
        self.header = header = projection.header
        self.target = "labels" if roles.target is None else header.names[roles.target]
        known = header if roles.target is not None else Header((*header.names, self.target))
        self.bare_markers, self.column_markers = split_markers(options.missing_values, known)
        self.dot_is_gap = True
        self.columns = [j for j in roles.features if j not in roles.ignored]
        self.measured: set[int] = set()
        suspects = (j for j in self.columns if j not in roles.told and worth_listing(header, j))
        self.listed = dict.fromkeys((*suspects, *roles.categorical), SAMPLED_VALUES)
        self._label(tables)
        self._judge()

    @property
    def markers(self) -> Markers:
        return Markers(self.bare_markers, self.column_markers, dot=self.dot_is_gap)

    def better_projection(self) -> Projection | None:
        """How to read the rows again, if the first reading changed what some cells mean."""
        projection, values = self.projection, self.found.values
        categories = (j for j in self.columns if self.verdicts[j].kind == "category")
        text = projection.text.union(j for j in categories if values[j].cast)
        undecided = any(not notation.shown for notation in self.found.notations)
        if undecided and self.notation.shown and not projection.training.shown and self._misread():
            return projection._replace(text=text, training=self.notation)
        return None if text == projection.text else projection._replace(text=text)

    def measure(self) -> list[Note]:
        """Settles each number column's range and each category's levels."""
        kinds, values = {j: self.verdicts[j].kind for j in self.columns}, self.found.values
        self.columns = [j for j, kind in kinds.items() if kind in ("number", "category")]
        self.measured = {j for j, kind in kinds.items() if kind == "number"}
        self.percent = {j for j in self.measured & values.keys() if holds_percentages(values[j])}
        # An estimate of the levels may be a few parts in a hundred short.
        self.listed = {j: MAX_LEVELS * 11 // 10 for j, kind in kinds.items() if kind == "category"}
        if self.measured & values.keys() or any(values[j].share < 1 for j in self.listed):
            self._survey()
        return self._hide_sentinels()

    def keep_complete_rows(self, schema: Schema) -> int:
        """How many rows that drops."""
        refuse, before = self.options.on_missing == "error", self.found.rows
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
        return before - self.found.rows

    def schema(self, features: list[Feature]) -> Schema:
        names, roles = self.header.names, self.roles
        return Schema(
            tuple(features),
            len(names),
            tuple(roles.features),
            self.bare_markers,
            bool(self.options.case_sensitive),
            other_names=(self.target, *([] if roles.weight is None else [names[roles.weight]])),
            column_markers=self.column_markers,
            dot_is_gap=self.dot_is_gap,
            decimal_marks=(self.notation.shown, self.notation.usual),
            drops_full_stops=not self.options.case_sensitive,
            refuses_strays=True,
            seconds=True,
        )

    def features(self) -> tuple[list[Feature], list[Note]]:
        features, notes, markers = [], [], self.markers
        for j in self.roles.features:
            made = self._feature(j, markers)
            if isinstance(made, Verdict):
                self.verdicts[j] = made  # it stays unused once rows are dropped
                made = Feature(self.header.names[j], "unused")
            features.append(made)
            notes += feature_notes(made, self.verdicts[j].reason)
        return features, notes

    def _feature(self, j: int, markers: Markers) -> Feature | Verdict:
        name, verdict, options = self.header.names[j], self.verdicts[j], self.options
        if verdict.kind == "number":
            percent = j in self.percent
            return number_feature(name, self.found, j, percent=percent, intercept=options.intercept)
        if verdict.kind == "category":
            values = self.found.values[j]
            return category_feature(name, values, markers.of(name), options.case_sensitive)
        if verdict.kind == "date":
            return (
                date_feature(self.rows, name, j, markers.of(name), options.date_format) or CONSTANT
            )
        return Feature(name, "text") if verdict.kind == "text" else verdict

    def _label(self, tables: Source[Table]) -> None:
        target, weight, training = self.roles.target, self.roles.weight, self.projection.training

        def label(markers: Markers, na_is_label: bool) -> None:
            self.rows = tables.map(
                lambda table: labelled(table.after(training), target, weight, markers, na_is_label)
            )
            self._survey()

        label(self.markers, False)
        counts = self.found.labels
        if spared := markers_as_levels(counts.counts + counts.gaps, self.markers.of(self.target)):
            self.dot_is_gap = DOT not in spared
            label(self.markers, "NA" in spared)
        with_gaps = [self.header.names[j] for j in self.columns if self.found.gaps[j]]
        refuse_common_marker(self.found.labels, self.bare_markers, self.target, with_gaps)
        if not self.options.trials:
            refuse_identifiers(self.found.labels, self.target)

    def _judge(self) -> None:
        found, told = self.found, self.roles.told
        partly = [j for j, values in found.values.items() if values.rows < found.rows]
        highs = found.high.tolist()
        dated = [j for j in self.columns if j not in told and may_end_compact_dates(highs[j])]
        if partly or dated:
            self.listed |= dict.fromkeys(partly + dated, SAMPLED_VALUES)
            self._survey()
        free = [j for j in self.columns if j not in told]
        constant = set(np.flatnonzero(found.low >= found.high).tolist())
        self.verdicts = (
            judge_columns(self.header, free, self.found.values, self.markers, constant) | told
        )
        if not any(self._is_usable(j, constant) for j in self.columns):
            text = Verdict("text", "it holds free text, and no other column can be used")
            self.verdicts |= {j: text for j in free if self.verdicts[j] == FREE_TEXT}
        settled = self.projection.training
        self.notation = settled if settled.shown else self._notation()

    def _is_usable(self, j: int, constant: set[int]) -> bool:
        values = self.found.values.get(j)
        varies = len(values.counts) > 1 if values else j not in constant or self.found.gaps[j]
        return self.verdicts[j].kind != "unused" and bool(varies)

    def _notation(self) -> Notation:
        """By most files' first rows, or else by most columns of numbers."""
        notations, values = self.found.notations, self.found.values
        votes: Counter[Mark | None] = Counter()
        for notation, rows in notations.items():
            votes[notation.shown] += rows * bool(notation.shown)
        if not +votes:
            numbers = (values[j].counts for j in values if self.verdicts[j].kind == "number")
            votes = Counter(evident_mark(sorted(cells, key=str)) for cells in numbers)
        lead = votes["point"] - votes["comma"]
        shown: Mark | None = "point" if lead > 0 else "comma" if lead < 0 else None
        return Notation(shown, notations.most_common(1)[0][0].usual)

    def _misread(self) -> bool:
        """Whether the mark that the whole table shows can change how some number was read."""
        worded = any(self.verdicts[j].kind == "number" for j in self.found.values)
        return worded or self.notation.shown == "comma"

    def _hide_sentinels(self) -> list[Note]:
        free = sorted(self.measured - self.roles.told.keys())
        notes = []
        for j, values in guess_markers(self.rows, self.found, free, self.markers).items():
            name, texts = self.header.names[j], list(map(spelling, values))
            if max(values) > 0 and self.options.on_missing == "drop":
                detail = (
                    f"{quote(name)} holds {texts[-1]}, which may mark a gap, and this fit drops "
                    f"rows with gaps. If it does, set `missing_values` to {name[:60]}={texts[-1]}. "
                    "If it is an amount, name the column in `numeric`."
                )
                raise BadInputError("ambiguous_marker", detail, [(["missing_values"], "Needed.")])
            self.column_markers += tuple((name, text) for text in texts)
            message = f"In {quote(name)}, {listing(texts)} is read as a gap. `numeric` keeps it."
            notes.append(Note("guessed_marker", message, name))
        if notes:
            self._survey()
        return notes

    def _survey(self, if_empty: str = NONE_LABELLED) -> None:
        columns, listed, measured, markers = self.columns, self.listed, self.measured, self.markers
        self.found: Survey = self.rows.sum(lambda r: survey(r, columns, listed, measured, markers))
        if not self.found.rows:
            raise BadInputError("no_rows", if_empty)
