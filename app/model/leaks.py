"""Columns that give the label away."""

from collections.abc import Sequence

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.blocks import Block
from app.errors import quote
from app.model.description import Driver, Metrics
from app.notes import Note
from app.tables.schema.schema import Schema

_SUSPECTS = 5
"""A column that tells the label is among the strongest drivers."""
_LEAST_AUC = 0.9
"""A model that has such a column is at least this good, so a worse one is not searched."""
_FEWEST_ROWS = 8
_ROWS_PER_VALUE = 4
"""Values that recur less often would tell the label of any table."""
_BINS = 128
_NEXT_TO_NONE = (0.01, 0.05)
"""The most errors, as shares of all rows and of the errors of guessing."""
_MARKED = (0.995, 0.05)
"""The least share of one class that has a value, and the most of the other class that has it."""
_FEWEST_MARKED = 20


def leak_notes(
    schema: Schema, sample: Sequence[Block], drivers: Sequence[Driver], train: Metrics
) -> list[Note]:
    if train.rows < _FEWEST_ROWS or (train.roc_auc or 0) < _LEAST_AUC:
        return []
    labels = np.concatenate([block.rows.labels for block in sample])
    weights = np.concatenate([block.rows.weights for block in sample])
    places = {
        feature.name: index for index, feature in enumerate(schema.numbers + schema.categories)
    }
    columns, numbers = [block.columns for block in sample if block.columns], len(schema.numbers)
    notes = []
    for name in dict.fromkeys(name for driver in drivers[:_SUSPECTS] for name in driver.features):
        if (j := places.get(name)) is None:  # a text is meant to tell the label
            continue
        ordered = j < numbers
        parts = [own.numbers[:, j] if ordered else own.codes[:, j - numbers] for own in columns]
        if _gives_away(np.concatenate(parts), labels, weights, ordered):
            message = (
                f"{quote(name)} alone tells the label of nearly every row. If it is known only "
                "after the outcome, leave it out with `ignore`."
            )
            notes.append(Note("label_leak", message, name))
    return notes


def _gives_away(values: Floats, labels: Ints, weights: Floats, ordered: bool) -> bool:
    distinct, codes = np.unique(values, return_inverse=True) if ordered else ((), values)
    classes, rows = int(labels.max()) + 1, np.bincount(labels)

    def by_class(cells: Ints) -> Floats:
        """(class, cell)"""
        size = int(cells.max()) + 1
        return np.bincount(labels * size + cells, weights, classes * size).reshape(classes, size)

    if classes == 2 and rows.min() >= _FEWEST_MARKED and _marks_a_class(by_class(codes)):
        return True
    if ordered:
        label_of = np.zeros(len(distinct), np.intp)
        label_of[codes] = labels
        pure = np.array_equal(label_of.take(codes), labels)
        if pure and np.count_nonzero(np.diff(label_of)) == classes - 1:  # a range for each class
            return True
        if len(distinct) > _BINS:  # the ends and the gaps keep cells of their own
            last = len(distinct) - 1
            codes = (codes * (_BINS - 2) // last + (codes > 0) + (codes == last)).astype(np.intp)
    return _tells_class(by_class(codes), len(labels))


def _marks_a_class(weights: Floats) -> bool:
    """Whether one class always has one value, such as 0 or a gap, and the other hardly ever."""
    shares = weights / weights.sum(axis=1, keepdims=True)
    return bool(((shares >= _MARKED[0]) & (shares[::-1] <= _MARKED[1])).any())


def _tells_class(weights: Floats, rows: int) -> bool:
    """Whether values that recur leave next to no doubt."""
    total = weights.sum()
    errors, guessing = total - weights.max(axis=0).sum(), total - weights.sum(axis=1).max()
    recur = rows >= _ROWS_PER_VALUE * np.count_nonzero(weights.any(axis=0))
    return bool(recur and errors <= min(_NEXT_TO_NONE[0] * total, _NEXT_TO_NONE[1] * guessing))
