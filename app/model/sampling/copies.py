"""Exact copies of rows, where chance cannot explain them."""

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.blocks import Block, Columns
from app.core.keys import Recurrence, recurrence, row_keys
from app.core.sources import Source
from app.model.sampling.keys import keys_of_texts
from app.model.sampling.weights import LABEL_BITS, with_labels

_TIMES_CHANCE = 20
"""Columns that move together make equal rows several times as common as independent ones do."""
_MOST_DISAGREEMENT = 0.2
"""Copies share their label. Rows that are equal by chance differ in it, often a good share as
often as any two rows do."""
_FEWEST_DISTINCT = 30
"""With fewer distinct rows, it is a table of a few categories."""
_SCREEN_COLUMNS = 6
"""Measurements that differ in so many columns need no look at the rest."""
_JUDGED_ROWS = 2_000
_JUDGED_COLUMNS = 200


def feature_keys(columns: Columns | None, most: int | None = None) -> Ints:
    assert columns is not None
    keys = row_keys(columns.numbers[:, :most])
    if columns.texts is not None:
        keys += 5 * row_keys(_text_keys(columns))
    return keys + 3 * row_keys(columns.codes) if columns.codes.shape[1] else keys


def _text_keys(columns: Columns) -> Ints:
    """(rows, text features)"""
    if columns.texts is None or not len(columns.texts):
        shape = len(columns.numbers), 0 if columns.texts is None else columns.texts.shape[1]
        return np.zeros(shape, np.uint64)
    return np.column_stack([keys_of_texts(own.tolist()) for own in columns.texts.T])


def count_copies(
    blocks: Source[Block], sample: list[Block], class_rows: Floats, *, counts: bool
) -> int:
    """About how many rows repeat an earlier one; 0 where chance explains them. With `counts`, that
    is of the rows written out."""

    def recurring(most: int | None) -> Recurrence:
        def keys_of(block: Block) -> tuple[Ints, Floats | None]:
            keys = with_labels(feature_keys(block.columns, most), block.rows.labels)
            return keys, block.rows.weights if counts else None

        return recurrence(blocks, keys_of, int(class_rows.sum()))

    labelled = recurring(_SCREEN_COLUMNS)
    if (
        labelled.pairs
        and sample[0].columns
        and sample[0].columns.numbers.shape[1] > _SCREEN_COLUMNS
    ):
        labelled = recurring(None)
    if not labelled.pairs:
        return 0
    equal = labelled.without_bits(LABEL_BITS)
    rows = float(equal.counts.sum()) / equal.rate
    classes = (labelled.keys & (1 << LABEL_BITS) - 1).astype(np.intp)
    disagreement = 1 - _collision(np.bincount(classes, labelled.counts))
    if (
        equal.distinct < _FEWEST_DISTINCT
        or 1 - labelled.pairs / equal.pairs > _MOST_DISAGREEMENT * disagreement
        or equal.pairs < _TIMES_CHANCE * _chance_of_equality(sample) * rows * (rows - 1) / 2
    ):
        return 0
    return round(rows - labelled.distinct)


def _chance_of_equality(sample: list[Block]) -> float:
    """That two rows are equal in every column, were the columns independent."""
    stride = sum(block.size for block in sample) // _JUDGED_ROWS + 1
    parts = [block.columns.take(slice(None, None, stride)) for block in sample if block.columns]
    first = np.unique(np.concatenate(list(map(feature_keys, parts))), return_index=True)[1]
    judged = [np.hstack([p.numbers[:, :_JUDGED_COLUMNS], p.codes, _text_keys(p)]) for p in parts]
    values = np.vstack(judged)[first]
    return float(np.prod([_collision(np.unique(own, return_counts=True)[1]) for own in values.T]))


def _collision(counts: Floats) -> float:
    """The chance that two draws by these counts are the same."""
    return float(np.square(counts / counts.sum()).sum())
