"""A model's terms as a reader knows them: named, in the user's units, against a reference."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.core.blocks import Floats, Ints, Layout
from app.errors import BadInputError, listing, quote
from app.tables.names import Header
from app.tables.schema.feature import MISSING_LEVEL
from app.tables.schema.levels import Vocabulary
from app.terms.encoder import Encoder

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
        self.references = {
            f.name: chosen.get(f.name, 0) for f in encoder.schema.categories if intercept
        }
        numbers = {feature.name: index for index, feature in enumerate(encoder.schema.numbers)}
        flags = {column: layout.flags.start + index for index, column in enumerate(layout.gaps)}
        spans = {
            f.name: span
            for f, span in zip(encoder.schema.categories, layout.categories, strict=True)
        }
        self.all = [Term(None, None, layout.width - 1)] if intercept else []
        self.reference_terms: list[Term] = []
        for feature in encoder.schema.features:
            name = feature.name
            if name in numbers:
                self.all.append(Term(name, None, numbers[name], encoder.units[numbers[name]]))
                if feature.gaps:
                    self.all.append(Term(name, MISSING_LEVEL, flags[numbers[name]]))
            elif name in spans:
                first = spans[name].start
                against = first + self.references[name] if intercept else None
                for column, level in enumerate(feature.coded_levels, first):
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
            shifts = self.encoder.origins / self.encoder.units
            result[:, 0] -= coefficients[:, : len(shifts)] @ shifts
            result[:, 0] += coefficients[:, [term.column for term in self.reference_terms]].sum(
                axis=1
            )
        return result


def _reference(encoder: Encoder, text: str) -> tuple[str, int]:
    names = Header(tuple(feature.name for feature in encoder.schema.categories))
    for split in (index for index, character in enumerate(text) if character == "="):
        if (position := names.find(text[:split])) is not None:
            feature, level = encoder.schema.categories[position], text[split + 1 :]
            levels = ((term, index) for index, term in enumerate(feature.coded_levels))
            if (index := Vocabulary(levels, encoder.schema.case_sensitive).find(level)) is not None:
                return feature.name, index
            problem = f"{quote(feature.name)} has only the levels {listing(feature.coded_levels)}."
            break
    else:
        known = listing(names.names) or "none; see `categorical`"
        problem = f"It must be column=level, for a category. The categories are {known}."
    detail = f"`reference` cannot be {quote(text)}. {problem}"
    raise BadInputError("invalid_option", detail, [(["reference"], problem)])
