"""A version's whole coefficient table, as pages of JSON or as CSV."""

from collections.abc import Iterator
from typing import Annotated

import orjson
from pydantic import ConfigDict, Field

from app.core.arrays import Ints
from app.errors import BadInputError, listing, quote
from app.limits import MAX_PAGE_ROWS
from app.model.description import Coefficient
from app.model.estimates import CoefficientTable
from app.options import Schema
from app.registry.format import Stored
from app.service.csv_reply import cell
from app.tables.names import Header

USUAL_PAGE_ROWS = 1_000
_LINES_AT_ONCE = 2_000
_COLUMNS = [field.serialization_alias or name for name, field in Coefficient.model_fields.items()]


class Paging(Schema):
    model_config = ConfigDict(defer_build=False)  # FastAPI needs a query's schema at once

    offset: Annotated[int, Field(ge=0, lt=1 << 62)] = 0
    """How many rows to pass over."""
    limit: Annotated[int, Field(ge=1, le=MAX_PAGE_ROWS)] | None = None
    """The most rows to give: 1,000 as JSON, and all as CSV."""
    feature: str | None = None
    """Only this column's rows, or this pair's."""


class CoefficientPage(Schema):
    total: int
    """How many rows all pages have together."""
    offset: int
    """How many come before this page."""
    next_offset: int | None
    """The `offset` of the next page; null on the last."""
    coefficients: list[Coefficient]
    """Class by class, in the order of the table's columns."""


def json_page(stored: Stored, paging: Paging) -> bytes:
    table, places = _chosen(stored, paging)
    stop = paging.offset + (paging.limit or USUAL_PAGE_ROWS)
    page = {
        "total": len(places),
        "offset": paging.offset,
        "next_offset": stop if stop < len(places) else None,
        "coefficients": table.rows(places[paging.offset : stop]),
    }
    return orjson.dumps(page)


def csv_lines(stored: Stored, paging: Paging) -> Iterator[bytes]:
    """Any error is raised by this call, before the first line is asked for."""
    table, places = _chosen(stored, paging)
    places = places[paging.offset :][: paging.limit]

    def lines() -> Iterator[bytes]:
        yield f"{','.join(_COLUMNS)}\n".encode()
        for start in range(0, len(places), _LINES_AT_ONCE):
            # By way of JSON, what is not finite becomes null, and so an empty cell.
            rows = orjson.loads(orjson.dumps(table.rows(places[start : start + _LINES_AT_ONCE])))
            yield "".join(f"{','.join(map(cell, row.values()))}\n" for row in rows).encode()

    return lines()


def _chosen(stored: Stored, paging: Paging) -> tuple[CoefficientTable, Ints]:
    table = CoefficientTable(stored.model, stored.estimates)
    if paging.feature is None:
        return table, table.places()
    known = Header(tuple(":".join(names) for names in stored.model.terms.drivers))
    if (position := known.find(paging.feature)) is None:
        detail = f"The model uses no {quote(paging.feature)}; it has {listing(known.names)}."
        raise BadInputError("unknown_column", detail, [(["feature"], "No such column.")])
    return table, table.places(known.names[position])
