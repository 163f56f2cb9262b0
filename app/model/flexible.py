"""The flexible recipe: its form is learnt on a sample, and its scores are fitted on all rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.additive.axes import Axis, Side, number_axis
from app.core.additive.objective import design_of
from app.core.additive.search import Goal, Search
from app.core.arrays import Floats
from app.core.blocks import Block, Columns, Rows
from app.core.design import Layout
from app.core.scaling import Scaling
from app.core.solvers.minimise import Solution, Watch, within
from app.core.solvers.solver import TOLERANCE
from app.core.sources import Source, total
from app.core.validation.splits import Splitter
from app.core.validation.units import number_rows, thinned
from app.errors import BadInputError, TooLargeError, listing, quote
from app.limits import MAX_FLEXIBLE_EFFECTS
from app.model.fit import Final, Fit, Scorer, reweighted, weigh
from app.model.wide import Part, crossed, fit_wide, has_many_levels, part_of
from app.options import TrainOptions, conflict
from app.tables.names import Header
from app.tables.schema.schema import Schema
from app.terms.category import Category
from app.terms.curve import Curve
from app.terms.pair import Pair
from app.terms.term import Term
from app.terms.terms import Terms

SAMPLE_ROWS = 60_000
_SAMPLE_CELLS = 3_000_000
"""The sample's bounds. More rows would hardly change which pairs and penalties are best."""
_TOLERANCE = 0.05
"""On the gap, which is in standard errors: what is left is far below the estimates' own noise."""
_SHOWN_SHARES = (0.05, 0.25, 0.5, 0.75, 0.95)
"""The quantiles at which the coefficient table lists a curve; the middle one is the reference."""
_SHOWN_CELLS = 4


@dataclass(frozen=True)
class FlexibleFit(Fit):
    terms: Terms
    coefficients: Floats
    sample: Sequence[Block]

    @cached_property
    def layout(self) -> Layout:
        return self.terms.layout(self.scaling.layout.classes)

    def scorer(self) -> Scorer:
        return Scorer(self.coefficients, self.layout, self.terms)

    def final(self) -> Final:
        sums = total(
            self.terms.encode(chunk.columns).transposed_times(chunk.rows.weights[None])[0]
            for block in self.sample
            for chunk in block.chunks(self.layout.chunk_rows)
            if chunk.columns
        )
        averages = self.terms.averages(self.coefficients, sums / sums[-1])
        return Final(self.terms, self.coefficients, averages)


