"""One column as a model knows it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from app.tables.schema.calendar import iso

Kind = Literal["number", "category", "text", "date", "unused"]

MISSING_LEVEL = "(missing)"
OTHER_LEVEL = "(other)"


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Kind
    gaps: bool = False
    """Whether training had gaps here."""
    low: float | None = None
    high: float | None = None
    """A number's range in training, where that was recorded."""
    levels: tuple[str, ...] = ()
    pooled: tuple[str, ...] = ()
    """Rare levels that share one code, in a model stored by 0.1.1."""
    binary: bool = False
    """Whether it is 0 or 1, or false or true, so that any spelling of those two is read."""
    refuses_percent: bool = False
    """Whether 30% could mean 30 here as well as 0.3."""
    spelling: str = ""
    """A date's, as `dates.py` has them. Its range is in seconds since 1970."""
    cycles: tuple[tuple[int, ...], ...] = ()
    """The months, the weekdays and the hours that a date had in training."""

    def spelt(self, value: float) -> str:
        """A number or a date, for a reader."""
        return iso(value) if self.kind == "date" else f"{value:.15g}"

    @cached_property
    def coded_levels(self) -> tuple[str, ...]:
        """What each of a category's codes stands for. One more code follows, for unseen levels."""
        return (*self.levels, *[OTHER_LEVEL] * bool(self.pooled), *[MISSING_LEVEL] * self.gaps)
