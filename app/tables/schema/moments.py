"""A column of dates: its spelling, learnt once, and its cells as seconds since 1970 in UTC."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from app.core.arrays import Floats
from app.core.sources import Source
from app.errors import BadInputError, quote
from app.tables.cells import spelling
from app.tables.markers import Markers
from app.tables.schema.calendar import CYCLES, place_in
from app.tables.schema.dates import ORDERS, SERIAL, are_serial_days, learn_spelling, to_seconds
from app.tables.schema.feature import Feature
from app.tables.schema.labels import Labelled
from app.tables.table import Table

_VALUES_PER_TABLE = 1_000
"""Enough, spread over a table, to meet a day above 12 if it has one."""


def some_texts(table: Table, position: int, markers: Markers) -> list[str]:
    """To learn a spelling from."""
    values, codes = table.column(position)
    used = np.unique(codes)
    chosen = used[:: len(used) // _VALUES_PER_TABLE + 1].tolist()
    return [spelling(values[code]) for code in chosen if not markers.hide(values[code])]


def seconds_of(table: Table, position: int, spelt: str, markers: Markers) -> Floats:
    """NaN for a gap."""
    values, codes = table.column(position)
    seconds = np.full(len(values), np.nan)
    for code in np.unique(codes).tolist():
        try:
            if not markers.hide(values[code]):
                seconds[code] = to_seconds(spelling(values[code]), spelt)
        except ValueError:
            problem = (
                f"holds {quote(values[code])}, which is no date like the others. Mend it, or "
                "write it as 2024-01-31; in training, `date_format` can give the spelling."
            )
            row = int(np.argmax(codes == code))
            raise table.cell_error("not_a_date", row, position, problem) from None
    return seconds[codes]


def with_seconds(table: Table, dates: dict[int, Feature], markers: Markers) -> Table:
    """With the dates at these positions as numbers."""
    cells = table.cells.copy("K")
    for position, date in dates.items():
        cells[:, position] = seconds_of(table, position, date.spelling, markers.of(date.name))
    words = {position: own for position, own in table.words.items() if position not in dates}
    return replace(table, cells=cells, words=words)


def date_feature(
    rows: Source[Labelled], name: str, position: int, markers: Markers, date_format: str | None
) -> Feature | None:
    """None if it has fewer than two different dates."""
    spelt = date_format or _spelling(
        rows.sum(lambda r: some_texts(r.table, position, markers)), name
    )

    def measure(own: Labelled) -> tuple[list[float], int, list[set[int]]]:
        seconds = seconds_of(own.table, position, spelt, markers)
        known = seconds[~np.isnan(seconds)]
        ends = [float(known.min()), float(known.max())] if len(known) else []
        return ends, len(seconds) - len(known), [set(place_in(c, known).tolist()) for c in CYCLES]

    ends, gaps, places = rows.sum(measure)
    if len(set(ends)) < 2:
        return None
    met = (set[int]().union(*places[index :: len(CYCLES)]) for index in range(len(CYCLES)))
    cycles = tuple(tuple(sorted(own)) for own in met)
    return Feature(name, "date", bool(gaps), min(ends), max(ends), spelling=spelt, cycles=cycles)


def _spelling(texts: list[str], name: str) -> str:
    """Where none reads all the texts, the one that reads most; reading then names the row."""
    if not texts or are_serial_days(texts):
        return SERIAL
    try:
        return learn_spelling(texts, name)
    except BadInputError as error:
        if error.code != "not_a_date":
            raise
    return max(ORDERS, key=lambda order: sum(_reads(text, order) for text in texts))


def _reads(text: str, order: str) -> bool:
    with suppress(ValueError):
        to_seconds(text, order)
        return True
    return False
