"""What a weight means: so many rows, or a row that stands for others."""

import re
from collections.abc import Collection

import numpy as np

from app.core.arrays import Ints
from app.core.keys import recurrence, row_keys
from app.errors import BadInputError
from app.model.sampling.keys import column_keys
from app.options import TrainOptions, WeightKind, conflict
from app.tables.cells import fold
from app.tables.schema.labels import Labelled
from app.tables.schema.learn import TrainingTable

LABEL_BITS = 11
"""The lowest bits of a row's key, which hold its class; there are fewer than 2,048."""

_COUNT = re.compile(r"n|(n|num)[\W_]?(obs|rows|cases)|(.*[\W_])?(freq|frequency|counts?|fweight)")


def names_a_count(name: str | None) -> bool:
    return bool(name and _COUNT.fullmatch(fold(name).strip()))


def with_labels(keys: Ints, labels: Ints) -> Ints:
    """So that rows which differ only in their label are sampled together."""
    result: Ints = keys >> LABEL_BITS << LABEL_BITS | labels.astype(np.uint64)
    return result


def weight_kind(
    table: TrainingTable, others: Collection[int], options: TrainOptions
) -> WeightKind | None:
    """None where whole numbers could be either. `others` are all columns but label and weight."""
    if table.counts.fractional_weights:
        if options.weight_kind == "count" or options.trials:
            raise conflict(
                "trials" if options.trials else "weight_kind",
                "weight_column",
                "Counts must be whole numbers.",
            )
        return "sampling"
    if options.weight_kind:
        return options.weight_kind
    if options.strata:
        return "sampling"
    if options.trials or names_a_count(options.weight_column) or _is_aggregated(table, others):
        return "count"
    if options.unpenalised and options.class_weight == "none":
        detail = (
            "The weights are whole numbers, and the standard errors depend on what they mean. Set "
            "`weight_kind` to count if weight 3 is three such rows, or to sampling if each row "
            "stands for others, as in a survey."
        )
        raise BadInputError("ambiguous_weights", detail, [(["weight_kind"], "Needed.")])
    return None


def _is_aggregated(table: TrainingTable, others: Collection[int]) -> bool:
    """No two rows are equal apart from the weight, and most have a twin of another class."""
    classes, rows = table.classes, table.counts.counts.total()

    def has_twins(columns: Collection[int], *, distinct: bool) -> bool:
        def keys_of(own: Labelled) -> tuple[Ints, None]:
            cells = np.zeros((own.table.rows, len(columns)), np.uint64)
            for index, position in enumerate(columns):
                cells[:, index] = column_keys(own.table, position)
            return with_labels(row_keys(cells), classes.indices(own.labels)), None

        found = recurrence(table.rows, keys_of, rows)
        return not (distinct and found.pairs) and found.without_bits(LABEL_BITS).shared > 0.5

    # A few columns are enough to rule most tables out.
    return has_twins(list(others)[:2], distinct=False) and has_twins(others, distinct=True)
