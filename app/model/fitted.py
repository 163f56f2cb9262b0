"""The fitted model, which never changes, and scoring a table with it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.blocks import Columns
from app.core.design import Design, Layout
from app.errors import quote
from app.options import conflict
from app.tables.markers import Markers
from app.tables.schema.labels import Classes
from app.tables.schema.schema import Inputs, Schema
from app.tables.table import Table
from app.terms.terms import Terms

_BYTES_PER_LEVEL = 400
"""A level's or a column's entries in the look-ups that scoring builds."""
_LARGEST_TERM = 1e151
"""The square of a larger number overflows."""


@dataclass(slots=True)
class Scored:
    inputs: Inputs
    scores: Floats


@dataclass(frozen=True, eq=False)
class Model:
    terms: Terms
    classes: Classes
    coefficients: Floats
    """(outputs, design columns); a softmax's sum to 0 over the classes."""
    averages: Floats
    """(outputs, drivers): each driver's part of the score, averaged over the training rows."""
    shares: Floats
    """Of the classes in the training rows."""
    intercept: bool
    one_vs_rest: bool
    threshold: float | None
    target: str | None
    group: str | None = None
    weight_kind: str | None = None
    trials: str | None = None
    margin: Floats | None = None
    """(root, outputs, design columns): a root of the covariance, times the 97.5% quantile."""

    @cached_property
    def schema(self) -> Schema:
        return self.terms.schema

    @property
    def size(self) -> int:
        """Roughly how many bytes it takes when loaded."""
        levels = sum(1 + len(f.levels) + len(f.pooled) for f in self.schema.features)
        levels += sum(term.width for term in self.terms.members if term.keyed)
        margin = 0 if self.margin is None else self.margin.nbytes
        return self.coefficients.nbytes + margin + _BYTES_PER_LEVEL * (levels + 20)

    @cached_property
    def layout(self) -> Layout:
        return self.terms.layout(len(self.classes.values))

    @cached_property
    def labels(self) -> Any:
        """The classes as an array, to be indexed by decisions."""
        values = self.classes.values
        return np.array(values, object if isinstance(values[0], str) else None)

    @cached_property
    def average_scores(self) -> Floats:
        """The average training row's."""
        scores: Floats = self.coefficients[:, -1] + self.averages.sum(axis=1)
        return scores

    def threshold_for(self, asked: float | None) -> float | None:
        if asked is None:
            return self.threshold
        if self.threshold is None:
            raise conflict("threshold", "model", "A threshold applies to two classes only.")
        return asked

    def contributions(self, design: Design, outputs: Ints) -> Floats:
        """(rows, drivers): how far each moves a row's given output from the average row's."""
        parts = self.terms.by_driver(design, self.coefficients, outputs)
        parts -= self.averages if len(self.averages) == 1 else self.averages[outputs]
        return parts

    def score(self, table: Table, markers: Markers) -> Scored:
        inputs = self.schema.read(table, markers)
        columns = columns_of(inputs)
        if self.terms.total:
            return Scored(inputs, scores_of(self.terms, self.coefficients, columns, self.layout))
        with np.errstate(all="ignore"):
            scores = scores_of(self.terms, self.coefficients, columns, self.layout)
        if not np.isfinite(scores).all():
            refuse_undefined(self.terms, self.terms.encode(columns), table)
        return Scored(inputs, scores)


def refuse_undefined(terms: Terms, design: Design, table: Table) -> None:
    """Names the first row for which a term has no value, or one too large to add up."""
    if not (defined := np.abs(design.dense.values) < _LARGEST_TERM).all():
        row, column = np.argwhere(~defined)[0].tolist()
        term = next(
            t for t, span in zip(terms.members, terms.spans, strict=True) if column < span.stop
        )
        position = table.header.find(term.features[0].name) or 0
        problem = f"leaves {quote(':'.join(term.labels))} undefined or infinite, as log(0) is."
        raise table.cell_error("undefined_term", row, position, problem)


def columns_of(inputs: Inputs) -> Columns:
    return Columns(inputs.numbers, inputs.codes.T, inputs.tame, inputs.texts)


def scores_of(terms: Terms, coefficients: Floats, columns: Columns, layout: Layout) -> Floats:
    if len(columns.numbers) <= layout.chunk_rows:
        return terms.encode(columns).times(coefficients)
    chunks = columns.chunks(layout.chunk_rows)
    return np.hstack([terms.encode(chunk).times(coefficients) for chunk in chunks])
