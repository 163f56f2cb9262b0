"""95% intervals for accuracy, log loss and ROC AUC, from each row's influence on them.

Influences are summed within a group before they are squared, so rows that belong together count as
one draw. For the AUC that is DeLong's method.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from app.core.arrays import Floats, Ints
from app.core.validation.metrics import Kept, Ranking

FOLD_WIDENING = 1.2
"""Pooled folds share their training rows, so their errors are alike. In simulations of small
tables this much width brings the coverage to over 90%."""

Interval = tuple[float, float]


class Intervals(NamedTuple):
    accuracy: Interval | None = None
    log_loss: Interval | None = None
    roc_auc: Interval | None = None


@np.errstate(over="ignore", invalid="ignore")
def intervals(
    kept: Kept,
    ranked: Sequence[tuple[Ranking, Ints]],
    estimates: tuple[float, float, float | None],
    *,
    counts: bool,
    widening: float,
) -> Intervals:
    """`ranked` ranks the kept rows for each output; `estimates` are in the result's order."""
    weights = kept.weights / kept.chances
    influences = np.zeros((3, len(weights)))
    for influence, values in zip(influences, (kept.right, kept.losses), strict=False):
        influence[:] = (values - values @ weights / weights.sum()) / weights.sum()
    defined = [i for i, (r, _) in enumerate(ranked) if r.negative.any() and r.positive.any()]
    for index in defined:
        influences[2] += _auc_influence(*ranked[index], kept.truths[index]) / len(defined)
    variances, units = _variances(influences, kept, counts)
    if units < 2 or not np.isfinite(variances).all():  # scores of 1e150 have no spread to tell
        return Intervals()
    reach = widening * float(special.stdtrit(units - 1, 0.975))
    accuracy, loss, auc = estimates
    # A loss is positive and skewed, so its interval is even on the scale of logarithms.
    factor = math.exp(min(reach * math.sqrt(variances[1]) / (loss or 1.0), 50.0))
    fewest = min((int(kept.truths[index].sum()) for index in defined), default=0)
    rarer = max(min(fewest, len(weights) - fewest, units), 1)
    return Intervals(
        _wilson(accuracy, variances[0], units, reach),
        (loss / factor, loss * factor),
        None if auc is None else _wilson(auc, variances[2], rarer, reach),
    )


def _auc_influence(ranking: Ranking, places: Ints, truths: Floats) -> Floats:
    """By the share of the other outcome's weight that each row is rightly ranked against."""
    _, negative, positive = ranking
    negatives, positives = negative.sum(), positive.sum()
    if_negative = (positive.cumsum() - positive / 2) / positives
    if_positive = 1 - (negative.cumsum() - negative / 2) / negatives
    auc = negative @ if_negative / negatives
    both = np.column_stack([(if_negative - auc) / negatives, (if_positive - auc) / positives])
    return np.asarray(both.take(2 * places + truths))


def _variances(influences: Floats, kept: Kept, counts: bool) -> tuple[Floats, float]:
    """And the number of independent units."""
    weights, chances = kept.weights / kept.chances, kept.chances
    squares = np.square(influences)
    if kept.groups is None:
        units = float(weights.sum() if counts else (1 / chances).sum())
        variances = squares @ (weights if counts else weights * kept.weights)
    else:
        keys, groups = np.unique(kept.groups, return_inverse=True)
        units = len(keys)
        totals = np.array([np.bincount(groups, row * weights) for row in influences])
        # Where rows were thinned, their own noise is taken out of the groups' totals.
        noise = squares @ (weights**2 * (1 - chances))
        least = squares @ (weights * kept.weights) * (noise > 0)
        variances = np.maximum(np.square(totals).sum(axis=1) - noise, least)
    return variances * units / max(units - 1, 1), units


def _wilson(share: float, variance: float, fallback: float, reach: float) -> Interval:
    """Wilson's interval, for as many rows as would give this variance. At 0 or 1 there is none."""
    spread = share * (1 - share)
    rows = spread / variance if variance > 1e-20 and spread > 1e-12 else fallback
    pull = reach**2 / rows
    middle = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * max(spread, 0.0) + pull**2 / 4) / (1 + pull)
    return max(min(middle - half, share), 0.0), min(max(middle + half, share), 1.0)
