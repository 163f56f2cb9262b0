"""Each driver's effect as a table of scores, read from the model as scoring would read it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from app.core.additive.axes import nearest
from app.core.arrays import Floats, Ints
from app.core.blocks import Block, Columns
from app.model.fitted import Model
from app.tables.schema.feature import OTHER_LEVEL, Feature
from app.terms.term import Term
from app.terms.terms import Terms

EVEN_POINTS = 21
"""Over a number's range, where its terms name no points of their own."""
_DEVIATIONS_SHOWN = 3
"""To each side of the mean, where a model has not recorded the range."""


class Ticks(NamedTuple):
    """A number's points or a category's levels. A last cell follows, for gaps or other levels."""

    feature: Feature
    values: Sequence[Any]
    """Points, or indices of levels."""

    @property
    def size(self) -> int:
        return len(self.values) + 1

    @property
    def labels(self) -> list[Any]:
        if self.feature.kind == "number":
            return [*self.values, None]
        if self.feature.kind == "date":
            return [*map(self.feature.spelt, self.values), None]
        levels = self.feature.coded_levels
        return [*(levels[index] for index in self.values), OTHER_LEVEL]

    def cells_of(self, values: Floats) -> Ints:
        """The nearest cell of each number, or of each of the category's own codes."""
        if self.feature.kind != "category":
            return nearest(np.asarray(self.values), values)
        cells = np.full(len(self.feature.coded_levels) + 1, len(self.values))
        cells[np.asarray(self.values, np.intp)] = np.arange(len(self.values))
        return cells.take(values)

    def inputs(self) -> Floats:
        """A value for each cell. A category's last code stands for levels that were never seen."""
        last = np.nan if self.feature.kind != "category" else len(self.feature.coded_levels)
        return np.append(self.values, last)


def _members(terms: Terms) -> list[list[int]]:
    """Each driver's terms, as their places in the model."""
    members: list[list[int]] = [[] for _ in terms.drivers]
    for index, owner in enumerate(terms.owners.tolist()):
        members[owner].append(index)
    return members


def _ticks(terms: Sequence[Term]) -> list[Ticks]:
    features = terms[0].features
    grid = next(filter(None, (term.grid() for term in terms)), None)
    return list(map(Ticks, features, grid or [_even(feature, terms[0]) for feature in features]))


def _even(feature: Feature, term: Term) -> Sequence[Any]:
    if feature.kind != "number":
        return range(len(feature.coded_levels))
    (low, high), shares = _range(feature, term), np.linspace(0, 1, EVEN_POINTS)
    return list(np.maximum.accumulate(low * (1 - shares) + high * shares).tolist())


def _range(feature: Feature, term: Term) -> tuple[float, float]:
    if feature.low is not None and feature.high is not None:
        return feature.low, feature.high
    known = term.summary()
    mean, reach = known.get("mean") or 0.0, _DEVIATIONS_SHOWN * known.get("deviation", 0.0)
    return mean - reach, mean + reach


def count_rows(model: Model, sample: Sequence[Block], total: float) -> Floats:
    """The training rows in every cell of every driver's table, one table after the other."""
    schema, parts = model.schema, [block.columns for block in sample if block.columns]
    weights = np.concatenate([block.rows.weights for block in sample])
    weights = weights * (total / weights.sum())
    numbers = np.concatenate([part.numbers.T for part in parts], axis=1)
    codes = np.concatenate([part.codes for part in parts]) - [span.start for span in schema.spans]
    columns = dict(zip((f.name for f in schema.used), [*numbers, *codes.T], strict=False))
    drivers = [
        [] if _listed(model, own) else [model.terms.members[index] for index in own]
        for own in _members(model.terms)
    ]
    even = [j for j, own in enumerate(drivers[: len(numbers)]) if own and not own[0].grid()]
    ranges = [_range(schema.numbers[j], drivers[j][0]) for j in even]
    tables = dict(zip(even, _count_evenly(numbers[even], ranges, weights), strict=True))
    for driver, terms in enumerate(drivers):
        if terms and driver not in tables:
            cells, size = np.zeros(1, np.intp), 1
            for ticks in _ticks(terms):
                cells = cells * ticks.size + ticks.cells_of(columns[ticks.feature.name])
                size *= ticks.size
            tables[driver] = np.bincount(cells, weights, size)
    return np.concatenate([np.zeros(0), *(tables[driver] for driver in sorted(tables))])


