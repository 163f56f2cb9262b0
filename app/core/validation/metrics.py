"""How good predictions are, from tallies that add up over blocks."""

from dataclasses import dataclass
from operator import add
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Ints, Mask, ones
from app.core.blocks import Rows
from app.core.loss import class_logits, class_probabilities, cross_entropy, decide

BINS = 20
"""Of probability, for the histogram and the table by threshold."""

EXACT_UP_TO = 200_000
"""Rows × outputs up to which ROC AUC and average precision rank every score."""

_SPREAD_CELLS = 40_000
"""Past that, about this many rows × outputs are kept, which tell a spread to within 1 or 2%."""
_GRID_CELLS = 1 << 17
_GRID_KNEE = 4.0
"""The log-odds beyond which the grid's cells widen."""


class Judging(NamedTuple):
    """How scores are judged."""

    threshold: float | None
    one_vs_rest: bool
    shares: Floats
    """Of the classes in the training rows, which the baselines predict."""
    rows: float
    """About how many rows will be judged."""
    counts: bool = False
    """Whether weight 3 is three rows."""
    intervals: bool = True


class Kept(NamedTuple):
    """Rows kept whole: all of them while they are few, and else a sample."""

    log_odds: Floats
    truths: Mask
    """These two have a row per output; with many classes one more, for the predicted class."""
    weights: Floats
    losses: Floats
    right: Mask
    groups: Ints | None
    chances: Floats
    """The chance that each had of being kept."""


class Ranking(NamedTuple):
    """Distinct log-odds, highest first, and the weight of each outcome there."""

    log_odds: Floats
    negative: Floats
    positive: Floats


@dataclass
class Tally:
    rows: int
    loss: float
    squared_error: float
    baseline_loss: float
    baseline_right: float
    confusion: Floats
    """(true class, predicted class)"""
    bins: Floats
    """(wrong or right, probability): of the positive class, or with more the predicted one."""
    kept: list[Kept]
    grid: Floats | float
    """Past the exact limit: (row of `Kept.log_odds`, cell, truth)."""

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(add, vars(self).values(), vars(other).values()))


def tally(scores: Floats, rows: Rows, judging: Judging) -> Tally:
    labels, weights = rows.labels, rows.weights
    probabilities = class_probabilities(scores, judging.one_vs_rest)
    classes, predicted = len(probabilities), decide(scores, judging.threshold)
    if len(scores) == 1:
        shares, truths, log_odds = probabilities[1:], labels[None] == 1, scores
    else:
        shares = np.vstack([probabilities, probabilities.max(axis=0)])
        truths = np.vstack([labels == np.arange(classes)[:, None], predicted == labels])
        log_odds = np.log((shares + 1e-300) / (1 - shares + 1e-16))
    bins = np.minimum((shares[-1] * BINS).astype(np.intp), BINS - 1)
    losses = cross_entropy(class_logits(scores, judging.one_vs_rest).copy(), labels)[0]
    confusion = np.bincount(labels * classes + predicted, weights, classes**2)
    by_class = confusion.reshape(classes, classes).sum(axis=1)
    exact = judging.rows * len(scores) <= EXACT_UP_TO
    whole = Kept(
        log_odds, truths, weights, losses, predicted == labels, rows.groups, ones(len(labels))
    )
    errors = np.square(shares[: len(scores)] - truths[: len(scores)])
    return Tally(
        rows=int(weights.sum()) if judging.counts else int(np.count_nonzero(weights)),
        loss=float(losses @ weights),
        squared_error=float((errors @ weights).sum()),
        baseline_loss=-float(by_class @ np.log(judging.shares)),
        baseline_right=float(by_class[judging.shares.argmax()]),
        confusion=confusion.reshape(classes, classes),
        bins=np.bincount(truths[-1] * BINS + bins, weights, 2 * BINS).reshape(2, BINS),
        kept=[whole] if exact else [_thin(whole, labels, judging)] if judging.intervals else [],
        grid=0.0 if exact else _grid(log_odds, truths, weights),
    )


