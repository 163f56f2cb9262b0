"""A model's terms together: their design, and each column's part of a score."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate, groupby, pairwise
from typing import Any, Self

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.blocks import Columns
from app.core.design import Design, Layout
from app.core.pieces import Dense
from app.core.sources import Source
from app.options import Coding
from app.tables.schema.labels import Labelled
from app.tables.schema.schema import Schema
from app.terms.kinds import KINDS
from app.terms.term import Encoder, Term


class Terms:
    """They are kept in the design's order: dense kinds first, and each kind together."""

    def __init__(self, schema: Schema, terms: Iterable[Term]) -> None:
        self.schema = schema
        self._places = places = {f.name: index for index, f in enumerate(schema.features)}
        kinds = {kind: (not kind.dense, index) for index, kind in enumerate(KINDS)}
        self.members = sorted(terms, key=lambda t: (kinds[type(t)], places[t.features[0].name]))
        self._dense = sum(term.dense for term in self.members)
        edges = accumulate((term.width for term in self.members), initial=0)
        self.spans = [slice(*ends) for ends in pairwise(edges)]
        self.width = 1 + (self.spans[-1].stop if self.spans else 0)

    @classmethod
    def propose(cls, schema: Schema, coding: Coding) -> Self:
        return cls(schema, (term for kind in KINDS for term in kind.propose(schema, coding)))

    def learnt(self, rows: Source[Labelled]) -> "Terms":
        """With the terms that take a look at the rows to make."""
        more = [term for kind in KINDS for term in kind.learn(self.schema, rows)]
        return Terms(self.schema, self.members + more) if more else self

    @classmethod
    def from_data(cls, schema: Schema, data: Sequence[dict[str, Any]]) -> Self:
        kinds, features = {k.kind: k for k in KINDS}, {f.name: f for f in schema.features}
        terms = (
            kinds[own.pop("kind")](tuple(features[name] for name in own.pop("features")), **own)
            for own in map(dict, data)
        )
        return cls(schema, terms)

    def to_data(self) -> list[dict[str, Any]]:
        return [term.to_data() for term in self.members]

    def layout(self, classes: int) -> Layout:
        dense = list(zip(self.members[: self._dense], self.spans, strict=False))
        values = {t.features[0].name: s.start for t, s in reversed(dense) if not t.marks_gaps}
        flags = [(values[t.features[0].name], s.start) for t, s in dense if t.marks_gaps]
        width = dense[-1][1].stop if dense else 0
        return Layout(
            dense=width,
            classes=classes,
            others=self.width - 1 - width,
            entries=sum(term.entries for term in self.members[self._dense :]),
            gaps=tuple(column for column, _ in flags),
            flags=tuple(flag for _, flag in flags),
            fixed=tuple(span.start for term, span in dense if term.fixed),
            blocks=tuple((term.width, term.penalty) for term in self.members),
            texts=tuple(
                (span.start, span.stop)
                for term, span in zip(self.members, self.spans, strict=True)
                if term.is_text
            ),
        )

    def in_order(self) -> list[tuple[Term, slice]]:
        """With their columns, as a formula lists them, or else as the table has their features."""
        places = self._places

        def key(member: tuple[Term, slice]) -> tuple[int, int, int]:
            return member[0].place or 0, len(member[0].features), places[member[0].features[0].name]

        return sorted(zip(self.members, self.spans, strict=True), key=key)

    @cached_property
    def total(self) -> bool:
        return all(term.total for term in self.members)

    def encode(self, columns: Columns) -> Design:
        dense, others = self._encoders
        if len(dense) == 1:
            first = dense[0](columns)
        else:
            parts = [encode(columns).matrix() for encode in dense]
            first = Dense.of(np.hstack(parts) if parts else np.empty((len(columns.numbers), 0)))
        assert isinstance(first, Dense)
        return Design(first, [encode(columns) for encode in others])

    def settled(self, means: Floats, deviations: Floats) -> "Terms":
        """As they are stored, given the moments of the dense columns."""
        dense = zip(self.members[: self._dense], self.spans, strict=False)
        settled = [term.settled(means[span], deviations[span]) for term, span in dense]
        return Terms(self.schema, settled + self.members[self._dense :])

    def emphasis(self) -> Floats:
        factors = np.ones(self.width)
        for term, span in zip(self.members, self.spans, strict=True):
            factors[span] = term.emphasis()
        return factors

    def weighted(self, rarities: Floats | None, coefficients: Floats) -> "Terms":
        """Rewrites `coefficients` to match."""
        if rarities is None:
            return self
        members = zip(self.members, self.spans, strict=True)
        return Terms(
            self.schema,
            (term.weighted(rarities[span], coefficients[:, span]) for term, span in members),
        )

    def complete(self, coefficients: Floats, means: Floats) -> None:
        for term, span in zip(self.members[self._dense :], self.spans[self._dense :], strict=True):
            term.complete(coefficients[:, span], means[span])

    def summaries(self) -> dict[str, dict[str, Any]]:
        """What the terms say of each feature."""
        known: dict[str, dict[str, Any]] = {}
        for term in self.members:
            known.setdefault(term.features[0].name, {}).update(term.summary())
        return known

    @cached_property
    def drivers(self) -> list[tuple[str, ...]]:
        """What a score is explained by: each used column, then each pair that has a term."""
        single = [(feature.name,) for feature in self.schema.used]
        return list(dict.fromkeys([*single, *map(_names, self.members)]))

    def by_driver(self, design: Design, coefficients: Floats, outputs: Ints) -> Floats:
        """(rows, drivers): the parts of each row's score for its given output."""
        parts = np.zeros((len(outputs), len(self.drivers)))
        for (span, piece), (starts, owners) in zip(design.spans(), self._pieces, strict=True):
            if piece.width and len(outputs):
                own = piece.by_term(coefficients[:, span], outputs, starts)
                for terms, drivers in owners:
                    parts[:, drivers] += own[:, terms]
        return parts

    def averages(self, coefficients: Floats, means: Floats) -> Floats:
        """(outputs, drivers): those parts for a row that has each design column's mean."""
        widths = [term.width for term in self.members]
        owners = np.repeat(self.owners, widths)
        effects = coefficients[:, :-1] * means[: len(owners)]
        return np.array([np.bincount(owners, row, len(self.drivers)) for row in effects])

    @cached_property
    def _kinds(self) -> list[slice]:
        """The run of members that each kind has. A text is a run by itself."""
        runs = groupby(self.members, lambda term: id(term) if term.is_text else type(term))
        sizes = (len(list(run)) for _, run in runs)
        return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]

    @cached_property
    def _encoders(self) -> tuple[list[Encoder], list[Encoder]]:
        runs = [self.members[run] for run in self._kinds]
        encoders = [type(terms[0]).encoder(terms, self.schema) for terms in runs]
        dense = sum(terms[0].dense for terms in runs)
        return encoders[:dense], encoders[dense:]

    @cached_property
    def owners(self) -> Ints:
        """Each term's driver."""
        places = {names: index for index, names in enumerate(self.drivers)}
        return np.array([places[_names(term)] for term in self.members], np.intp)

    @cached_property
    def _pieces(self) -> list[tuple[Ints, list[tuple[Any, Any]]]]:
        """For each piece: where its terms start, and which drivers they belong to."""
        starts = np.array([span.start for span in self.spans], np.intp)
        dense = sum(run.start < self._dense for run in self._kinds)
        runs = [slice(0, self._dense), *self._kinds[dense:]]
        return [(starts[run] - starts[run][:1], _without_repeats(self.owners[run])) for run in runs]


def _without_repeats(owners: Ints) -> list[tuple[Any, Any]]:
    """Terms and their drivers, in lots within which no driver comes twice."""
    lots, left = [], np.arange(len(owners))
    while len(left):
        first = np.sort(np.unique(owners[left], return_index=True)[1])
        lots.append((_compact(left[first]), _compact(owners[left[first]])))
        left = np.delete(left, first)
    return lots


def _names(term: Term) -> tuple[str, ...]:
    return tuple(feature.name for feature in term.features)


def _compact(indices: Ints) -> Ints | slice:
    """Neighbours as a slice, which NumPy adds to without a copy."""
    return slice(indices[0], indices[-1] + 1) if (np.diff(indices) == 1).all() else indices
