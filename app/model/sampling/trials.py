"""Rows that count successes out of trials, as a row for the successes and one for the failures."""

from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Ints
from app.tables.markers import Markers
from app.tables.table import Table

_MOST_TRIALS = 1e15


class Trials(NamedTuple):
    successes: int
    trials: int
    """The positions of the two columns."""
    markers: Markers

    def outcomes(self, table: Table) -> tuple[Ints, Ints, Floats]:
        """For each outcome that occurs: its row, its class and its count."""
        successes, trials = table.numbers([self.successes, self.trials], self.markers).T
        for position, values, most, limit in (
            (self.trials, trials, _MOST_TRIALS, f"{_MOST_TRIALS:g}"),
            (self.successes, successes, trials, "the row's trials"),
        ):
            valid = (values >= 0) & (values <= most) & (values == np.floor(values))
            if not valid.all():
                row = int(valid.argmin())
                held = "a gap" if np.isnan(values[row]) else f"{values[row]:g}"
                problem = f"holds {held}, but must be a whole number from 0 to {limit}."
                raise table.cell_error("invalid_trials", row, position, problem)
        counts = np.column_stack([trials - successes, successes])
        rows, labels = counts.nonzero()
        return rows, labels, counts[rows, labels]
