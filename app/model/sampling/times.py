"""The column that `time` names, as numbers that put the rows in order."""

from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats
from app.core.sources import Source
from app.tables.markers import Markers
from app.tables.numbers import is_number
from app.tables.schema.dates import learn_spelling
from app.tables.schema.labels import Labelled
from app.tables.schema.moments import seconds_of, some_texts
from app.tables.table import Table


class Clock(NamedTuple):
    position: int
    markers: Markers
    spelling: str | None
    """Of its dates. Without one, the column holds numbers."""

    def times(self, table: Table) -> Floats:
        if self.spelling is None:
            times = table.numbers([self.position], self.markers)[:, 0]
        else:
            times = seconds_of(table, self.position, self.spelling, self.markers)
        if not (known := np.isfinite(times)).all():
            problem = "is missing, and every row needs a `time`. Fill it in, or remove the row."
            raise table.cell_error("missing_value", int(known.argmin()), self.position, problem)
        return times


def learn_clock(
    rows: Source[Labelled], name: str, position: int, markers: Markers, date_format: str | None
) -> Clock:
    if date_format:
        return Clock(position, markers, date_format)
    texts = rows.sum(
        lambda own: some_texts(own.table, position, markers) if position in own.table.words else []
    )
    dates = 2 * sum(map(is_number, texts)) < len(texts)
    return Clock(position, markers, learn_spelling(texts, name) if dates else None)
