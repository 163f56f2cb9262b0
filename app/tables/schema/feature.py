"""One column as a model knows it."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["number", "category", "unused"]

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
    """Rare levels that share one code."""
    binary: bool = False
    """Whether it is 0 or 1, or false or true, so that any spelling of those two is read."""
    refuses_percent: bool = False
    """Whether 30% could mean 30 here as well as 0.3."""

    @property
    def coded_levels(self) -> tuple[str, ...]:
        """What each of a category's codes stands for. One more code follows, for unseen levels."""
        return (*self.levels, *[OTHER_LEVEL] * bool(self.pooled), *[MISSING_LEVEL] * self.gaps)