@dataclass(frozen=True)
class FlexibleRecipe:
    straight: Terms
    """The terms of a default fit, in which the blocks are encoded."""
    layout: Layout
    options: TrainOptions
    counts: bool
    directions: Mapping[int, int]

    def penalised(self) -> "FlexibleRecipe":
        return self

    def fit(
        self,
        blocks: Source[Block],
        splitter: Splitter,
        watch: Watch,
        like: Fit | None = None,
        tolerance: float = TOLERANCE,
    ) -> Fit:
        """It never starts from `like`, whose form has seen other rows."""
        weighted, scaling, factors = weigh(blocks, self.layout, self.options)
        schema, options = self.straight.schema, self.options
        size = min(SAMPLE_ROWS, _SAMPLE_CELLS // len(schema.used))
        sample = [_fitted(b) for b in thinned(number_rows(blocks, self.layout.classes), size)]
        crosses = {tuple(schema.categories[j].name for j in s) for s in crossed(schema, options)}
        if not (crosses or schema.texts or schema.dates):
            part, solution = self._additive(weighted, sample, scaling, factors, watch)
            return FlexibleFit(scaling, factors, [solution], None, *part, sample)

        shapes: dict[Term, Floats] = {}
        if schema.numbers or sum(not has_many_levels(f) for f in schema.categories) > 1:
            part = self._additive(weighted, sample, scaling, factors, within(watch, 0, 0.5))[0]
            shapes = {
                term: table
                for term, table in part.by_term().items()
                if term not in self.straight.members and term.labels not in crosses
            }
        first = part_of(schema, shapes, np.zeros((self.layout.outputs, 1)))
        part, fit = fit_wide(
            self.straight, first, blocks, splitter, options, within(watch, 0.5, 1), tolerance
        )
        return FlexibleFit(scaling, factors, fit.solutions, None, *part, sample)

    def _additive(
        self,
        weighted: Source[Block],
        sample: Sequence[Block],
        scaling: Scaling,
        factors: Floats,
        watch: Watch,
    ) -> tuple[Part, Solution]:
        """Curves, levels and pairs."""
        schema, weight = self.straight.schema, float(scaling.class_weights @ factors)
        # The penalties are chosen as if a weight of 1 were one independent draw.
        scale = (
            1.0 if self.counts else weight / weighted.sum(lambda b: b.rows.weights @ b.rows.weights)
        )
        search = self._search(
            [reweighted(block, factors) for block in sample], weight * scale, scaling
        )
        search.run(within(watch, 0, 0.8))

        cells_of, sizes = search.encoder(), [e.basis.shape[0] for e in search.effects.members]

        def encode(block: Block) -> Block:
            design = design_of(cells_of(_by_column(block.columns, schema)), sizes)
            return Block(design, reweighted(block, np.full(len(factors), scale)).bare().rows)

        growth = search.goal.growth
        solution = search.solve(weighted.map(encode), growth, _TOLERANCE, within(watch, 0.8, 1))
        losses = [(own / scale, held / scale) for own, held in solution.losses]
        return self._part(search, scaling), solution._replace(losses=losses)

    def _search(self, sample: Sequence[Block], information: float, scaling: Scaling) -> Search:
        schema, options = self.straight.schema, self.options
        parts = zip(*(_by_column(block.columns, schema) for block in sample), strict=True)
        columns = list(map(np.concatenate, parts))
        labels, weights = (np.concatenate([block.rows[i] for block in sample]) for i in (0, 1))
        growth = max(scaling.rows / len(labels), 1.0)
        weights *= information / growth / weights.sum()
        keys = [block.rows.groups for block in sample if block.rows.groups is not None]
        groups = np.unique(np.concatenate(keys), return_inverse=True)[1] if keys else None
        axes = [number_axis(values, weights) for values in columns[: len(schema.numbers)]]
        # From all rows, so that a level which the sample lacks is still fitted.
        levels = scaling.totals[self.layout.dense :] * (weights.sum() / scaling.weight)
        axes += [Axis(None, levels[span]) for span in schema.spans]
        cells = [axis.cells_of(values) for axis, values in zip(axes, columns, strict=True)]
        goal = Goal(
            self.layout.classes,
            options.one_vs_rest(self.layout.classes),
            options.most_pairs,
            self.directions,
            growth,
        )
        return Search(axes, cells, Rows(labels, weights, groups=groups), goal)

    def _part(self, search: Search, scaling: Scaling) -> Part:
        tables, intercept = search.tables()
        own = dict(zip(self._named(search, scaling, tables), tables, strict=True))
        part = part_of(self.straight.schema, own, intercept)
        spans = dict(zip(part.terms.members, part.terms.spans, strict=True))
        means = np.zeros(part.terms.width)
        for axis, term in zip(search.axes, own, strict=False):
            means[spans[term]] = axis.weights / axis.weights.sum()
        part.terms.complete(part.coefficients, means)
        return part

    def _named(self, search: Search, scaling: Scaling, tables: list[Floats]) -> Iterator[Term]:
        """A term for each of the search's effects."""
        schema = self.straight.schema
        straight = self.straight.settled(scaling.means, scaling.deviations).summaries()
        for feature, axis in zip(schema.numbers, search.axes, strict=False):
            assert axis.points is not None
            running = axis.weights[:-1].cumsum()
            shown = running.searchsorted(np.multiply(_SHOWN_SHARES, running[-1])).tolist()
            listed = shown if len(set(shown)) > 1 else [0, *shown, len(running) - 1]
            moments = (straight[feature.name].get(key) for key in ("mean", "deviation"))
            points, middle = tuple(axis.points.tolist()), shown[len(shown) // 2]
            yield Curve((feature,), points, tuple(sorted(set(listed))), middle, *moments)
        yield from Category.propose(schema, self.options.coding)
        for index, effect in list(enumerate(search.effects.members))[len(search.axes) :]:
            rows = np.bincount(search.cells[index], search.rows.weights, len(effect.basis))
            sizes = rows * np.abs(tables[index]).max(axis=0)
            yield Pair(
                tuple(schema.used[column] for column in effect.columns),
                tuple(_listed(search.sides[column]) for column in effect.columns),
                tuple(
                    sorted(
                        np.argsort(-sizes)[: min(_SHOWN_CELLS, np.count_nonzero(sizes))].tolist()
                    )
                ),
            )


def flexible_recipe(
    straight: Terms, layout: Layout, options: TrainOptions, counts: bool
) -> FlexibleRecipe:
    schema = straight.schema
    if len(schema.used) * layout.outputs > MAX_FLEXIBLE_EFFECTS:
        detail = (
            f"`flexible` takes up to {MAX_FLEXIBLE_EFFECTS:,} columns, or columns × classes where "
            f"there are more than two; this is {len(schema.used) * layout.outputs:,}. "
            "Choose fewer with `columns`."
        )
        raise TooLargeError("too_many_effects", detail)
    directions = _directions(schema, options)
    if directions and layout.classes > 2:
        option = "increasing" if options.increasing else "decreasing"
        raise conflict(option, "labels", f"It is for two classes; these have {layout.classes}.")
    return FlexibleRecipe(straight, layout, options, counts, directions)


def _directions(schema: Schema, options: TrainOptions) -> dict[int, int]:
    numbers, directions = Header(tuple(f.name for f in schema.numbers)), dict[int, int]()
    for option, direction in (("increasing", 1), ("decreasing", -1)):
        for name in getattr(options, option):
            if (column := numbers.find(name)) is None:
                detail = (
                    f"`{option}` names {quote(name)}, which is not a number column of the model. "
                    f"Those are {listing(numbers.names) or 'none'}."
                )
                raise BadInputError("invalid_option", detail, [([option], "Not a number column.")])
            if directions.setdefault(column, direction) != direction:
                raise conflict("increasing", "decreasing", f"Both name {quote(name)}.")
    return directions


def _fitted(block: Block) -> Block:
    return block.take(np.flatnonzero(block.rows.weights))


def _by_column(columns: Columns | None, schema: Schema) -> list[Floats]:
    """The numbers, then each category's own codes."""
    assert columns is not None
    codes = zip(columns.codes.T, schema.spans, strict=True)
    return [*columns.numbers.T, *(own - span.start for own, span in codes)]


def _listed(side: Side) -> tuple[float, ...]:
    points = side.axis.points
    return tuple(
        (np.flatnonzero(side.cells < side.axis.size - 1) if points is None else points).tolist()
    )
