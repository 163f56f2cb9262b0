"""A file whose header is known and whose rows are yet to be read."""

from collections.abc import Callable, Sequence
from typing import BinaryIO, NamedTuple

from app.core.sources import Part
from app.errors import BadInputError, quote
from app.notes import Note
from app.tables.names import Header
from app.tables.numbers import Notation
from app.tables.table import Table


class File(NamedTuple):
    open: Callable[[], BinaryIO]
    size: int
    name: str = ""
    max_unpacked: int | None = None
    path: str | None = None
    """Of a local file, which Arrow then reads without a turn through Python."""
    constants: tuple[tuple[str, str], ...] = ()
    """Columns that its path gives, such as country=de/, each as its name and its value."""
    part_bytes: int | None = None
    """For a cluster: the size of the parts to cut delimited text into. It needs cheap seeks."""

    @property
    def title(self) -> str:
        return quote(self.name) if self.name else "The file"

    def unreadable(self, why: object, kind: str = "a table") -> BadInputError:
        return BadInputError(
            "unreadable_file", f"{self.title} cannot be read as {kind}: {str(why)[:200]}"
        )


class Projection(NamedTuple):
    """How to read the rows. Positions are those of `header`, which all files of a source share."""

    header: Header
    order: Sequence[int]
    """For each of those columns, its position in this file."""
    skip: frozenset[int] = frozenset()
    """Columns whose values are not needed."""
    text: frozenset[int] = frozenset()
    """Columns to leave as text, though they may look like numbers."""
    sent: frozenset[int] = frozenset()
    """Columns for which `Table.sent` will be called."""
    training: Notation = Notation()
    """How training's numbers were written."""
    part: int = 0
    pad_titles: bool = False
    """Whether a title among the rows may be a short line, which is otherwise refused."""
    seconds: bool = True
    """Whether durations are seconds, rather than counts of the file's own unit."""


class Opened(NamedTuple):
    header: Header
    rows: int
    """An estimate."""
    parts: Callable[[Projection], list[Part[Table]]]
    notes: Sequence[Note] = ()

    @property
    def size(self) -> int:
        """Bytes as float64."""
        return 8 * self.rows * len(self.header.names)
