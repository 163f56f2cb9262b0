"""The column whose rows stay together: the one that `group` names, or the subject's."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.core.arrays import Ints
from app.core.keys import Recurrence, mixed, recurrence, row_keys
from app.core.sources import Source
from app.model.sampling.keys import column_keys, gaps_among
from app.tables.markers import Markers
from app.tables.schema.labels import Labelled
from app.tables.table import Table

FEWEST_SUBJECTS = 20
"""A column with fewer values is more likely a kind of customer than a customer."""
_ESTIMATE_SLACK = 1.03
"""How far two counts of distinct keys may differ by sampling alone."""

_OBSERVED = "subject|patient|participant|respondent|individual|customer"
_SUBJECT = re.compile(rf"id|(id[\W_]*)?({_OBSERVED})([\W_]*id)?", re.IGNORECASE)


class Group(NamedTuple):
    name: str
    position: int
    option: str | None
    """The one that names it, if any does."""
    markers: Markers

    def keys(self, table: Table) -> Ints:
        """A row without a subject is a group of its own, unless the caller named the column."""
        keys = column_keys(table, self.position)
        gaps = np.flatnonzero(gaps_among(keys, table, self.position, self.markers))
        if self.option and len(gaps):
            problem = f"is missing, and `{self.option}` needs it. Fill it in, or remove the row."
            raise table.cell_error("missing_value", gaps[0], self.position, problem)
        keys[gaps] = mixed((gaps + table.first_row + (table.part << 40)).astype(np.uint64))
        return keys

    def count_gaps(self, rows: Labelled) -> int:
        keys = column_keys(rows.table, self.position)
        return int(gaps_among(keys, rows.table, self.position, self.markers).sum())


def names_a_subject(name: str) -> bool:
    return bool(_SUBJECT.fullmatch(name))


def subject_among(candidates: Sequence[Group], rows: Source[Labelled], count: int) -> Group | None:
    """Of nested columns that recur the outer one, and else the one with the most values."""

    def recurring(*groups: Group) -> Recurrence:
        def keys_of(own: Labelled) -> tuple[Ints, None]:
            return row_keys(np.column_stack([group.keys(own.table) for group in groups])), None

        return recurrence(rows, keys_of, count)

    def lies_within(inner: Group, outer: Group) -> bool:
        together = recurring(inner, outer)
        slack = _ESTIMATE_SLACK if together.rate < 1 else 1
        return together.distinct <= slack * sizes[inner]

    found = {group: recurring(group) for group in candidates}
    sizes = {
        group: keys.distinct
        for group, keys in found.items()
        if keys.shared > 0.5 and (keys.counts > 1).any() and keys.distinct >= FEWEST_SUBJECTS
    }
    outer = [g for g in sizes if not any(sizes[o] < sizes[g] and lies_within(g, o) for o in sizes)]
    return max(outer, key=sizes.__getitem__, default=None)