def _thin(whole: Kept, labels: Ints, judging: Judging) -> Kept:
    """About as many rows of every class, so that a rare one is not lost."""
    each = _SPREAD_CELLS / len(whole.log_odds) / len(judging.shares)
    chances = np.minimum(each / (judging.shares * judging.rows), 1.0).take(labels)
    kept = np.flatnonzero(np.random.default_rng(len(labels)).random(len(labels)) < chances)
    whole = whole._replace(chances=chances)
    return Kept(*[None if values is None else values[..., kept] for values in whole])  # type: ignore[arg-type]


def _grid(log_odds: Floats, truths: Floats, weights: Floats) -> Floats:
    """Fine near even odds, and coarser in the tails, where scores lie further apart."""
    outputs = len(log_odds)
    size = max(min(_GRID_CELLS // outputs, 1 << 14), 256)
    places = ((log_odds / (_GRID_KNEE + np.abs(log_odds)) + 1.0) * (size / 2 - 1e-6)).astype(
        np.intp
    )
    places += np.arange(0, outputs * size, size)[:, None]
    counts = np.bincount(
        (2 * places + truths).ravel(), np.tile(weights, outputs), 2 * size * outputs
    )
    return counts.reshape(outputs, size, 2)


def joined(parts: list[Kept]) -> Kept:
    columns = zip(*parts, strict=True)
    return Kept(*[None if c[0] is None else np.concatenate(c, axis=-1) for c in columns])  # type: ignore[arg-type]


def rank(log_odds: Floats, truths: Mask, weights: Floats) -> tuple[Ranking, Ints]:
    """The ranking, and each row's place in it."""
    order = np.argsort(log_odds)[::-1]
    ranked, first = log_odds[order], np.ones(len(order), bool)
    first[1:] = ranked[1:] != ranked[:-1]
    places = np.empty_like(order)
    places[order] = first.cumsum() - 1
    counts = np.bincount(2 * places + truths, weights, 2 * np.count_nonzero(first))
    return Ranking(ranked[first], counts[::2], counts[1::2]), places


def grid_rankings(grid: Floats) -> list[Ranking]:
    """Every cell stands for the log-odds at its middle."""
    size = grid.shape[1]
    middles = 1 - (np.arange(size) + 0.5) / (size / 2)
    log_odds = _GRID_KNEE * middles / (1 - np.abs(middles))
    return [Ranking(log_odds, *cells[::-1].T) for cells in grid]


def areas(ranking: Ranking) -> tuple[float, float] | None:
    """ROC AUC and average precision; undefined without both outcomes."""
    _, negative, positive = ranking
    false, true = negative.cumsum(), positive.cumsum()
    if not (false[-1] > 0 and true[-1] > 0):
        return None
    auc = negative @ (true - positive / 2) / (false[-1] * true[-1])
    precision = positive @ (true / np.maximum(true + false, 1e-300)) / true[-1]
    return min(float(auc), 1.0), min(float(precision), 1.0)


def roc_curve(ranking: Ranking, points: int) -> Floats:
    """At most about `points` of (false positive rate, true positive rate), evenly along it."""
    false, true = (np.append(0.0, weights.cumsum() / weights.sum()) for weights in ranking[1:])
    chosen = np.unique(
        np.searchsorted(false + true, np.linspace(0, 2, points)).clip(max=len(false) - 1)
    )
    return np.column_stack([false[chosen], true[chosen]])


def precision_recall_f1(confusion: Floats) -> tuple[float | None, ...]:
    """Of the positive class; with more classes, their mean, where an undefined one counts as 0."""
    right, true, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    totals = (predicted, true, (predicted + true) / 2)
    if len(confusion) == 2:
        return tuple(float(right[1] / total[1]) if total[1] else None for total in totals)
    seen = (true + predicted) > 0
    return tuple(float((right / np.maximum(total, 1e-300))[seen].mean()) for total in totals)
