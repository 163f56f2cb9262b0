"""Cells of scored rows that training did not prepare the model for."""

from collections import Counter
from dataclasses import dataclass, field

from app.errors import counted, quote
from app.notes import Note


@dataclass
class Oddities:
    """How many rows had each, by feature."""

    gaps: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    out_of_range: Counter[str] = field(default_factory=Counter)
    """Numbers far outside the range that training had."""
    examples: dict[str, str] = field(default_factory=dict)

    def __add__(self, other: "Oddities") -> "Oddities":
        examples = other.examples | self.examples
        return Oddities(
            self.gaps + other.gaps,
            self.unseen + other.unseen,
            self.out_of_range + other.out_of_range,
            examples,
        )

    def notes(self) -> list[Note]:
        gaps = [
            Note("missing_values", f"{quote(name)} is missing in {counted(count, 'row')}.", name)
            for name, count in self.gaps.items()
        ]
        far = [
            Note(
                "out_of_range",
                f"{quote(name)} is far outside training's range in {counted(count, 'row')}. "
                "Check its unit.",
                name,
            )
            for name, count in self.out_of_range.items()
        ]
        return (
            gaps
            + far
            + [
                Note(
                    "unseen_level",
                    f"{quote(name)} has a level that training did not, such as "
                    f"{quote(self.examples[name])}, in {counted(count, 'row')}. "
                    "It gets the column's average effect.",
                    name,
                )
                for name, count in self.unseen.items()
            ]
        )
