"""Labels and weights: taking them from a table, and learning the classes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.core.blocks import Floats, Ints
from app.errors import BadInputError, TooLargeError, listing, quote
from app.limits import MAX_CLASSES
from app.notes import Note, skipped_rows
from app.options import Label
from app.tables.cells import Cell, fold, sort_key, spelling
from app.tables.numbers import is_number
from app.tables.schema.levels import Vocabulary, is_gap, merge_spellings
from app.tables.table import Column, Markers, Table

NONE_LABELLED = "No row has a label and a weight above zero."

_HEAVIEST = 1e15
_AFFIRMATIVE = ("true", "yes", "y", "positive")


@dataclass
class LabelCounts:
    counts: Counter[Cell] = field(default_factory=Counter)
    gaps: Counter[Cell] = field(default_factory=Counter)
    weightless: int = 0
    empty_rows: int = 0
    booleans: bool = False
    typed: bool = False
    fractional_weights: bool = False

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
        )

    def notes(self) -> list[Note]:
        return [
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
    owner, position = (table.labels, 0) if target is None else (table, target)
    assert owner is not None
    labels = owner.column(position)
    gaps = np.array([is_gap(value, markers, na_is_label) for value in labels.values], bool)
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
        return self.vocabulary.find(label_text(label))

    def indices(self, labels: Column) -> Ints:
        found = [self.vocabulary.find(value) for value in labels.values]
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


def learn_classes(
    found: LabelCounts,
    case_sensitive: bool | None,
    positive: Label | None,
    earlier: Sequence[Label] = (),
) -> Classes:
    """`earlier` are the live version's classes, whose positive one stays so."""
    kind = _kind(found)
    counts = merge_spellings(found.counts, case_sensitive and kind is not bool, "labels")
    texts = sorted(counts, key=sort_key)
    values: list[Label] = [fold(t) == "true" if kind is bool else kind(t) for t in texts]
    if len(values) == 1:
        detail = f"Every label is {quote(values[0])}: that is one class, and a model needs two."
        raise BadInputError("one_class", detail)
    if len(values) > MAX_CLASSES:
        detail = f"The labels have more classes than the limit of {MAX_CLASSES:,}."
        raise TooLargeError("too_many_classes", detail)
    classes = Classes(tuple(values), bool(case_sensitive))
    if positive is not None:
        last = classes.find(positive)
        if last is None or len(values) > 2:
            detail = (
                f"`positive_label` is {quote(positive)}, but must be one of exactly two classes; "
                f"the labels have {listing(values)}."
            )
            raise BadInputError("invalid_option", detail, [(["positive_label"], "Does not apply.")])
    elif len(values) == 2 and kind is str:
        last = _usual_positive(classes, [counts[text] for text in texts], earlier)
    else:
        return classes
    return replace(classes, values=(values[1 - last], values[last]))


def label_text(label: Label) -> str:
    return str(label).lower() if isinstance(label, bool) else str(label)


def _kind(found: LabelCounts) -> type:
    numbers = [value for value in found.counts if value is not None and not isinstance(value, str)]
    texts = [spelling(value) for value in found.counts if isinstance(value, str)]
    truths = [text for text in texts if fold(text) in ("true", "false")]
    fractions: list[Cell] = [number for number in numbers if not float(number).is_integer()]
    spelt = [text for text in texts if "." in text and is_number(text) and not found.typed]
    if fractions := fractions or [*spelt] * (2 * len(spelt) > len(texts)):
        detail = (
            f"Labels such as {listing(fractions, 3)} are measurements, not classes. "
            "Use whole numbers, booleans or text."
        )
        raise BadInputError("continuous_labels", detail)
    if not found.typed:
        if len(truths) == len(found.counts):
            return bool
        return int if all(_is_whole(text) for text in texts) else str
    words = [text for text in texts if text not in truths or not found.booleans]
    kinds: dict[type, Sequence[Cell]] = {int: numbers, bool: truths * found.booleans, str: words}
    present: list[type] = [kind for kind, values in kinds.items() if values]
    if len(present) > 1:
        examples = listing([spelling(kinds[kind][0]) for kind in present])
        names = " and ".join({int: "numbers", bool: "booleans", str: "text"}[k] for k in present)
        raise BadInputError("mixed_labels", f"The labels mix {names}: {examples}. Use one kind.")
    return present[0]


def _is_whole(text: str) -> bool:
    return len(text) < 16 and text.removeprefix("-").isdecimal() and str(int(text)) == text


def _usual_positive(classes: Classes, counts: list[int], earlier: Sequence[Label]) -> int:
    texts = [fold(str(value)) for value in classes.values]
    if all(sort_key(text)[0] < np.inf for text in texts):
        return 1
    for word in _AFFIRMATIVE:
        if word in texts:
            return texts.index(word)
    if len(earlier) == 2 and (index := classes.find(earlier[1])) is not None:
        return index
    return int(counts[1] <= counts[0])
