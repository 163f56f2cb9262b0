"""The spellings of a gap, which is a cell with no value."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from app.core.arrays import Floats
from app.errors import BadInputError, listing, quote
from app.tables.cells import MISSING, Cell, fold, is_plain, tidy
from app.tables.names import Header, loose
from app.tables.numbers import Notation, to_number

DOT = "."
"""How SAS and Stata write a gap."""

ColumnMarkers = tuple[tuple[str, str], ...]
"""Each a column's name and a marker that holds in it alone."""


class Markers:
    """The usual spellings, and the caller's own."""

    def __init__(
        self, extra: Sequence[str] = (), by_column: ColumnMarkers = (), *, dot: bool = False
    ) -> None:
        self.own = frozenset(fold(tidy(marker)) for marker in extra)
        self.texts = MISSING | self.own | ({DOT} if dot else set())
        self.numbers: list[float] = []
        for marker in self.own:
            with suppress(ValueError), np.errstate(over="ignore"):
                value = to_number(marker, Notation())
                # A float32 column holds -99.9 as the nearest value that it can.
                self.numbers += [value] if value.is_integer() else [value, float(np.float32(value))]
        grouped: dict[str, list[str]] = {}
        for name, marker in by_column:
            grouped.setdefault(name, list(extra)).append(marker)
        self.by_column = {name: Markers(own, dot=dot) for name, own in grouped.items()}

    def of(self, name: str) -> "Markers":
        """Those of the column that training knew by this name."""
        return self.by_column.get(name, self)

    def of_alike(self, name: str) -> "Markers":
        """As `of`, for a name that may be in another case or spacing."""
        alike = (own for known, own in self.by_column.items() if loose(known) == loose(name))
        return self.by_column.get(name) or next(alike, self)

    def blank(self, numbers: Floats) -> Floats:
        """With NaN in place of the markers."""
        return (
            np.where(np.isin(numbers, self.numbers), np.nan, numbers) if self.numbers else numbers
        )

    def hide(self, cell: Cell) -> bool:
        if not isinstance(cell, str):
            return cell is None or cell in self.numbers
        text = fold(tidy(cell))
        if self.numbers and DOT in text and is_plain(text):
            return float(text) in self.numbers
        return text in self.texts


def split_markers(given: Sequence[str], header: Header) -> tuple[tuple[str, ...], ColumnMarkers]:
    """The option `missing_values` as its bare markers, and those of the form column=marker."""
    bare, by_column = [], []
    for text in given:
        splits = [index for index, character in enumerate(text) if character == "="]
        for index in splits:
            if (position := header.find(text[:index])) is not None:
                by_column.append((header.names[position], text[index + 1 :]))
                break
        else:
            if splits and any(map(str.isalnum, name := text[: splits[0]])):
                detail = (
                    f"`missing_values` names {quote(name)}, but there is no such column. "
                    f"There are {listing(header.names)}."
                )
                raise BadInputError("unknown_column", detail, [(["missing_values"], detail)])
            bare.append(text)
    return tuple(bare), tuple(by_column)
