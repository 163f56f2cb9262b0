"""A look at a table's columns, before a target is chosen."""

from collections import Counter

import numpy as np

from app.errors import no_rows_error
from app.notes import Note
from app.options import Schema
from app.service.calls import Call, Context, Reply, open_rows, read_request
from app.service.schemas import WithRows
from app.tables.markers import Markers, split_markers
from app.tables.readers.opened import Projection
from app.tables.schema.feature import Kind
from app.tables.schema.kinds import judge_columns
from app.tables.schema.strays import find_strays
from app.tables.schema.values import Values, list_values

EXAMPLES = 5


class ColumnPreview(Schema):
    name: str
    """The column's name, as options take it."""
    type: Kind
    """How it would be read, going by the rows that were looked at."""
    distinct: int
    """How many different values those rows have; past 2,000, an estimate."""
    examples: list[str]
    """The commonest of them."""


class Preview(Schema):
    rows: int
    """How many rows were looked at: the first few megabytes."""
    columns: list[ColumnPreview]
    """In the table's order."""
    notes: list[Note]
    """What was decided in reading the file."""


def preview(context: Context, call: Call) -> Reply:
    request = read_request(WithRows, call, context)
    opened = open_rows(call, request, context, ())
    header, positions = opened.header, range(len(opened.header.names))
    parts = opened.parts(Projection(header, positions, pad_titles=True))
    table = next((table for part in parts for load in part() if (table := load()).rows), None)
    if table is None:
        raise no_rows_error()
    table = table.take(np.delete(np.arange(table.rows), list(find_strays(table))))
    markers = Markers(*split_markers(request.missing_values, header), dot=True)
    readable = [j for j in positions if j not in (table.faults or ())]
    values = {j: list_values(table, j) for j in readable}
    verdicts = judge_columns(header, readable, values, markers)
    columns = [
        _column(name, verdicts[j].kind, values[j], markers.of(name))
        if j in values
        else ColumnPreview(name=name, type="unused", distinct=0, examples=[])
        for j, name in enumerate(header.names)
    ]
    result = Preview(rows=table.rows, columns=columns, notes=list(opened.notes))
    return Reply([result.model_dump_json().encode()])


def _column(name: str, kind: Kind, values: Values, markers: Markers) -> ColumnPreview:
    gaps = [cell for cell in values.counts if markers.hide(cell)]
    present = Counter({cell: n for cell, n in values.counts.items() if cell not in gaps})
    return ColumnPreview(
        name=name,
        type=kind,
        distinct=min(values.distinct - len(gaps), values.rows),
        examples=[
            (cell.strip() if isinstance(cell, str) else f"{cell:.12g}")[:60]
            for cell, _ in present.most_common(EXAMPLES)
        ],
    )
