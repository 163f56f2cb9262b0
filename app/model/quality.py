"""Tallies of predictions, and the metrics and curves that are read from them."""

from functools import reduce
from operator import add
from typing import Any

import numpy as np

from app.core.blocks import Block, Floats, Layout, scores_of
from app.core.loss import entropy
from app.core.validation.metrics import (
    BINS,
    Tally,
    areas,
    precision_recall_f1,
    rankings,
    roc_curve,
    tally,
)
from app.model.description import AtThreshold, CalibrationBin, Curves, Metrics


def tally_block(
    block: Block,
    coefficients: Floats,
    layout: Layout,
    *,
    threshold: float | None,
    one_vs_rest: bool,
    exact: bool,
) -> Tally:
    """Of the block's held-out rows where it has such; otherwise of all."""
    if block.held is not None:
        block = block._replace(weights=block.held).take(np.flatnonzero(block.held))
    tallies = (
        tally(
            scores_of(coefficients, piece.numbers, piece.codes),
            piece.labels,
            piece.weights,
            threshold=threshold,
            one_vs_rest=one_vs_rest,
            exact=exact,
        )
        for piece in block.pieces(max(8 * layout.piece_rows, 2 * layout.classes))
    )
    return reduce(add, tallies)


def summarise(total: Tally) -> tuple[Metrics, Curves]:
    by_class = total.confusion.sum(axis=1)
    weight = float(by_class.sum())
    ranked = [(ranking, areas(ranking)) for ranking in rankings(total)]
    defined = [pair for _, pair in ranked if pair]
    roc_auc, average_precision = np.mean(defined, axis=0) if defined else (None, None)
    metrics = Metrics(
        rows=total.rows,
        baseline_accuracy=by_class.max() / weight,
        log_loss=total.loss / weight,
        baseline_log_loss=entropy(by_class) / weight,
        brier_score=total.squared_error / weight,
        roc_auc=roc_auc,
        average_precision=average_precision,
        **_from_confusion(total.confusion),
    )
    points = max(200 // len(ranked), 40)
    curves = Curves(
        calibration=_calibration(total.bins),
        thresholds=_thresholds(total.bins) if len(by_class) == 2 else None,
        roc=[
            roc_curve(ranking, points).round(5).tolist() if pair else [] for ranking, pair in ranked
        ],
        histogram=counts(total.bins[:2]),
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


def _calibration(bins: Floats) -> list[CalibrationBin]:
    wrong, right, predicted = bins.reshape(3, 10, -1).sum(axis=2)
    totals = wrong + right
    return [
        CalibrationBin(
            low=tenth / 10,
            high=(tenth + 1) / 10,
            rows=rows,
            predicted=predicted[tenth] / rows,
            observed=right[tenth] / rows,
        )
        for tenth, rows in enumerate(counts(totals))
        if rows
    ]


def _thresholds(bins: Floats) -> list[AtThreshold]:
    return [
        AtThreshold(
            threshold=step / BINS,
            **_from_confusion(np.column_stack([bins[:2, :step].sum(1), bins[:2, step:].sum(1)])),
        )
        for step in range(1, BINS)
    ]
