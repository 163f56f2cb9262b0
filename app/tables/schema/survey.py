"""What each column holds, gathered table by table."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from app.core.arrays import Floats, Ints
from app.tables.markers import Markers
from app.tables.numbers import Notation
from app.tables.schema.labels import LabelCounts, Labelled
from app.tables.schema.values import SAMPLED_VALUES, Values, list_values
from app.tables.table import Table, refuse_infinity, selector


@dataclass
class Survey:
    """A column is in `values` for the tables in which it was listed, and in the rest for others."""

    rows: int
    labels: LabelCounts
    notations: Counter[Notation]
    """How many rows had each."""
    values: dict[int, Values]
    low: Floats
    high: Floats
    gaps: Ints
    fractions: Ints
    """For a column that runs from 0 to 1, how many tables have values between the two."""

    def __add__(self, other: "Survey") -> "Survey":
        both = {j: self.values[j] + other.values[j] for j in self.values if j in other.values}
        return Survey(
            self.rows + other.rows,
            self.labels + other.labels,
            self.notations + other.notations,
            self.values | other.values | both,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.gaps + other.gaps,
            self.fractions + other.fractions,
        )


def survey(
    rows: Labelled,
    columns: Sequence[int],
    listed: Mapping[int, int],
    measured: Collection[int],
    markers: Markers,
) -> Survey:
    """List up to so many values of each `listed` column, measure the `measured` ones, and take
    the others as they were sent."""
    table, width = rows.table, len(rows.table.header.names)
    to_list = {j for j in columns if j in listed or (j in table.words and j not in measured)}
    found = Survey(
        table.rows,
        rows.counts(),
        Counter({table.notation: table.rows}),
        {j: list_values(table, j, listed.get(j, SAMPLED_VALUES)) for j in to_list},
        np.full(width, np.inf),
        np.full(width, -np.inf),
        np.zeros(width, np.intp),
        np.zeros(width, np.intp),
    )
    if table.rows and (positions := [j for j in columns if j not in to_list]):
        _measure(table, np.array(positions), markers, found)
    return found


def _measure(table: Table, positions: Ints, markers: Markers, into: Survey) -> None:
    numbers = table.numbers(selector(positions.tolist()), markers)
    low, high = numbers.min(axis=0), numbers.max(axis=0)
    if len(odd := np.flatnonzero(~(np.isfinite(low) & np.isfinite(high)))):
        with_gaps = numbers[:, odd]
        refuse_infinity(table, with_gaps, positions[odd].tolist())
        low[odd] = np.fmin.reduce(with_gaps, initial=np.inf)
        high[odd] = np.fmax.reduce(with_gaps, initial=-np.inf)
        into.gaps[positions[odd]] = np.isnan(with_gaps).sum(axis=0)
    into.low[positions], into.high[positions] = low, high
    if len(small := np.flatnonzero((low >= 0) & (high <= 1))):
        shares = numbers[:, selector(small.tolist())]
        into.fractions[positions[small]] = ((shares > 0) & (shares < 1)).any(axis=0)
