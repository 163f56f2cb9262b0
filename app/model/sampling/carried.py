"""Reading a training table together with what its rows carry: weight, group and time."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.core.arrays import Ints
from app.core.blocks import Rows
from app.core.keys import row_keys
from app.errors import counted, quote
from app.model.sampling.groups import Group, names_a_subject, subject_among
from app.model.sampling.times import Clock, learn_clock
from app.model.sampling.trials import Trials
from app.model.sampling.weights import names_a_count, weight_kind
from app.notes import Note
from app.options import Label, TrainOptions, WeightKind, conflict
from app.tables.names import Header
from app.tables.readers.opened import Opened
from app.tables.schema.feature import Feature
from app.tables.schema.labels import Classes, Labelled
from app.tables.schema.learn import Load, TrainingTable, learn


class Carried(NamedTuple):
    classes: Classes
    weighted: bool
    weight_kind: WeightKind | None
    group: Group | None
    clock: Clock | None
    strata: Group | None
    trials: Trials | None

    def read(self, own: Labelled) -> tuple[Rows, Ints | slice]:
        """And which of the table's rows those are; with trials, a row may come twice."""
        table, layers = own.table, self.strata.keys(own.table) if self.strata else None
        groups = self.group.keys(table) if self.group else None
        if groups is not None and layers is not None:  # each stratum may number its groups anew
            groups = row_keys(np.column_stack([groups, layers]))
        times = self.clock.times(table) if self.clock else None
        if self.trials is None:
            return Rows(
                self.classes.indices(own.labels), own.weights, None, groups, times, layers
            ), slice(None)
        chosen, labels, counts = self.trials.outcomes(table)
        rows = Rows(own.weights, own.weights, None, groups, times, layers).take(chosen)
        return rows._replace(labels=labels, weights=rows.weights * counts), chosen


def read_table(
    opened: Opened,
    load: Load,
    options: TrainOptions,
    earlier: tuple[Label, ...],
    written: frozenset[int],
) -> tuple[TrainingTable, Carried]:
    """`written` are columns that a formula names."""
    header = opened.header
    named = _named_columns(header, options)
    group, time = (next(iter(named[option]), None) for option in ("group", "time"))
    others = set(range(len(header.names))) - named["target"] - named["weight_column"]
    features = written.union(*(named[option] for option in _FEATURE_OPTIONS))
    beside = named["time"] | named["strata"] | named["trials"]
    subjects = set() if options.group else others - features - beside
    subjects = {position for position in subjects if names_a_subject(header.names[position])}
    apart = (named["group"] | beside) - features
    # Whether a table is aggregated is judged on all its columns.
    decided = (
        options.weight_kind
        or names_a_count(options.weight_column)
        or options.strata
        or options.trials
    )
    doubtful = _has_weights(options) and not decided
    table = learn(
        opened,
        load,
        options.model_copy(update={"ignore": (*options.ignore, *(header.names[j] for j in apart))}),
        earlier,
        needed=frozenset(others if doubtful else apart | subjects),
        text=frozenset(named["group"] | named["strata"] - features),
    )
    markers, rows = table.schema.markers, table.counts.counts.total()
    if group is None:
        candidates = [
            Group(header.names[j], j, None, markers.of(header.names[j])) for j in sorted(subjects)
        ]
        chosen = subject_among(candidates, table.rows, rows)
        table = _without_subject(table, chosen) if chosen else table
    else:
        chosen = Group(header.names[group], group, "group", markers.of(header.names[group]))
    clock = None
    if time is not None:
        clock = learn_clock(
            table.rows,
            header.names[time],
            time,
            markers.of(header.names[time]),
            options.date_format,
        )
    weighted = _has_weights(options) and any(table.rows.each(lambda own: (own.weights != 1).any()))
    kind = weight_kind(table, sorted(others), options) if weighted else options.weight_kind
    strata = [
        Group(header.names[j], j, "strata", markers.of(header.names[j])) for j in named["strata"]
    ]
    trials = Trials(min(named["target"]), min(named["trials"]), markers) if options.trials else None
    if trials:
        weighted, kind = True, "count"
    return table, Carried(
        table.classes, weighted, kind, chosen, clock, next(iter(strata), None), trials
    )


def _has_weights(options: TrainOptions) -> bool:
    """They may also come beside the rows, in a JSON body."""
    return options.weight_column is not None or getattr(options, "weights", None) is not None


def _named_columns(header: Header, options: TrainOptions) -> dict[str, set[int]]:
    """The positions that each option names."""
    if options.weight_kind and not _has_weights(options):
        raise conflict("weight_kind", "weight_column", "There are no weights.")
    single = {"target": options.target, "weight_column": options.weight_column}
    single |= {"group": options.group_column, "time": options.time}
    single |= {"strata": options.strata, "trials": options.trials}
    lists = {name: getattr(options, name) for name in _FEATURE_OPTIONS}
    lists |= {option: () if name is None else (name,) for option, name in single.items()}
    named = {o: {header.position(name, o) for name in names} for o, names in lists.items()}
    for option, other in _EXCLUSIVE:
        for position in named[option] & named[other]:
            raise conflict(option, other, f"Both name {quote(header.names[position])}.")
    return named


_FEATURE_OPTIONS = ("columns", "categorical", "numeric", "text", "dates")
_EXCLUSIVE = [
    *(("group", o) for o in ("target", "weight_column", *_FEATURE_OPTIONS)),
    *(
        (option, other)
        for option in ("time", "strata", "trials")
        for other in ("target", "weight_column")
    ),
]


def _without_subject(table: TrainingTable, group: Group) -> TrainingTable:
    name = group.name
    features = (Feature(name, "unused") if f.name == name else f for f in table.schema.features)
    message = (
        f"{quote(name)} names a subject that has several rows, so it is the `group`: its rows stay "
        "on one side of every split, and standard errors allow for them. It is not a feature. To "
        "score known subjects by it, name it in `categorical`; `group` none turns this off."
    )
    if gaps := table.rows.sum(group.count_gaps):
        message += f" It is missing in {counted(gaps, 'row')}, each taken as its own group."
    notes = [note for note in table.notes if note.column != name]
    return table._replace(
        schema=replace(table.schema, features=tuple(features)),
        notes=[*notes, Note("grouped_rows", message, name)],
    )