def _count_evenly(numbers: Floats, ranges: list[tuple[float, float]], weights: Floats) -> Floats:
    """Even points need no search, so all of a wide table's columns are counted at once."""
    lows, highs = np.reshape(ranges, (-1, 2)).T[..., None] / 2
    steps = (numbers / 2 - lows) / np.where(highs > lows, highs - lows, np.inf) * (EVEN_POINTS - 1)
    size = EVEN_POINTS + 1
    cells = np.fmin(steps + 0.5, EVEN_POINTS).astype(np.intp) + size * np.arange(len(lows))[:, None]
    return np.bincount(cells.ravel(), np.tile(weights, len(lows)), size * len(lows)).reshape(
        -1, size
    )


def effects(
    model: Model, rows: Floats | None, drivers: Sequence[dict[str, Any]] | None
) -> dict[str, Any]:
    """As `description.Effects` documents it. A model of format 1 has no rows and no drivers."""
    importances = {tuple(driver["features"]): driver["importance"] for driver in drivers or ()}
    found, start = list[dict[str, Any]](), 0
    for driver, members in enumerate(_members(model.terms)):
        if not members:
            continue
        names = model.terms.drivers[driver]
        head = {"term": ":".join(names), "features": names, "importance": importances.get(names)}
        if listed := _listed(model, members):
            found.append(head | listed)
            continue
        ticks = _ticks([model.terms.members[index] for index in members])
        shape = [own.size for own in ticks]
        scores = _scores(model, members, ticks) - model.averages[:, driver]
        counts = None if rows is None else rows[start : start + len(scores)].reshape(shape)
        start += len(scores)
        found.append(head | _table(ticks, scores.reshape(*shape, -1), counts))
    found.sort(key=lambda effect: -(effect["importance"] or 0))
    return {"intercept": model.average_scores.tolist(), "effects": found}


def _listed(model: Model, members: list[int]) -> dict[str, Any] | None:
    """The effect of a driver that no grid can show, such as a text or a date."""
    terms = model.terms
    own = (terms.members[i].listed(model.coefficients[:, terms.spans[i]]) for i in members)
    if not (parts := list(filter(None, own))):
        return None
    scores = np.concatenate([scores for _, scores in parts]).tolist()
    values = [name for names, _ in parts for name in names]
    return {"values": values, "scores": scores, "rows": None, "otherwise": None}


def _scores(model: Model, members: list[int], ticks: list[Ticks]) -> Floats:
    """(cells, outputs), from a model of these terms alone."""
    schema = replace(model.schema, features=tuple(own.feature for own in ticks))
    terms = Terms(schema, (model.terms.members[index] for index in members))
    mesh = np.meshgrid(*(own.inputs() for own in ticks), indexing="ij")
    cells = np.column_stack([axis.ravel() for axis in mesh])
    numeric = np.array([own.feature.kind != "category" for own in ticks])
    codes = (cells[:, ~numeric] + [span.start for span in schema.spans]).astype(np.int32)
    own = [model.coefficients[:, model.terms.spans[index]] for index in members]
    coefficients = np.hstack([*own, np.zeros((len(own[0]), 1))])
    return terms.encode(Columns(cells[:, numeric], codes)).times(coefficients).T


def _table(ticks: list[Ticks], scores: Floats, rows: Floats | None) -> dict[str, Any]:
    """One column's last cell stands apart, so that its values can be interpolated or looked up."""
    listed = None if rows is None else rows.round(6).tolist()
    if len(ticks) > 1:
        values = [own.labels for own in ticks]
        return {"values": values, "scores": scores.tolist(), "rows": listed, "otherwise": None}
    return {
        "values": ticks[0].labels[:-1],
        "scores": scores[:-1].tolist(),
        "rows": listed and listed[:-1],
        "otherwise": {"scores": scores[-1].tolist(), "rows": listed and listed[-1]},
    }
