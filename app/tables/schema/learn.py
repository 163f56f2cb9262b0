"""Learning a table's classes and encoder, and turning its rows into blocks."""

import math
from typing import NamedTuple

import numpy as np

from app.core.blocks import Block, Layout, cut
from app.core.sources import Source
from app.errors import BadInputError, counted, quote
from app.notes import Note
from app.options import Label, TrainOptions
from app.tables.cells import fold, sort_key
from app.tables.names import Header
from app.tables.schema.encoder import Encoder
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
from app.tables.schema.survey import Survey, survey
from app.tables.table import Markers, Table

MOST_LEVELS = 1_000


class Learnt(NamedTuple):
    encoder: Encoder
    classes: Classes
    layout: Layout
    blocks: Source[Block]
    counts: LabelCounts
    notes: list[Note]


class NeedsTextError(Exception):
    """These columns proved to be categories after parts of them had been read as numbers."""

    def __init__(self, columns: frozenset[int]) -> None:
        self.columns = columns


def learn(
    header: Header, tables: Source[Table], options: TrainOptions, earlier: tuple[Label, ...] = ()
) -> Learnt:
    """`earlier` are the classes of the version that is live."""
    learner = _Learner(header, tables, options)
    verdicts = learner.judge_columns()
    features, notes = learner.features(verdicts)
    if options.on_missing != "impute" and any(feature.gaps for feature in features):
        before = learner.found.rows
        learner.keep_complete_rows(learner.encoder(features))
        message = (
            f"Dropped {counted(before - learner.found.rows, 'row')} with gaps in used columns."
        )
        features, notes = learner.features(verdicts)
        notes.append(Note("dropped_rows", message))
    counts, encoder = learner.found.labels, learner.encoder(features)
    classes = learn_classes(counts, options.case_sensitive, options.positive_label, earlier)
    layout = encoder.layout(len(classes.values))

    def blocks(rows: Labelled) -> list[Block]:
        design = encoder.encode(rows.table, training=True)
        seed = (rows.table.part << 40) + rows.table.first_row
        labels = classes.indices(rows.labels)
        return cut(Block(design.numbers, design.codes, labels, rows.weights, seed=seed), layout)

    notes = counts.notes() + notes
    return Learnt(encoder, classes, layout, learner.rows.split(blocks), counts, notes)


class _Learner:
    """Surveys the rows, and again only where a column turns out to need another look."""

    def __init__(self, header: Header, tables: Source[Table], options: TrainOptions) -> None:
        self.header, self.options = header, options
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
        if respelt := frozenset(j for j in self.listed if self.found.values[j].respelt):
            raise NeedsTextError(respelt)
        if self.measured & self.found.values.keys():
            self._survey()
        return verdicts

    def keep_complete_rows(self, encoder: Encoder) -> None:
        layout, refuse = encoder.layout(2), self.options.on_missing == "error"
        spans = zip(encoder.categories, layout.categories, strict=True)
        missing = np.array([span.stop - 2 if f.gaps else -1 for f, span in spans], int)[:, None]

        def complete(rows: Labelled) -> Labelled:
            design = encoder.encode(rows.table, training=True)
            gaps = np.hstack([design.numbers[:, layout.flags] > 0, (design.codes == missing).T])
            if refuse and gaps.any():
                row, index = np.argwhere(gaps)[0]
                places = [design.places.numbers[j] for j in layout.gaps] + design.places.categories
                problem = "is missing, and `on_missing` is error. Set it to impute or drop."
                raise rows.table.cell_error("missing_value", row, places[index], problem)
            return rows.take(np.flatnonzero(~gaps.any(axis=1)))

        self.rows = self.rows.map(complete)
        self._survey(
            "Every row has a gap in some used column. Use `ignore`, or `on_missing` impute."
        )

    def encoder(self, features: list[Feature]) -> Encoder:
        return Encoder(
            tuple(features),
            len(self.header.names),
            tuple(self.roles.features),
            self.options.missing_values,
            bool(self.options.case_sensitive),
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
        middle, reach = low / 2 + high / 2, high / 2 - low / 2
        origin = middle if options.centres and 0 < reach < 1e-4 * abs(middle) else 0.0
        size = max(abs(low - origin), abs(high - origin))
        if not options.standardize and size > 1e120:
            detail = f"Column {quote(name)} is too large to fit as it is. Leave `standardize` on."
            raise BadInputError("overflow", detail)
        extreme = options.standardize and size and not 1e-6 < size < 1e9
        unit = math.ldexp(0.5, math.frexp(size)[1]) if extreme else 1.0
        return Feature(name, "number", gaps, origin, unit)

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
