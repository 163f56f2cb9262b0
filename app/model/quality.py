"""The metrics and curves that are read from a tally of predictions."""

from typing import Any

import numpy as np

from app.core.arrays import Floats
from app.core.loss import sigmoid
from app.core.validation.intervals import FOLD_WIDENING, Intervals, intervals
from app.core.validation.metrics import (
    BINS,
    Judging,
    Ranking,
    Tally,
    areas,
    grid_rankings,
    joined,
    precision_recall_f1,
    rank,
    roc_curve,
)
from app.model.description import AtThreshold, CalibrationBin, Curves, Metrics

CALIBRATION_BINS = 10


def summarise(total: Tally, judging: Judging, *, pooled: bool = False) -> tuple[Metrics, Curves]:
    """`pooled` says that the tally is of several folds."""
    weight, classes = float(total.confusion.sum()), len(total.confusion)
    kept = joined(total.kept) if total.kept else None
    ranked = (
        [rank(*own, kept.weights / kept.chances) for own in zip(*kept[:2], strict=True)]
        if kept
        else []
    )
    rankings = [ranking for ranking, _ in ranked]
    if isinstance(total.grid, np.ndarray):
        rankings = grid_rankings(total.grid)
    by_class = [(ranking, areas(ranking)) for ranking in rankings[:classes]]
    defined = [pair for _, pair in by_class if pair]
    roc_auc, average_precision = np.mean(defined, axis=0).tolist() if defined else (None, None)
    figures, found = _from_confusion(total.confusion), Intervals()
    if kept and judging.intervals:
        estimates = figures["accuracy"], total.loss / weight, roc_auc
        widening = FOLD_WIDENING if pooled else 1.0
        found = intervals(
            kept, ranked[:classes], estimates, counts=judging.counts, widening=widening
        )
    for name, ends in found._asdict().items():
        figures[f"{name}_low"], figures[f"{name}_high"] = ends or (None, None)
    metrics = Metrics(
        rows=total.rows,
        baseline_accuracy=total.baseline_right / weight,
        log_loss=total.loss / weight,
        baseline_log_loss=total.baseline_loss / weight,
        brier_score=total.squared_error / weight,
        roc_auc=roc_auc,
        average_precision=average_precision,
        **figures,
    )
    points = max(200 // len(by_class), 40)
    curves = Curves(
        calibration=_calibration(rankings[-1]),
        thresholds=_thresholds(total.bins) if classes == 2 else None,
        roc=[roc_curve(own, points).round(5).tolist() if pair else [] for own, pair in by_class],
        histogram=counts(total.bins),
    )
    return metrics, curves


def counts(weights: Floats) -> Any:
    """As nested lists, of whole numbers where that is what they are."""
    whole = bool((weights == np.floor(weights)).all()) and weights.max(initial=0) < 2**53
    return (weights.astype(np.int64) if whole else weights).tolist()


def _from_confusion(confusion: Floats) -> dict[str, Any]:
    precision, recall, f1 = precision_recall_f1(confusion)
    return {
        "accuracy": confusion.trace() / confusion.sum(),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "confusion_matrix": counts(confusion),
    }


def _calibration(ranking: Ranking) -> list[CalibrationBin]:
    """Bins of equal weight, as far as rows of equal probability allow."""
    log_odds, wrong, right = (values[::-1] for values in ranking)
    weights = wrong + right
    if not weights.all():
        log_odds, right, weights = (values[weights > 0] for values in (log_odds, right, weights))
    probabilities = sigmoid(log_odds)
    middles = (weights.cumsum() - weights / 2) / weights.sum()
    starts = np.unique(middles.searchsorted(np.arange(CALIBRATION_BINS) / CALIBRATION_BINS))
    starts = starts[starts < len(weights)]
    totals, predicted, observed = (
        np.add.reduceat(values, starts) for values in (weights, weights * probabilities, right)
    )
    edges = [0.0, *probabilities[starts[1:]].tolist(), 1.0]
    return [
        CalibrationBin(
            low=edges[i],
            high=edges[i + 1],
            rows=rows,
            predicted=predicted[i] / rows,
            observed=observed[i] / rows,
        )
        for i, rows in enumerate(counts(totals))
    ]


def _thresholds(bins: Floats) -> list[AtThreshold]:
    return [
        AtThreshold(
            threshold=step / BINS,
            **_from_confusion(np.column_stack([bins[:, :step].sum(1), bins[:, step:].sum(1)])),
        )
        for step in range(1, BINS)
    ]
