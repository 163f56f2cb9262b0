"""What every kind of term tells the rest of the program."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NamedTuple, Self

from app.core.arrays import Floats, Ints
from app.core.blocks import Columns
from app.core.pieces import Piece
from app.core.sources import Source
from app.options import Coding
from app.tables.schema.feature import Feature
from app.tables.schema.labels import Labelled
from app.tables.schema.schema import Schema

Encoder = Callable[[Columns], Piece]


class Contrast(NamedTuple):
    """One row of the coefficient table, in terms of the term's own columns."""

    level: str | None = None
    column: int = 0
    against: int | None = None
    """The column that it is compared with. A reference is compared with itself, and not shown."""
    origin: float = 0.0
    unit: float = 1.0
    """The column holds (raw value - origin) / unit."""
    name: str | None = None
    """In place of feature=level."""


@dataclass(frozen=True)
class Term(ABC):
    """A kind of term is a frozen dataclass. Its own fields hold what JSON can, and are stored."""

    kind: ClassVar[str]
    """The name under which it is stored."""
    dense: ClassVar[bool] = False
    """Whether it encodes into the dense piece, whose columns are standardised for the penalty."""
    marks_gaps: ClassVar[bool] = False
    """Whether its column says where the feature's other dense term has no value."""
    fixed: ClassVar[bool] = False
    """Whether its dense column has a coefficient of 1 that is not fitted."""
    total: ClassVar[bool] = True
    """Whether it is defined for every value. Else it may encode a row as NaN or infinity."""
    is_text: ClassVar[bool] = False
    """Whether it encodes into bags of its own, whose columns every fit weighs by its own rows."""
    keyed: ClassVar[bool] = False
    """Whether it keeps a key for each of its columns, such as a word."""
    entries: ClassVar[int] = 1
    """About how many of its columns are not 0 in one row."""

    features: tuple[Feature, ...]
    place: int | None = field(default=None, kw_only=True)
    """Its place in a formula, which orders the coefficient table."""

    @classmethod
    def propose(cls, schema: Schema, coding: Coding) -> Sequence[Self]:
        """The terms of this kind that a default fit has."""
        return ()

    @classmethod
    def learn(cls, schema: Schema, rows: Source[Labelled]) -> Sequence[Self]:
        """Those that it has beside them, and that take a look at the rows to make."""
        return ()

    @classmethod
    @abstractmethod
    def encoder(cls, terms: Sequence[Self], schema: Schema) -> Encoder:
        """Encodes all these terms at once, so that a request does not pay for each."""

    @property
    def width(self) -> int:
        """How many coefficients it has for each output."""
        return 1

    @property
    def penalty(self) -> float:
        """The multiple of λ that those coefficients bear."""
        return 1.0

    @property
    def labels(self) -> tuple[str, ...]:
        """What a formula calls its factors."""
        return tuple(feature.name for feature in self.features)

    @property
    def slope(self) -> float | None:
        """How its column changes with the raw number, where that is the same in every row."""
        return None

    def contrasts(self) -> list[Contrast]:
        return [Contrast()]

    def described(self, estimates: Floats) -> list[Ints] | None:
        """For each output, which of its rows of the coefficient table a description has; or all."""
        return None

    def listed(self, coefficients: Floats) -> tuple[list[str], Floats] | None:
        """Where no grid can show its effect: names, and their scores as (names, outputs)."""
        return None

    def words_behind(self, cells: Any, coefficients: Floats, outputs: Ints) -> list[Any]:
        """A text: for each cell, the words that moved its score."""
        raise NotImplementedError

    def emphasis(self) -> Floats | float:
        """A text: what each of its columns weighs before their rarity is known."""
        return 1.0

    def weighted(self, rarities: Floats, coefficients: Floats) -> Self:
        """A text as it is stored, once a fit has weighed its columns. Rewrites `coefficients`."""
        return self

    def grid(self) -> Sequence[Sequence[Any]] | None:
        """For each feature, the points or the indices of levels at which to show the effect.
        None asks for even steps over a number's range, or for all of a category's levels."""
        return None

    def settled(self, means: Floats, deviations: Floats) -> Self:
        """A dense term, once it knows its columns' moments over the fitted rows."""
        return self

    def complete(self, coefficients: Floats, means: Floats) -> None:  # noqa: B027
        """Any other term: set the coefficients, (outputs, width), that no fitted row decided."""

    def summary(self) -> dict[str, Any]:
        """What it adds to the description of its feature."""
        return {}

    def to_data(self) -> dict[str, Any]:
        values = {own.name: getattr(self, own.name) for own in fields(self)}
        return values | {"kind": self.kind, "features": [f.name for f in self.features]}


def positions(terms: Sequence[Term], features: Sequence[Feature], which: int = 0) -> list[int]:
    """Where each term's feature is among these."""
    places = {feature.name: index for index, feature in enumerate(features)}
    return [places[term.features[which].name] for term in terms]
