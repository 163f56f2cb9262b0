"""What each column holds, gathered table by table."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from app.core.blocks import Floats, Ints
from app.tables.cells import Cell
from app.tables.schema.labels import LabelCounts, Labelled
from app.tables.table import Markers, Table, refuse_infinity, selector

MOST_VALUES = 20_000
"""Of one column in one table; past it only the commonest values are listed."""


@dataclass
class Values:
    """A column as the values that occur in it."""

    counts: Counter[Cell]
    rows: int
    distinct_by_table: int
    complete: bool
    respelt: bool
    """Whether some of them were text that was read as numbers."""

    def __add__(self, other: "Values") -> "Values":
        counts, complete = self.counts.copy(), self.complete and other.complete
        counts.update(other.counts)
        if len(counts) > 10 * MOST_VALUES:
            counts, complete = Counter(dict(counts.most_common(5 * MOST_VALUES))), False
        distinct = self.distinct_by_table + other.distinct_by_table
        return Values(
            counts, self.rows + other.rows, distinct, complete, self.respelt or other.respelt
        )


@dataclass
class Survey:
    """A column is in `values` for the tables in which it was listed, and in the rest for others."""

    rows: int
    labels: LabelCounts
    values: dict[int, Values]
    low: Floats
    high: Floats
    gaps: Ints

    def __add__(self, other: "Survey") -> "Survey":
        both = {j: self.values[j] + other.values[j] for j in self.values if j in other.values}
        return Survey(
            self.rows + other.rows,
            self.labels + other.labels,
            self.values | other.values | both,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.gaps + other.gaps,
        )


def survey(
    rows: Labelled,
    columns: Sequence[int],
    listed: Collection[int],
    measured: Collection[int],
    markers: Markers,
) -> Survey:
    """List the values of `listed` columns, measure `measured` ones, and take others as sent."""
    table = rows.table
    to_list = {j for j in columns if j in listed or (j in table.words and j not in measured)}
    to_measure = [j for j in columns if j not in to_list]
    width = len(table.header.names)
    low, high, gaps = np.full(width, np.inf), np.full(width, -np.inf), np.zeros(width, np.intp)
    if to_measure and table.rows:
        low[to_measure], high[to_measure], gaps[to_measure] = _measure(table, to_measure, markers)
    values = {j: list_values(table, j) for j in to_list}
    return Survey(table.rows, rows.counts(), values, low, high, gaps)


def _measure(table: Table, positions: list[int], markers: Markers) -> tuple[Floats, Floats, Ints]:
    numbers = table.numbers(selector(positions), markers)
    low, high, gaps = numbers.min(axis=0), numbers.max(axis=0), np.zeros(len(positions), np.intp)
    if len(odd := np.flatnonzero(~(np.isfinite(low) & np.isfinite(high)))):
        numbers = numbers[:, odd]
        refuse_infinity(table, numbers, [positions[index] for index in odd])
        low[odd] = np.fmin.reduce(numbers, initial=np.inf)
        high[odd] = np.fmax.reduce(numbers, initial=-np.inf)
        gaps[odd] = np.isnan(numbers).sum(axis=0)
    return low, high, gaps


def list_values(table: Table, position: int) -> Values:
    column = table.column(position)
    counts = column.counts()
    present = np.flatnonzero(counts)
    distinct = len(present)
    most = MOST_VALUES // 10 if distinct > 0.9 * table.rows else MOST_VALUES
    if distinct > most:
        present = np.argpartition(-counts, most)[:most]
    listed: Counter[Cell] = Counter()
    for code, count in zip(present.tolist(), counts[present].tolist(), strict=True):
        listed[column.values[code]] += count
    respelt = table.cast and position not in table.words
    return Values(listed, table.rows, distinct, distinct <= most, respelt)
