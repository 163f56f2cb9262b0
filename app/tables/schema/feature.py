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
    """Whether training had gaps here, which then have a term of their own."""
    origin: float = 0.0
    unit: float = 1.0
    """A number is encoded as (x - origin) / unit, which tames extreme offsets and sizes."""
    fill: float = 0.0
    """The encoded value of a gap."""
    levels: tuple[str, ...] = ()
    pooled: tuple[str, ...] = ()
    """Rare levels that share one term."""

    @property
    def terms(self) -> tuple[str, ...]:
        """A category's design columns, but for the last: that one is for unseen levels."""
        return (*self.levels, *[OTHER_LEVEL] * bool(self.pooled), *[MISSING_LEVEL] * self.gaps)
