"""A formula's own terms: transforms of columns, products of those, and offsets.

A factor is plain data, with a `label`, its columns' `names` and levels, and by its `form` what
training learnt for it:

    value     `value`, arithmetic on columns, in which `fills` stand for gaps
    poly      also `alphas` and `norms`, of the recurrence of orthogonal polynomials
    ns        also `breaks`, and `cubics` (stretch, power, column) from each stretch's start
    category  `column`, the `levels` that get a column, and their `shares` for an unseen level
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any, Self

import numpy as np

from app.core.arrays import Floats
from app.core.blocks import Columns
from app.core.pieces import Dense
from app.formula.parser import Value
from app.tables.schema.schema import Schema
from app.terms.term import Contrast, Encoder, Term

_OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "I": np.positive,
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
}
_GRID_CELLS = 600
"""About how many cells show the effect of a term of many columns."""


@dataclass(frozen=True)
class Product(Term):
    """Its columns are products of one column of each factor; the first factor's vary fastest."""

    kind = "product"
    dense = True
    total = False

    factors: Sequence[dict[str, Any]]

    @classmethod
    def encoder(cls, terms: Sequence[Self], schema: Schema) -> Encoder:
        distinct = {repr(factor): factor for term in terms for factor in term.factors}
        readers = [factor_reader(factor, schema) for factor in distinct.values()]
        used = [[list(distinct).index(repr(factor)) for factor in term.factors] for term in terms]

        def encode(columns: Columns) -> Dense:
            with np.errstate(all="ignore"):  # whoever scores the rows looks for what is undefined
                factors = [read(columns) for read in readers]
                parts = [reduce(_crossed, (factors[index] for index in own)) for own in used]
            return Dense.of(np.concatenate(parts).T)

        return encode

    @property
    def width(self) -> int:
        return int(np.prod([len(factor["names"]) for factor in self.factors]))

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(factor["label"] for factor in self.factors)

    def contrasts(self) -> list[Contrast]:
        names = product(*(factor["names"] for factor in reversed(self.factors)))
        return [
            Contrast(
                ":".join(level for _, level in own[::-1] if level is not None) or None,
                column,
                name=":".join(name for name, _ in own[::-1]),
            )
            for column, own in enumerate(names)
        ]

    def grid(self) -> Sequence[Sequence[Any]] | None:
        if len(self.features) < 3:
            return None
        steps = max(int(_GRID_CELLS ** (1 / len(self.features))), 2)
        return [
            np.unique(np.linspace(f.low or 0.0, f.high or 0.0, steps)).tolist()
            if f.kind == "number"
            else range(min(len(f.coded_levels), steps))
            for f in self.features
        ]

    def summary(self) -> dict[str, Any]:
        return dict(self.factors[0].get("summary", {}) if len(self.features) == 1 else {})


@dataclass(frozen=True)
class Offset(Product):
    """A value that is added to the score as it is."""

    kind = "offset"
    fixed = True

    @property
    def penalty(self) -> float:
        return 0.0

    def contrasts(self) -> list[Contrast]:
        return []


def _crossed(first: Floats, second: Floats) -> Floats:
    return np.reshape(second[:, None] * first, (len(first) * len(second), first.shape[1]))


def factor_reader(factor: Mapping[str, Any], schema: Schema) -> Callable[[Columns], Floats]:
    """Gives (the factor's columns, rows)."""
    if factor["form"] == "category":
        index = [feature.name for feature in schema.categories].index(factor["column"])
        span, levels = schema.spans[index], factor["levels"]
        table = np.zeros((len(levels), span.stop - span.start))
        table[range(len(levels)), levels], table[:, -1] = 1.0, factor["shares"]
        return lambda columns: table.take(columns.codes[:, index] - span.start, axis=1)
    places = {feature.name: index for index, feature in enumerate(schema.numbers)}
    basis = {"poly": _polynomials, "ns": _splines}.get(factor["form"], lambda _: np.atleast_2d)(
        factor
    )

    def read(columns: Columns) -> Floats:
        raw = {name: columns.numbers[:, places[name]] for name in factor["fills"]}
        if not columns.tame:
            raw = {
                n: np.where(np.isnan(raw[n]), fill, raw[n]) for n, fill in factor["fills"].items()
            }
        return np.asarray(basis(evaluate(factor["value"], raw)))

    return read


def evaluate(value: Value, columns: Mapping[str, Floats]) -> Any:
    if value[0] in ("column", "number"):
        return columns[value[1]] if value[0] == "column" else value[1]
    return _OPERATIONS[value[0]](*(evaluate(operand, columns) for operand in value[1:]))


def _polynomials(factor: Mapping[str, Any]) -> Callable[[Floats], Floats]:
    alphas, norms = factor["alphas"], factor["norms"]

    def basis(values: Floats) -> Floats:
        found = [0.0, 1 / norms[0]]
        for alpha, norm, next_norm in zip(alphas, norms, norms[1:], strict=False):
            found.append(((values - alpha) * found[-1] - norm * found[-2]) / next_norm)
        return np.array(found[2:])

    return basis


def _splines(factor: Mapping[str, Any]) -> Callable[[Floats], Floats]:
    breaks, cubics = np.array(factor["breaks"]), np.array(factor["cubics"]).transpose(1, 2, 0)

    def basis(values: Floats) -> Floats:
        stretches = breaks.searchsorted(values, "right")
        along = values - breaks.take(np.maximum(stretches - 1, 0))
        found: Floats = cubics[3].take(stretches, axis=1)
        for power in (2, 1, 0):
            found *= along
            found += cubics[power].take(stretches, axis=1)
        return found

    return basis
