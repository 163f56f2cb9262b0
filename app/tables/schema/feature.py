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

    @property
    def coded_levels(self) -> tuple[str, ...]:
        """What each of a category's codes stands for. One more code follows, for unseen levels."""
        return (*self.levels, *[OTHER_LEVEL] * bool(self.pooled), *[MISSING_LEVEL] * self.gaps)
