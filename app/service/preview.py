"""A look at a table's columns, before a target is chosen."""

from collections import Counter

from app.errors import no_rows_error
from app.notes import Note
from app.options import Schema
from app.service.calls import Call, Context, Reply, open_rows, read_request
from app.service.schemas import WithRows
from app.tables.readers.opened import Projection
from app.tables.schema.feature import Kind
from app.tables.schema.kinds import judge
from app.tables.schema.survey import list_values
from app.tables.table import Markers, Table

EXAMPLES = 5


class ColumnPreview(Schema):
    name: str
    """The column's name, as options take it."""
    type: Kind
    """How it would be read, going by the rows that were looked at."""
    distinct: int
    """How many different values those rows have."""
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
    positions = range(len(opened.header.names))
    loaders = (
        load for part in opened.parts(Projection(opened.header, positions)) for load in part()
    )
    table = next((table for load in loaders if (table := load()).rows), None)
    if table is None:
        raise no_rows_error()
    markers = Markers(request.missing_values)
    columns = [_column(table, position, markers) for position in positions]
    result = Preview(rows=table.rows, columns=columns, notes=list(opened.notes))
    return Reply([result.model_dump_json().encode()])


def _column(table: Table, position: int, markers: Markers) -> ColumnPreview:
    name = table.header.names[position]
    if table.faults and position in table.faults:
        return ColumnPreview(name=name, type="unused", distinct=0, examples=[])
    values = list_values(table, position)
    gaps = [cell for cell in values.counts if markers.hide(cell)]
    present = Counter({cell: n for cell, n in values.counts.items() if cell not in gaps})
    return ColumnPreview(
        name=name,
        type=judge(name, position in table.header.blanks, values, markers).kind,
        distinct=values.distinct_by_table - len(gaps),
        examples=[
            (cell.strip() if isinstance(cell, str) else f"{cell:.12g}")[:60]
            for cell, _ in present.most_common(EXAMPLES)
        ],
    )
