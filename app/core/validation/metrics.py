"""How good predictions are, from tallies that add up over blocks."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.core.blocks import Floats, Ints
from app.core.loss import class_logits, class_probabilities, cross_entropy, decide

BINS = 20
"""Of probability, for calibration and the table by threshold."""

EXACT_UP_TO = 200_000
"""Rows × outputs up to which ROC AUC and average precision rank every score."""

_GRID_CELLS = 1 << 17


class Scored(NamedTuple):
    """Rows kept whole, while there are few enough to rank exactly."""

    shares: Floats
    truths: Floats
    weights: Floats


@dataclass
class Tally:
    rows: int
    loss: float
    squared_error: float
    confusion: Floats
    """(true class, predicted class)"""
    bins: Floats
    """By probability: (weight of wrong, weight of right, weighted probability). The probability is
    the positive class's, or with more classes the predicted one's."""
    scored: list[Scored]
    grid: Floats | float
    """Past the exact limit: (output, bin of log-odds, truth)."""

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.rows + other.rows,
            self.loss + other.loss,
            self.squared_error + other.squared_error,
            self.confusion + other.confusion,
            self.bins + other.bins,
            self.scored + other.scored,
            self.grid + other.grid,
        )


def ranks_exactly(rows: int, outputs: int) -> bool:
    return rows * outputs <= EXACT_UP_TO


def tally(
    scores: Floats,
    labels: Ints,
    weights: Floats,
    *,
    threshold: float | None,
    one_vs_rest: bool,
    exact: bool,
) -> Tally:
    probabilities = class_probabilities(scores, one_vs_rest)
    classes, predicted = len(probabilities), decide(scores, threshold)
    if len(scores) == 1:
        shares, truths, order = probabilities[1:], labels[None] == 1, scores
        confidence, right = shares[0], truths[0]
    else:
        shares, truths = probabilities, labels == np.arange(classes)[:, None]
        confidence, right = probabilities.max(axis=0), predicted == labels
        order = shares if exact else np.log((shares + 1e-300) / (1 - shares + 1e-16))
    bins = np.minimum((confidence * BINS).astype(np.intp), BINS - 1)
    outcomes = np.bincount(right * BINS + bins, weights, 2 * BINS).reshape(2, BINS)
    losses = cross_entropy(class_logits(scores, one_vs_rest).copy(), labels)[0]
    return Tally(
        rows=int(np.count_nonzero(weights)),
        loss=float(losses @ weights),
        squared_error=float((np.square(shares - truths) @ weights).sum()),
        confusion=np.bincount(labels * classes + predicted, weights, classes**2).reshape(
            classes, classes
        ),
        bins=np.vstack([outcomes, np.bincount(bins, weights * confidence, BINS)]),
        scored=[Scored(order, truths, weights)] if exact else [],
        grid=0.0 if exact else _grid(order, truths, weights),
    )


def _grid(log_odds: Floats, truths: Floats, weights: Floats) -> Floats:
    """Fine near even odds, and coarser in the tails, where scores lie further apart."""
    outputs = len(log_odds)
    size = max(min(_GRID_CELLS // outputs, 1 << 14), 256)
    places = ((log_odds / (4.0 + np.abs(log_odds)) + 1.0) * (size / 2 - 1e-6)).astype(np.intp)
    places += np.arange(0, outputs * size, size)[:, None]
    counts = np.bincount(
        (2 * places + truths).ravel(), np.tile(weights, outputs), 2 * size * outputs
    )
    return counts.reshape(outputs, size, 2)


def rankings(total: Tally) -> list[Floats]:
    """For each output, the weights (negative, positive) of tied scores, highest score first."""
    if isinstance(total.grid, np.ndarray):
        return list(total.grid[:, ::-1])
    shares, truths, weights = (
        np.concatenate(part, axis=-1) for part in zip(*total.scored, strict=True)
    )
    result = []
    for values, positive in zip(shares, truths, strict=True):
        order = np.argsort(values)[::-1]
        ranked = values[order]
        ties = np.append(0, np.cumsum(ranked[1:] != ranked[:-1]))
        counts = np.bincount(2 * ties + positive[order], weights[order], 2 * ties[-1] + 2)
        result.append(counts.reshape(-1, 2))
    return result


def areas(ranking: Floats) -> tuple[float, float] | None:
    """ROC AUC and average precision; undefined without both outcomes."""
    negative, positive = ranking.T
    false, true = negative.cumsum(), positive.cumsum()
    if not (false[-1] > 0 and true[-1] > 0):
        return None
    auc = negative @ (true - positive / 2) / (false[-1] * true[-1])
    precision = positive @ (true / np.maximum(true + false, 1e-300)) / true[-1]
    return float(auc), float(precision)


def roc_curve(ranking: Floats, points: int) -> Floats:
    """At most about `points` of (false positive rate, true positive rate), evenly along it."""
    false, true = (np.append(0.0, weights.cumsum() / weights.sum()) for weights in ranking.T)
    chosen = np.unique(
        np.searchsorted(false + true, np.linspace(0, 2, points)).clip(max=len(ranking))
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
