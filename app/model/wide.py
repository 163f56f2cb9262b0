"""The second half of a flexible fit: levels, crosses, the calendar and texts, under a tuned ridge.

Curves and pairs are found first. Their score is then one more number column, and everything that
has a coefficient per level or per word is fitted beside it.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from app.core.additive.bases import MOST_CENTRED_LEVELS
from app.core.arrays import Floats
from app.core.blocks import Block
from app.core.solvers.minimise import Watch
from app.core.sources import Source
from app.core.validation.splits import Splitter
from app.model.fitted import scores_of
from app.model.straight import StraightFit, StraightRecipe
from app.options import TrainOptions
from app.tables.schema.feature import Feature
from app.tables.schema.schema import Schema
from app.terms.cross import Cross, combinations_of
from app.terms.term import Term
from app.terms.terms import Terms
from app.terms.vocabulary import KeyCounts

MOST_CROSSED = 1_000_000
"""Coefficients in all crosses together. Past that, each keeps its commonest combinations."""
_SCORE_PENALTY = 1e-3
"""The first half's score was fitted under its own penalties, and needs next to no other."""


class Part(NamedTuple):
    """Terms with their coefficients, the intercept last."""

    terms: Terms
    coefficients: Floats

    def by_term(self) -> dict[Term, Floats]:
        spans = zip(self.terms.members, self.terms.spans, strict=True)
        return {term: self.coefficients[:, span] for term, span in spans}


def part_of(schema: Schema, tables: dict[Term, Floats], intercept: Floats) -> Part:
    terms = Terms(schema, tables)
    return Part(terms, np.hstack([*(tables[term] for term in terms.members), intercept]))


def has_many_levels(feature: Feature) -> bool:
    return len(feature.levels) > MOST_CENTRED_LEVELS


def crossed(schema: Schema, options: TrainOptions) -> list[tuple[int, int]]:
    """Which categories to cross: each of many levels with every other, the largest first."""
    many = [has_many_levels(feature) for feature in schema.categories]
    sizes = [len(feature.levels) for feature in schema.categories]
    sides = [(a, b) for a, b in combinations(range(len(many)), 2) if many[a] or many[b]]
    sides.sort(key=lambda side: -min(sizes[side[0]], sizes[side[1]]))
    return sides[: options.most_pairs]


def fit_wide(
    straight: Terms,
    shapes: Part,
    blocks: Source[Block],
    splitter: Splitter,
    options: TrainOptions,
    watch: Watch,
    tolerance: float,
) -> tuple[Part, StraightFit]:
    """`shapes` are the curves and the pairs. Gives the whole model."""
    schema, outputs = straight.schema, len(shapes.coefficients)
    classes, scores = max(outputs, 2), outputs * bool(shapes.terms.members)
    crosses = _crosses(schema, blocks, crossed(schema, options), MOST_CROSSED // outputs)
    terms = Terms(schema, [*(term for term in straight.members if not term.dense), *crosses])
    layout, shapes_layout = terms.layout(classes), shapes.terms.layout(classes)
    layout = replace(
        layout,
        dense=scores,
        blocks=((scores, _SCORE_PENALTY), *layout.blocks),
        texts=tuple((start + scores, stop + scores) for start, stop in layout.texts),
    )

    def encode(block: Block) -> Block:
        assert block.columns is not None
        own = scores_of(shapes.terms, shapes.coefficients, block.columns, shapes_layout)
        return block._replace(design=terms.encode(block.columns).with_dense(own[:scores].T.copy()))

    recipe = StraightRecipe(terms, layout, options.with_tuned_penalty(), np.zeros(0, np.intp))
    fit = recipe.fit(blocks.map(encode), splitter, watch, None, tolerance)
    assert isinstance(fit, StraightFit)
    found = fit.scaling.coefficients(np.vstack([s.solution.theta for s in fit.solved]))
    mix, own = found[:, :scores], found[:, scores:]
    if options.increasing or options.decreasing:
        mix = mix.clip(0)
    terms.complete(own, fit.scaling.totals[scores:] / fit.scaling.weight)
    terms = terms.weighted(None if fit.rarities is None else fit.rarities[scores:], own)
    tables = {term: mix @ table for term, table in shapes.by_term().items()}
    return part_of(schema, tables | Part(terms, own).by_term(), own[:, -1:]), fit


def _crosses(
    schema: Schema, blocks: Source[Block], sides: Sequence[tuple[int, int]], most: int
) -> list[Cross]:
    spans = schema.spans

    def count(block: Block) -> tuple[KeyCounts, ...]:
        assert block.columns is not None
        keys = combinations_of(block.columns.codes[block.rows.weights > 0], sides, spans)
        return tuple(map(KeyCounts.of, keys.T))

    crosses = []
    for side, found in zip(sides, blocks.sum(count) if sides else (), strict=True):
        keys, rows = found.merged()
        count_kept = min(most // len(sides) + 1, np.count_nonzero(rows > 1))
        if kept := sorted(keys[np.argsort(-rows, kind="stable")[:count_kept]].tolist()):
            crosses.append(Cross(tuple(schema.categories[j] for j in side), kept))
    return crosses
