"""Labels and weights: taking them from a table, and finding each label's class."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Ints
from app.errors import BadInputError, counted, listing
from app.limits import MAX_CLASSES
from app.notes import Note, skipped_rows
from app.options import Label
from app.tables.cells import Cell, bare, spelling
from app.tables.markers import Markers
from app.tables.schema.levels import Vocabulary, is_gap
from app.tables.schema.strays import DESCRIPTIONS, Stray, find_strays
from app.tables.table import Column, Table

NONE_LABELLED = "No row has a label and a weight above zero."

_HEAVIEST = 1e15
"""Sums of such weights still count whole rows exactly, and their squares do not overflow."""


@dataclass
class LabelCounts:
    counts: Counter[Cell] = field(default_factory=Counter)
    gaps: Counter[Cell] = field(default_factory=Counter)
    weightless: int = 0
    empty_rows: int = 0
    booleans: bool = False
    typed: bool = False
    fractional_weights: bool = False
    strays: Counter[Stray] = field(default_factory=Counter)

    def __add__(self, other: "LabelCounts") -> "LabelCounts":
        counts = self.counts + other.counts
        if len(counts) > 10 * MAX_CLASSES:  # far too many already; which ones no longer matters
            counts = self.counts or other.counts
        return LabelCounts(
            counts,
            self.gaps + other.gaps,
            self.weightless + other.weightless,
            self.empty_rows + other.empty_rows,
            self.booleans or other.booleans,
            self.typed or other.typed,
            self.fractional_weights or other.fractional_weights,
            self.strays + other.strays,
        )

    def notes(self) -> list[Note]:
        return [
            *(
                Note("stray_rows", f"Passed over {counted(count, 'row')}: {DESCRIPTIONS[kind]}.")
                for kind, count in sorted(self.strays.items())
            ),
            *skipped_rows("unlabelled_rows", self.gaps.total()),
            *skipped_rows("weightless_rows", self.weightless),
            *skipped_rows("empty_rows", self.empty_rows),
        ]


class Labelled(NamedTuple):
    """The rows that have a label and a weight above zero."""

    table: Table
    labels: Column
    weights: Floats
    left_out: LabelCounts

    def take(self, rows: Ints) -> "Labelled":
        labels = Column(self.labels.values, self.labels.codes[rows])
        return Labelled(self.table.take(rows), labels, self.weights[rows], self.left_out)

    def counts(self) -> LabelCounts:
        counts = zip(self.labels.values, self.labels.counts().tolist(), strict=True)
        return replace(self.left_out, counts=+Counter(dict(counts)))


def labelled(
    table: Table, target: int | None, weight: int | None, markers: Markers, na_is_label: bool
) -> Labelled:
    """`target` and `weight` are positions, where those were not sent beside the rows."""
    # A row that was sent with its own label is meant as data.
    strays = {} if target is None or not table.rows else find_strays(table, target)
    if strays:
        table = table.take(np.delete(np.arange(table.rows), list(strays)))
    owner, position = (table.labels, 0) if target is None else (table, target)
    assert owner is not None
    labels = owner.column(position)
    own, spared = markers.of_alike(owner.header.names[position]), ["NA"] * na_is_label
    gaps = np.array([is_gap(value, own, spared) for value in labels.values], bool)
    counts = labels.counts()
    unlabelled = gaps[labels.codes]
    weights = _weights(table, weight, markers, unlabelled)
    used = (weights > 0) & ~unlabelled
    left_out = LabelCounts(
        gaps=Counter({labels.values[i]: int(counts[i]) for i in np.flatnonzero(gaps * counts)}),
        weightless=int(np.count_nonzero(~used & ~unlabelled)),
        empty_rows=table.empty_rows,
        booleans=position in owner.booleans,
        typed=owner.typed,
        fractional_weights=bool((weights != np.floor(weights)).any()),
        strays=Counter(strays.values()),
    )
    result = Labelled(
        replace(table, sent=None, labels=None, weights=None, parsed={}), labels, weights, left_out
    )
    return result if used.all() else result.take(np.flatnonzero(used))


def _weights(table: Table, weight: int | None, markers: Markers, unlabelled: Floats) -> Floats:
    owner, position = (table.weights, 0) if weight is None else (table, weight)
    if owner is None:
        return np.ones(table.rows)
    weights = np.where(unlabelled, 0.0, owner.numbers([position], markers)[:, 0])
    valid = (weights == 0) | ((weights >= 1 / _HEAVIEST) & (weights <= _HEAVIEST))
    if not valid.all():
        row = int(valid.argmin())
        held = "a gap" if np.isnan(weights[row]) else f"{weights[row]:g}"
        problem = f"holds {held}; a weight is 0, or from {1 / _HEAVIEST:g} to {_HEAVIEST:g}."
        raise owner.cell_error("invalid_weight", row, position, problem)
    return weights


@dataclass(frozen=True)
class Classes:
    """Of two, the positive one is last."""

    values: tuple[Label, ...]
    case_sensitive: bool = False

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(
            ((label_text(v), i) for i, v in enumerate(self.values)), self.case_sensitive
        )

    def find(self, label: Label) -> int | None:
        return self._index(label_text(label))

    @cached_property
    def _by_key(self) -> dict[str, int]:
        """Classes that share a key, as one stored by 0.1.1 may, are found only exactly."""
        keys = [label_key(label_text(value)) for value in self.values]
        counts = Counter(keys)
        return {key: index for index, key in enumerate(keys) if counts[key] == 1}

    def _index(self, cell: Cell) -> int | None:
        index = self.vocabulary.find(cell)
        if index is None and not self.case_sensitive:
            return self._by_key.get(label_key(spelling(cell)))
        return index

    def indices(self, labels: Column) -> Ints:
        found = list(map(self._index, labels.values))
        indices = np.array([-1 if index is None else index for index in found], np.intp)[
            labels.codes
        ]
        if indices.min(initial=0) < 0:
            known = listing(self.values)
            unknown = [
                spelling(labels.values[code]) for code in np.unique(labels.codes[indices < 0])
            ]
            detail = f"The model never saw the label {listing(unknown)}; it knows {known}."
            raise BadInputError("unknown_label", detail)
        return indices


def label_text(label: Label) -> str:
    return str(label).lower() if isinstance(label, bool) else str(label)


def label_key(text: str) -> str:
    """What is left when letter case, accents and a closing full stop do not count."""
    key = bare(text)
    return spelling(key[:-1] if len(key) > 1 and key[-1] in ".。" else key)
