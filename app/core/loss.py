"""From scores to probabilities, decisions and cross-entropy, safely for scores of any size."""

import math

import numpy as np

from app.core.arrays import Floats, Ints

_CLASS_SIGNS = np.array([[-1.0], [1.0]])
_ERROR_SIGNS = np.array([1.0, -1.0])  # by label: the way that a score goes wrong
_LINEAR_FROM = 36.0  # beyond this, log(1 + eᵗ) is t to the last bit


@np.errstate(over="ignore")
def sigmoid(scores: Floats) -> Floats:
    result: Floats = 1.0 / (1.0 + np.exp(-scores))
    return result


def softplus(scores: Floats) -> Floats:
    result: Floats = np.maximum(scores, 0.0) + np.log1p(np.exp(-np.abs(scores)))
    return result


def softmax(scores: Floats) -> Floats:
    powers: Floats = np.exp(scores - scores.max(axis=0))
    powers /= powers.sum(axis=0)
    return powers


def class_probabilities(scores: Floats, one_vs_rest: bool = False) -> Floats:
    """One row per class, also for the single score of two classes."""
    if len(scores) == 1:
        return sigmoid(scores * _CLASS_SIGNS)
    return softmax(class_logits(scores, one_vs_rest))


def class_logits(scores: Floats, one_vs_rest: bool) -> Floats:
    """Scores that `cross_entropy` can judge. One-vs-rest is a softmax of log-sigmoids."""
    return -softplus(-scores) if one_vs_rest and len(scores) > 1 else scores


def decide(scores: Floats, threshold: float | None) -> Ints:
    """Each row's class. Scores are compared, since a probability can round to the threshold."""
    if threshold is None:
        best: Ints = scores.argmax(axis=0)
        return best
    positive: Ints = (scores[0] >= logit(threshold)).astype(np.intp)
    return positive


def logit(probability: float) -> float:
    if 0 < probability < 1:
        return math.log(probability / (1 - probability))
    return math.inf if probability else -math.inf


def cross_entropy(scores: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """Each row's loss, and its slope in the scores: probability less label. Overwrites `scores`."""
    if len(scores) == 1:
        signs = _ERROR_SIGNS.take(labels)
        scores *= signs
        odds = np.exp(np.minimum(scores, _LINEAR_FROM))
        losses = np.maximum(np.log1p(odds), scores)[0]
        odds /= odds + 1.0
        odds *= signs
        return losses, odds
    own = labels * len(labels) + np.arange(len(labels))
    scores -= scores.max(axis=0)
    margins = scores.take(own)
    powers = np.exp(scores, out=scores)
    totals = powers.sum(axis=0)
    powers *= 1.0 / totals
    powers.put(own, powers.take(own) - 1.0)
    return np.log(totals) - margins, powers


def entropy(by_class: Floats) -> float:
    """The summed cross-entropy of predicting the class shares."""
    present = by_class[by_class > 0]
    return abs(float(present @ np.log(present / present.sum())))
