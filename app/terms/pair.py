"""What two columns add together, beyond the effect of each: a table, read between its cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.blocks import Columns
from app.core.pieces import Coded
from app.tables.schema.feature import MISSING_LEVEL, OTHER_LEVEL, Feature
from app.tables.schema.schema import Schema
from app.tables.table import selector
from app.terms.ruler import Ruler
from app.terms.term import Contrast, Encoder, Term

_CORNERS = np.array([[0, 0, 1, 1], [0, 1, 0, 1]])
"""Whether each corner of a cell is at the next point, on the first side and on the second."""


@dataclass(frozen=True)
class Pair(Term):
    """Its coefficients are the table, row by row."""

    kind = "pair"
    entries = 4

    sides: Sequence[Sequence[Any]]
    """For a number its points, and for a category the indices of its common levels. A last cell
    follows, for gaps or for all other levels. A column has one side in all its pairs."""
    shown: Sequence[int] = ()
    """The cells that a description lists."""

    @classmethod
    def encoder(cls, terms: Sequence[Self], schema: Schema) -> Encoder:
        sides = {f.name: side for t in terms for f, side in zip(t.features, t.sides, strict=True)}
        numbers = [i for i, feature in enumerate(schema.numbers) if feature.name in sides]
        categories = [i for i, feature in enumerate(schema.categories) if feature.name in sides]
        names = [schema.numbers[i].name for i in numbers]
        ruler = Ruler([sides[name] for name in names])
        names += [schema.categories[i].name for i in categories]
        cell_of_code = np.zeros(schema.spans[-1].stop if categories else 0, np.intp)
        for index in categories:
            own, common = cell_of_code[schema.spans[index]], sides[schema.categories[index].name]
            own[:] = len(common)
            own[list(common)] = range(len(common))

        used = np.array([[names.index(f.name) for f in term.features] for term in terms]).T
        strides = np.array([[len(term.sides[1]) + 1, 1] for term in terms]).T
        widths = np.array([term.width for term in terms])
        starts = np.append(ruler.starts, np.zeros(len(categories), np.intp))
        origins = widths.cumsum() - widths - (starts[used] * strides).sum(axis=0)
        down, across = strides * (used < len(numbers))  # a category has no next cell to lean to
        corners = origins + np.array([0 * down, across, down, down + across])
        of_numbers, of_categories = selector(numbers), np.array(categories, np.intp)
        # A row has an entry for each corner of each table. These list the entries' two sides.
        first, second = np.tile(used, 4)
        rows_apart, corners, width = np.tile(strides[0], 4), corners.ravel(), int(widths.sum())
        upper = np.repeat(_CORNERS, len(terms), axis=1)
        lean_first, lean_second = np.array([first, second]) + len(names) * upper

        def encode(columns: Columns) -> Coded:
            cells, shares = ruler.locate(columns.numbers[:, of_numbers], columns.tame)
            if categories:
                levels = cell_of_code.take(columns.codes.take(of_categories, axis=1))
                cells = np.concatenate([cells, levels], axis=1)
                shares = np.concatenate([shares, np.zeros(levels.shape)], axis=1)
            codes = cells.take(first, axis=1) * rows_apart + cells.take(second, axis=1) + corners
            leans = np.concatenate([1.0 - shares, shares], axis=1)
            return Coded(
                codes, width, leans.take(lean_first, axis=1) * leans.take(lean_second, axis=1)
            )

        return encode

    @property
    def width(self) -> int:
        return (len(self.sides[0]) + 1) * (len(self.sides[1]) + 1)

    def grid(self) -> Sequence[Sequence[Any]]:
        return self.sides

    def contrasts(self) -> list[Contrast]:
        rows, columns = map(_names, self.features, self.sides)
        return [
            Contrast(":".join(names), cell) for cell, names in enumerate(product(rows, columns))
        ]

    def described(self, estimates: Floats) -> list[Ints]:
        return [np.array(self.shown, np.intp)] * len(estimates)


def _names(feature: Feature, side: Sequence[Any]) -> list[str]:
    if feature.kind != "category":
        return [*map(feature.spelt, side), MISSING_LEVEL]
    levels = feature.coded_levels
    return [*(levels[index] for index in side), OTHER_LEVEL]
