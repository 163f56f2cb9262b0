"""The terms of a formula, coded as R codes them, with what they learn from the training rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from app.core.arrays import Floats
from app.core.blocks import Columns
from app.core.sources import Source
from app.errors import quote
from app.formula.expansion import Crossed
from app.formula.parser import Factor, columns_in
from app.formula.tokens import formula_error
from app.limits import MAX_FORMULA_COLUMNS
from app.model.fitted import columns_of
from app.model.formula.bases import natural_splines, polynomials
from app.model.formula.columns import Specified
from app.notes import Note
from app.tables.schema.labels import Labelled
from app.tables.schema.learn import TrainingTable
from app.tables.schema.schema import Schema
from app.terms.product import Offset, Product, factor_reader
from app.terms.term import Term
from app.terms.terms import Terms


def terms_for(table: TrainingTable, specified: Specified) -> Terms:
    """A default fit's terms, or the formula's; and any offsets."""
    options, expansion, schema = specified.options, specified.expansion, table.schema
    if not expansion and not specified.offsets:
        return Terms.propose(schema, options.coding)
    schema = _with_constant_offsets(schema, specified.offsets)
    usual, maker = (
        Terms.propose(schema, options.coding),
        _Maker(schema, table.rows, options.formula),
    )
    offsets = [Offset(maker.features([f]), [maker.factor(f, None)]) for f in specified.offsets]
    own: dict[str, list[Term]] = {}
    for term in usual.members:
        own.setdefault(term.features[0].name, []).append(term)
    if not expansion:
        others = (term for term in usual.members if term.features != offsets[0].features)
        return Terms(schema, [*others, *offsets])

    crossed = _usable(
        expansion.terms, expansion.written, schema, table.notes, options.formula or ""
    )
    alone = {factors[0].label for factors in crossed if len(factors) == 1}
    # A category's usual term has every level, and leans on the intercept and on the others' terms.
    usual_levels = options.intercept and all(f.name in alone for f in schema.categories)
    references = Terms.propose(schema, options.coding._replace(intercept=True)).summaries()
    terms: list[Term] = []
    for place, (factors, full) in enumerate(
        zip(crossed, _codings(crossed, maker, options.intercept), strict=True)
    ):
        first = factors[0]
        plain = len(factors) == 1 and first.form in ("column", "category")
        if plain and (usual_levels or not maker.is_category(first)):
            terms += (replace(term, place=place) for term in own[first.label])
            continue
        made = [
            maker.factor(
                f, None if f.label in full else references.get(f.label, {}).get("reference")
            )
            for f in factors
        ]
        terms.append(Product(maker.features(factors), made, place=place))
        if sum(term.width for term in terms if term.dense) > MAX_FORMULA_COLUMNS:
            problem = f"This makes more coefficients than the limit of {MAX_FORMULA_COLUMNS:,}."
            raise formula_error(problem, options.formula or "", factors[-1].place)
    return Terms(schema, [*terms, *offsets])


def _with_constant_offsets(schema: Schema, offsets: Sequence[Factor]) -> Schema:
    """A constant column tells rows nothing apart, but as an offset it still counts."""
    names = {name for factor in offsets for name in columns_in(factor.value)}
    features = (replace(f, kind="number") if f.name in names else f for f in schema.features)
    return replace(schema, features=tuple(features))


def _usable(
    terms: list[Crossed], written: set[str], schema: Schema, notes: list[Note], text: str
) -> list[Crossed]:
    """The dot passes over columns that a default fit would not use. One that is named must do."""
    usable = {feature.name for feature in (*schema.numbers, *schema.categories)}

    def can_use(factor: Factor) -> bool:
        lacking = set(columns_in(factor.value)) - usable
        for name in lacking & written:
            why = next((n.message for n in notes if n.column == name), f"{quote(name)} is unused.")
            mend = "Take it out, or name it in C() or in `numeric`."
            raise formula_error(f"{why} {mend}", text, factor.place)
        return not lacking

    return [factors for factors in terms if all([can_use(factor) for factor in factors])]  # noqa: C419


def _codings(terms: list[Crossed], maker: "_Maker", intercept: bool) -> list[set[str]]:
    """For each term, the categories that get a column for every level.

    A category leaves out its reference where an earlier term holds the rest of this one. Without
    an intercept, the first category has every level.
    """
    labels = [{factor.label for factor in factors} for factors in terms]
    full = [
        {label for label in own if len(own) > 1 and not any(own - {label} <= e for e in labels[:i])}
        for i, own in enumerate(labels)
    ]
    categories = (
        (i, f) for i, factors in enumerate(terms) for f in factors if maker.is_category(f)
    )
    if not intercept and (first := next(categories, None)):
        full[first[0]].add(first[1].label)
    return full


class _Maker:
    """Makes factors as `Product` stores them."""

    def __init__(self, schema: Schema, rows: Source[Labelled], text: str | None) -> None:
        self.schema, self.text = schema, text or ""
        self.columns = rows.map(lambda own: columns_of(schema.read(own.table, training=True)))
        self.learnt: dict[str, dict[str, Any]] = {}

    def is_category(self, factor: Factor) -> bool:
        plain = factor.form in ("column", "category")
        return plain and any(feature.name == factor.label for feature in self.schema.categories)

    def features(self, factors: Sequence[Factor]) -> tuple[Any, ...]:
        names = {name for factor in factors for name in columns_in(factor.value)}
        return tuple(feature for feature in self.schema.used if feature.name in names)

    def factor(self, factor: Factor, reference: str | None) -> dict[str, Any]:
        if self.is_category(factor):
            return self._category(factor.label, reference)
        if factor.label not in self.learnt:
            self.learnt[factor.label] = self._number(factor)
        return self.learnt[factor.label]

    @cached_property
    def _means(self) -> tuple[dict[str, float], Floats]:
        """Of each number, and of each level's indicator."""
        width = self.schema.spans[-1].stop if self.schema.categories else 0

        def sums(own: Columns) -> tuple[Floats, Floats, Floats, int]:
            known = ~np.isnan(own.numbers)
            levels = np.bincount(own.codes.ravel(), minlength=width)
            return own.numbers.sum(axis=0, where=known), known.sum(axis=0), levels, len(own.numbers)

        totals, counts, levels, rows = self.columns.sum(sums)
        means = (totals / np.maximum(counts, 1)).tolist()
        return dict(zip((f.name for f in self.schema.numbers), means, strict=True)), levels / rows

    def _category(self, name: str, reference: str | None) -> dict[str, Any]:
        index = [feature.name for feature in self.schema.categories].index(name)
        names = self.schema.categories[index].coded_levels
        levels = [place for place, level in enumerate(names) if level != reference]
        return {
            "label": name,
            "form": "category",
            "column": name,
            "levels": levels,
            "shares": self._means[1][self.schema.spans[index]][levels].tolist(),
            "names": [(f"{name}={names[level]}", names[level]) for level in levels],
            "summary": {"reference": reference},
        }

    def _number(self, factor: Factor) -> dict[str, Any]:
        fills = {name: self._means[0][name] for name in columns_in(factor.value)}
        made: dict[str, Any] = {
            "label": factor.label,
            "form": "value",
            "value": factor.value,
            "fills": fills,
            "names": [(factor.label, None)],
        }
        made["summary"] = {"mean": next(iter(fills.values()), None)}
        if factor.form not in ("poly", "ns"):
            return made
        read = factor_reader(made, self.schema)

        def values_of(columns: Columns) -> Floats:
            with np.errstate(all="ignore"):
                return np.ravel(read(columns))

        values = np.concatenate(list(self.columns.each(values_of)))
        learn = polynomials if factor.form == "poly" else natural_splines
        with np.errstate(all="ignore"):  # encoding the rows names any whose value is undefined
            defined = values[np.isfinite(values)]
            basis = learn(defined, factor.degree) if len(defined) else None
        if basis is None:
            problem = "The column has too few distinct values for this. Lower the number."
            raise formula_error(problem, self.text, factor.place)
        names = [(f"{factor.label}[{order}]", None) for order in range(1, factor.degree + 1)]
        return made | basis | {"form": factor.form, "names": names}
