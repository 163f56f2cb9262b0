"""Column names, and finding a column by one."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property, lru_cache

from app.errors import BadInputError, counted, listing, quote
from app.limits import MAX_NAME_LENGTH, check_columns
from app.tables.cells import fold, tidy

_POSITIONAL = re.compile(r"column_\d+")


def loose(name: str) -> str:
    return "".join(fold(name).replace("_", " ").removeprefix("\ufeff").split())


def is_positional(name: str) -> bool:
    return bool(_POSITIONAL.fullmatch(name))


@dataclass(frozen=True, eq=False)
class Header:
    names: tuple[str, ...]
    named: bool = True
    """False where the columns are known by position alone."""
    blanks: frozenset[int] = field(default_factory=frozenset)
    """Columns under an empty header cell."""
    row_labels: frozenset[int] = field(default_factory=frozenset)
    """Columns that the file's metadata calls an index without a name."""
    codes: frozenset[int] = field(default_factory=frozenset)
    """Columns that the file's metadata calls categories."""
    constants: frozenset[int] = field(default_factory=frozenset)
    """Columns that come from the file's path."""

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def _loose(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(loose(name), []).append(position)
        return positions

    def find(self, name: str) -> int | None:
        """The column of exactly that name, or else of that name in another case or spacing."""
        if (position := self._exact.get(tidy(name))) is not None:
            return position
        found = self._loose.get(loose(name), [])
        if len(found) > 1:
            alike = listing([self.names[position] for position in found])
            raise BadInputError("duplicate_column", f"{quote(name)} could be any of {alike}.")
        return found[0] if found else None

    def position(self, name: str, option: str) -> int:
        if (position := self.find(name)) is not None:
            return position
        near = get_close_matches(name[:100], [known[:100] for known in self.names[:2_000]], n=1)
        hint = f"Did you mean {quote(near[0])}?" if near else f"It has {listing(self.names)}."
        detail = f"`{option}` names {quote(name)}, but the table has no such column. {hint}"
        raise BadInputError("unknown_column", detail, [([option], "No such column.")])

    def renamed(self, names: Sequence[str]) -> "Header":
        if len(names) != len(self.names):
            detail = (
                f"`feature_names` has {counted(len(names), 'name')}, "
                f"but the rows have {counted(len(self.names), 'column')}."
            )
            raise BadInputError(
                "wrong_column_count", detail, [(["feature_names"], "Wrong length.")]
            )
        return named(tuple(names))


# One request after another brings the same names, and may then share what was worked out for them.
@lru_cache(maxsize=32)
def named(cells: tuple[str, ...]) -> Header:
    check_columns(len(cells))
    names = tuple(tidy(cell) or f"column_{place}" for place, cell in enumerate(cells, 1))
    for name, count in Counter(names).items():
        if count > 1:
            detail = f"{count} columns are named {quote(name)}. Give each its own name."
            raise BadInputError("duplicate_column", detail)
        if len(name) > MAX_NAME_LENGTH:
            detail = f"The column name {quote(name)} is over {MAX_NAME_LENGTH:,} characters long."
            raise BadInputError("name_too_long", detail)
    return Header(names, blanks=frozenset(i for i, cell in enumerate(cells) if not tidy(cell)))


@lru_cache(maxsize=32)
def unnamed(count: int) -> Header:
    check_columns(count)
    return Header(tuple(f"column_{place}" for place in range(1, count + 1)), named=False)
