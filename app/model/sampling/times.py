"""The column that `time` names, as numbers that put the rows in order."""

from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats
from app.core.sources import Source
from app.errors import quote
from app.tables.cells import spelling
from app.tables.numbers import is_number
from app.tables.schema.dates import learn_spelling, to_seconds
from app.tables.schema.labels import Labelled
from app.tables.table import Markers, Table

_VALUES_PER_TABLE = 1_000
"""Enough, spread over a table, to meet a day above 12 if it has one."""


class Clock(NamedTuple):
    position: int
    markers: Markers
    spelling: str | None
    """Of its dates. Without one, the column holds numbers."""

    def times(self, table: Table) -> Floats:
        if self.spelling is None:
            times = table.numbers([self.position], self.markers)[:, 0]
        else:
            times = self._seconds(table, self.spelling)
        if not (known := np.isfinite(times)).all():
            problem = "is missing, and every row needs a `time`. Fill it in, or remove the row."
            raise table.cell_error("missing_value", int(known.argmin()), self.position, problem)
        return times

    def _seconds(self, table: Table, spelt: str) -> Floats:
        values, codes = table.column(self.position)
        seconds = np.full(len(values), np.nan)
        for code in np.unique(codes).tolist():
            try:
                if not self.markers.hide(values[code]):
                    seconds[code] = to_seconds(spelling(values[code]), spelt)
            except ValueError:
                row = int(np.argmax(codes == code))
                problem = f"holds {quote(values[code])}, which is no date like the others."
                raise table.cell_error("not_a_date", row, self.position, problem) from None
        return seconds[codes]


def learn_clock(
    rows: Source[Labelled], name: str, position: int, markers: Markers, date_format: str | None
) -> Clock:
    def some_texts(own: Labelled) -> list[str]:
        if position not in own.table.words:
            return []
        values, codes = own.table.column(position)
        used = np.unique(codes)
        chosen = used[:: len(used) // _VALUES_PER_TABLE + 1].tolist()
        return [spelling(values[code]) for code in chosen if not markers.hide(values[code])]

    if date_format:
        return Clock(position, markers, date_format)
    texts = rows.sum(some_texts)
    dates = 2 * sum(map(is_number, texts)) < len(texts)
    return Clock(position, markers, learn_spelling(texts, name) if dates else None)
