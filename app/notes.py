"""Notes: decisions and doubts that a caller should hear of, though the call succeeded."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from app.errors import counted

_SKIPPED = {
    "unlabelled_rows": "with no label",
    "weightless_rows": "with a weight of 0",
    "empty_rows": "with only empty cells",
}


@dataclass(frozen=True)
class Note:
    code: Annotated[str, Field(description="A stable name for this kind of note.")]
    message: Annotated[str, Field(description="What happened, in plain words.")]
    column: Annotated[str | None, Field(description="The column that it is about.")] = None


def skipped_rows(code: str, count: int) -> list[Note]:
    return [Note(code, f"Skipped {counted(count, 'row')} {_SKIPPED[code]}.")] if count else []


def codes_of(notes: list[Note]) -> str:
    """For replies that have room for no more than a line."""
    return ", ".join(dict.fromkeys(note.code for note in notes))
