"""Columns that a file's path gives, as in country=de/part-0.parquet."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from app.core.sources import Part
from app.tables.cells import Cell
from app.tables.names import Header, named
from app.tables.readers.opened import Opened, Projection
from app.tables.table import Table

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")


def with_constants(opened: Opened, constants: Mapping[str, str]) -> Opened:
    """A column that the file has itself keeps the file's values."""
    own = opened.header
    added = {name: text for name, text in constants.items() if own.find(name) is None}
    names = named((*own.names, *added)).names
    header = replace(own, names=names, constants=frozenset(range(len(own.names), len(names))))
    values: list[Cell] = [int(t) if _WHOLE.fullmatch(t) else t or None for t in added.values()]

    def parts(projection: Projection) -> list[Part[Table]]:
        inner = _of_file(projection, own)
        return [partial(_read, part, values, projection) for part in opened.parts(inner)]

    return opened._replace(header=header, parts=parts)


def _of_file(projection: Projection, header: Header) -> Projection:
    """The same request, for the file's own columns in their own order."""
    positions = range(len(header.names))
    skip, text, sent = (
        frozenset(projection.order[j] for j in chosen).intersection(positions)
        for chosen in (projection.skip, projection.text, projection.sent)
    )
    return projection._replace(header=header, order=positions, skip=skip, text=text, sent=sent)


def _read(
    part: Part[Table], values: list[Cell], projection: Projection
) -> Iterator[Callable[[], Table]]:
    return (partial(_widen, load, values, projection) for load in part())


def _widen(load: Callable[[], Table], values: list[Cell], projection: Projection) -> Table:
    table = load()
    width = table.cells.shape[1]
    wide = replace(
        table,
        cells=np.hstack([table.cells, np.zeros((table.rows, len(values)), order="F")]),
        words=table.words | {j: [value] for j, value in enumerate(values, width)},
    )
    return wide.arranged(projection.header, projection.order)
