"""A model's terms as a reader knows them: named, in the user's units, against a reference."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.core.blocks import Floats, Ints, Layout
from app.errors import BadInputError, listing, quote
from app.tables.names import Header
from app.tables.schema.encoder import Encoder
from app.tables.schema.feature import MISSING_LEVEL
from app.tables.schema.levels import Vocabulary

INTERCEPT = "(intercept)"


class Term(NamedTuple):
    feature: str | None
    level: str | None
    column: int
    unit: float = 1.0
    against: int | None = None
    """The design column of the reference level."""

    @property
    def name(self) -> str:
        if self.feature is None:
            return INTERCEPT
        return self.feature if self.level is None else f"{self.feature}={self.level}"


class Terms:
    def __init__(
        self, encoder: Encoder, layout: Layout, references: Sequence[str], intercept: bool
    ) -> None:
        self.encoder, self.layout = encoder, layout
        chosen = dict(_reference(encoder, text) for text in references)
        # Without an intercept nothing can stand in for a reference, so every level is shown.
        self.references = {f.name: chosen.get(f.name, 0) for f in encoder.categories if intercept}
        numbers = {feature.name: index for index, feature in enumerate(encoder.numbers)}
        flags = {column: layout.flags.start + index for index, column in enumerate(layout.gaps)}
        spans = {
            f.name: span for f, span in zip(encoder.categories, layout.categories, strict=True)
        }
        self.all = [Term(None, None, layout.width - 1)] if intercept else []
        self.reference_terms: list[Term] = []
        for feature in encoder.features:
            name = feature.name
            if name in numbers:
                self.all.append(Term(name, None, numbers[name], feature.unit))
                if feature.gaps:
                    self.all.append(Term(name, MISSING_LEVEL, flags[numbers[name]]))
            elif name in spans:
                first = spans[name].start
                against = first + self.references[name] if intercept else None
                for column, level in enumerate(feature.terms, first):
                    terms = self.reference_terms if column == against else self.all
                    terms.append(Term(name, level, column, against=against))

    @property
    def order(self) -> Ints:
        return np.array([term.column for term in self.all], np.intp)

    def contrasts(self, coefficients: Floats) -> Floats:
        """From coefficients of the design to those of the terms, each times its unit."""
        result = coefficients[:, self.order]
        levels = [index for index, term in enumerate(self.all) if term.against is not None]
        result[:, levels] -= coefficients[:, [t.against for t in self.all if t.against is not None]]
        if self.all and self.all[0].feature is None:
            shifts = [feature.origin / feature.unit for feature in self.encoder.numbers]
            result[:, 0] -= coefficients[:, : len(shifts)] @ shifts
            result[:, 0] += coefficients[:, [term.column for term in self.reference_terms]].sum(
                axis=1
            )
        return result


def _reference(encoder: Encoder, text: str) -> tuple[str, int]:
    names = Header(tuple(feature.name for feature in encoder.categories))
    for split in (index for index, character in enumerate(text) if character == "="):
        if (position := names.find(text[:split])) is not None:
            feature, level = encoder.categories[position], text[split + 1 :]
            levels = ((term, index) for index, term in enumerate(feature.terms))
            if (index := Vocabulary(levels, encoder.case_sensitive).find(level)) is not None:
                return feature.name, index
            problem = f"{quote(feature.name)} has only the levels {listing(feature.terms)}."
            break
    else:
        known = listing(names.names) or "none; see `categorical`"
        problem = f"It must be column=level, for a category. The categories are {known}."
    detail = f"`reference` cannot be {quote(text)}. {problem}"
    raise BadInputError("invalid_option", detail, [(["reference"], problem)])
