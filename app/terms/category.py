"""A category: an effect for each level, and one more for levels that training never saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from app.core.arrays import Floats, Ints
from app.core.pieces import Coded
from app.errors import BadInputError, listing, quote
from app.options import Coding
from app.tables.names import Header
from app.tables.schema.levels import Vocabulary
from app.tables.schema.schema import Schema
from app.terms.strongest import strongest
from app.terms.term import Contrast, Encoder, Term

LISTED_LEVELS = 1_000
"""Of a larger category, a description has only the first levels and the strongest effects."""


@dataclass(frozen=True)
class Category(Term):
    kind = "category"

    reference: int | None = 0
    """The level that the others are compared with. Without an intercept there is none."""

    @classmethod
    def propose(cls, schema: Schema, coding: Coding) -> Sequence[Self]:
        chosen = dict(_reference(schema, text) for text in coding.references)
        return [
            cls((feature,), chosen.get(feature.name, 0) if coding.intercept else None)
            for feature in schema.categories
        ]

    @classmethod
    def encoder(cls, terms: Sequence[Self], schema: Schema) -> Encoder:
        """Every category has a term, so the schema's codes already are the piece's."""
        assert [term.features[0] for term in terms] == schema.categories
        width = schema.spans[-1].stop
        return lambda columns: Coded(columns.codes, width)

    @property
    def width(self) -> int:
        return len(self.features[0].coded_levels) + 1

    def contrasts(self) -> list[Contrast]:
        levels = enumerate(self.features[0].coded_levels)
        return [Contrast(level, column, self.reference) for column, level in levels]

    def described(self, estimates: Floats) -> list[Ints] | None:
        return strongest(estimates) if len(self.features[0].levels) > LISTED_LEVELS else None

    def complete(self, coefficients: Floats, means: Floats) -> None:
        """A level that no fitted row has gets the column's average effect."""
        coefficients[:, means == 0] = (coefficients @ means)[:, None]

    def summary(self) -> dict[str, Any]:
        levels = self.features[0].coded_levels
        listed = levels[:LISTED_LEVELS] if len(self.features[0].levels) > LISTED_LEVELS else levels
        reference = None if self.reference is None else levels[self.reference]
        return {"levels": list(listed), "size": len(levels), "reference": reference}


def _reference(schema: Schema, text: str) -> tuple[str, int]:
    """From `column=level`, in which both may hold an equals sign."""
    names = Header(tuple(feature.name for feature in schema.categories))
    for split in (index for index, character in enumerate(text) if character == "="):
        if (position := names.find(text[:split])) is not None:
            feature, level = schema.categories[position], text[split + 1 :]
            levels = ((term, index) for index, term in enumerate(feature.coded_levels))
            if (index := Vocabulary(levels, schema.case_sensitive).find(level)) is not None:
                return feature.name, index
            problem = f"{quote(feature.name)} has only the levels {listing(feature.coded_levels)}."
            break
    else:
        known = listing(names.names) or "none; see `categorical`"
        problem = f"It must be column=level, for a category. The categories are {known}."
    detail = f"`reference` cannot be {quote(text)}. {problem}"
    raise BadInputError("invalid_option", detail, [(["reference"], problem)])
