"""Short lines among the rows of delimited text that are titles or remarks, not broken rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from app.tables.names import loose
from app.tables.numbers import is_number
from app.tables.words import is_summary_word

TITLE_ROWS = 5
"""The most lines that a title above a repeated header is taken to have."""

Line = tuple[int, list[str]]
"""A line's number and its cells."""


@dataclass(frozen=True)
class TitlePadder:
    """Gives such lines the table's width, so that the schema can count them and pass them over."""

    header: Sequence[str]
    width: int
    starts_with_number: bool
    """Whether the first column holds numbers."""

    def pad(self, lines: Iterable[Line]) -> Iterator[Line]:
        waiting: list[Line] = []
        for number, row in lines:
            if len(row) == self.width:
                yield from self._judge(waiting, below=row)
                waiting.clear()
                yield number, row
            else:
                waiting.append((number, row))
            if len(waiting) > 2 * TITLE_ROWS:
                yield from self._judge(waiting, below=[])
                waiting.clear()
        yield from self._judge(waiting, below=[])

    def _judge(self, lines: list[Line], below: list[str]) -> Iterator[Line]:
        set_apart = bool(lines) and list(map(loose, below)) == list(map(loose, self.header))
        for number, row in lines:
            cells = [cell for cell in row if cell.strip()]
            set_apart = set_apart or not cells
            if cells and len(row) < self.width and self._is_title(cells, set_apart):
                yield number, [" ".join(cells), *[""] * (self.width - 1)]
            else:
                yield number, row

    def _is_title(self, cells: list[str], set_apart: bool) -> bool:
        """`set_apart` is true below an empty line, and above a repeated header."""
        if is_number(cells[0]) or not any(map(str.isalpha, cells[0])):
            return False
        if cells[0].rstrip().endswith(":") or is_summary_word(cells[0]):
            return set_apart or self.starts_with_number or len(cells) > 1
        if any(map(is_number, cells)):
            return False
        return set_apart or (self.starts_with_number and len(cells) == 1)
