"""Naming the columns behind separation, collinearity and a label that was given away."""

import numpy as np

from app.core.blocks import Block, Floats, Layout
from app.core.sources import Source
from app.errors import BadInputError, listing, quote
from app.model.description import Metrics
from app.model.recipe import Fit
from app.model.terms import Term, Terms
from app.notes import Note

_SUSPECTS = 5
_BINS = 128


def separation_error(blocks: Source[Block], terms: Terms, direction: Floats) -> BadInputError:
    """`direction` is one in which the estimates run to infinity."""
    layout, sizes = terms.layout, np.abs(direction).max(axis=0)
    ranked = sorted((t for t in terms.all if t.feature), key=lambda term: -sizes[term.column])
    involved = [term for term in ranked if sizes[term.column] > 1e-3 * sizes[ranked[0].column]]
    numbers = [term for term in involved if term.column < layout.numbers][:200]
    lows, highs = _ranges(blocks, layout, numbers)
    alone = [
        t for t, low, high in zip(numbers, lows, highs, strict=True) if _gaps(low, high).max() >= 0
    ]
    by_class = _level_weights(blocks, layout)
    lacks_a_class = (by_class.max(axis=0) > 0) & (by_class.min(axis=0) == 0)
    alone += [term for term in (*terms.all, *terms.reference_terms) if lacks_a_class[term.column]]
    names = [term.name for term in alone or involved]
    cause = (
        f"{listing(names)} alone"
        if alone or len(names) == 1
        else f"a combination of {listing(names)}"
    )
    detail = (
        f"The classes are separated, wholly or in part, by {cause}, so some estimates would be "
        "infinite. Set `regularization` above 0, use `firth` with two classes, or `ignore` it."
    )
    features = dict.fromkeys(term.feature or "" for term in alone or involved)
    return BadInputError("separation", detail, [(["features", f], "Separates.") for f in features])


def collinearity_notes(fit: Fit, terms: Terms) -> list[Note]:
    dropped: dict[str | None, list[str]] = {}
    for term in terms.all:
        if not fit.scaling.free[term.column]:
            dropped.setdefault(term.feature, []).append(term.name)
    return [
        Note(
            "collinear",
            f"{listing(names)} adds nothing to the terms before it and has no estimate.",
            feature,
        )
        for feature, names in dropped.items()
    ]


def leak_notes(blocks: Source[Block], fit: Fit, terms: Terms, train: Metrics) -> list[Note]:
    """Columns that alone tell nearly every row's class; only a model that good has one."""
    if train.rows < 8 or 1 - train.accuracy > min(0.1, (1 - train.baseline_accuracy) / 2):
        return []
    layout, sizes = terms.layout, np.abs(fit.theta).max(axis=0)
    numbers = [term for term in terms.all if term.column < layout.numbers]
    numbers = sorted(numbers, key=lambda term: -sizes[term.column])[:_SUSPECTS]
    lows, highs = _ranges(blocks, layout, numbers)
    spans = np.column_stack([lows.min(axis=1), highs.max(axis=1)])
    histograms = blocks.sum(lambda block: _histograms(block, layout, numbers, spans))
    leaks = [
        term.feature
        for term, low, high, weights in zip(numbers, lows, highs, histograms, strict=True)
        if _gaps(low, high).min() > 0 or _tells_class(weights, train.rows)
    ]
    if layout.levels:
        by_class = _level_weights(blocks, layout)
        for feature, levels in zip(terms.encoder.schema.categories, layout.categories, strict=True):
            if _tells_class(by_class[:, levels], train.rows):
                leaks.append(feature.name)
    return [
        Note(
            "label_leak",
            f"{quote(name)} alone tells the label of nearly every row. If it is known only after "
            "the outcome, leave it out with `ignore`.",
            name,
        )
        for name in dict.fromkeys(leaks)
    ]


def _ranges(blocks: Source[Block], layout: Layout, terms: list[Term]) -> tuple[Floats, Floats]:
    """The lowest and the highest value of each term in each class."""
    columns, classes = [term.column for term in terms], layout.classes

    def extremes(block: Block) -> Floats:
        lowest = np.full((2, len(columns), classes), np.inf)
        for index, column in enumerate(columns):
            np.minimum.at(lowest[0, index], block.labels, block.numbers[:, column])
            np.minimum.at(lowest[1, index], block.labels, -block.numbers[:, column])
        return lowest

    lows, negated_highs = np.min(list(blocks.each(extremes)), axis=0)
    return lows, -negated_highs


def _gaps(lows: Floats, highs: Floats) -> Floats:
    """The room between each class's range and those of the classes below it."""
    order = np.lexsort((highs, lows))
    gaps: Floats = lows[order][1:] - np.maximum.accumulate(highs[order])[:-1]
    return gaps


def _level_weights(blocks: Source[Block], layout: Layout) -> Floats:
    """(class, design column)"""
    size = layout.classes * layout.width

    def weights(block: Block) -> Floats:
        cells = block.codes + block.labels * layout.width
        return np.bincount(cells.ravel(), np.tile(block.weights, len(cells)), size)

    return blocks.sum(weights).reshape(layout.classes, layout.width)


def _histograms(block: Block, layout: Layout, terms: list[Term], spans: Floats) -> Floats:
    result = np.zeros((len(terms), layout.classes * _BINS))
    for row, term, (low, high) in zip(result, terms, spans, strict=True):
        bins = (block.numbers[:, term.column] - low) / (high - low or 1) * (_BINS - 1)
        row[:] = np.bincount(block.labels * _BINS + bins.astype(np.intp), block.weights, len(row))
    return result.reshape(len(terms), layout.classes, _BINS)


def _tells_class(weights: Floats, rows: int) -> bool:
    """Of weights by (class, value): whether values that recur leave next to no doubt."""
    total = weights.sum()
    errors, baseline = total - weights.max(axis=0).sum(), total - weights.sum(axis=1).max()
    recur = rows >= 4 * np.count_nonzero(weights.any(axis=0))
    return bool(recur and errors <= min(0.01 * total, 0.05 * baseline))
