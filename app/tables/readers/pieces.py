"""Cutting delimited text between rows, so that its pieces can be parsed side by side."""

import io
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple, TextIO

from app.tables.readers.dialect import LONGEST_LINE, read_line


class Span(NamedTuple):
    """The bytes of some whole rows."""

    start: int
    size: int
    lines_before: int
    """Below the header."""


def keeps_ascii(encoding: str) -> bool:
    """Whether a byte that looks like a quote, a separator or a line break always is one."""
    return encoding.startswith(("utf-8", "ascii", "cp125", "iso8859"))


def spans(stream: BinaryIO, separator: str, skipped_lines: int, size: int) -> Iterator[Span]:
    text = io.TextIOWrapper(stream, "latin-1", newline="")  # a character for each byte
    start, lines = sum(len(read_line(text)) for _ in range(skipped_lines)), 0
    for piece in pieces(text, separator, size):
        yield Span(start, len(piece), lines)
        start, lines = start + len(piece), lines + (piece.count("\n") or piece.count("\r"))


def pieces(text: TextIO, separator: str, size: int) -> Iterator[str]:
    """Runs of whole rows, each of `size` characters and the rest of the row that those end in."""
    while run := text.read(size) + read_line(text):
        lines, room = [run], LONGEST_LINE
        quoted = _ends_in_quotes(run, separator, began_in_quotes=False)
        while quoted and room > 0 and (line := read_line(text)):
            lines.append(line)
            room -= len(line)
            quoted = _ends_in_quotes(line, separator, began_in_quotes=True)
        yield "".join(lines)


def _ends_in_quotes(lines: str, separator: str, *, began_in_quotes: bool) -> bool:
    """Reads backwards, and mostly needs only the last quote.

    Doubled quotes change nothing. A lone one at the edge of a cell opens or closes it. Any other
    closes a cell or is a plain character, and either way what follows it is outside.
    """
    toggled, end = False, len(lines)
    while (end := lines.rfind('"', 0, end)) >= 0:
        before = lines[end - 1] if end else "\n"
        if before == '"':
            end -= 1
        elif before in (separator, "\n", "\r"):
            toggled = not toggled
        else:
            return toggled
    return toggled != began_in_quotes
