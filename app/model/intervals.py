"""95% intervals for predicted probabilities, from the interval of each class's log-odds."""

import numpy as np

from app.core.arrays import Floats
from app.core.blocks import Columns
from app.core.loss import sigmoid, softmax
from app.errors import BadInputError
from app.model.fitted import Model

_CHUNK_CELLS = 1 << 20


def probability_intervals(model: Model, columns: Columns) -> Floats:
    """(low or high, classes, rows)"""
    margin = model.margin
    if margin is None:
        detail = (
            "`intervals` needs a model with standard errors and at most 1,000 coefficients. Train "
            "it again with `regularization` 0 or a `formula`, and without `multiclass` ovr."
        )
        raise BadInputError("no_intervals", detail, [(["intervals"], "The model has none.")])
    flat, parts = margin.reshape(-1, margin.shape[2]), []
    for chunk in columns.chunks(_CHUNK_CELLS // (len(flat) * (1 + model.layout.entries)) + 1):
        design = model.terms.encode(chunk)
        moves = design.times(flat).reshape(*margin.shape[:2], -1)
        log_odds, reach = _against_the_rest(design.times(model.coefficients), moves)
        parts.append(sigmoid(np.array([log_odds - reach, log_odds + reach])))
    return np.concatenate(parts, axis=2)


@np.errstate(over="ignore")
def _against_the_rest(scores: Floats, moves: Floats) -> tuple[Floats, Floats]:
    """Each class's log-odds, and how far its interval reaches. `moves` is (root, output, row)."""
    if len(scores) == 1:
        return np.vstack([-scores, scores]), np.linalg.norm(moves, axis=0)
    log_odds, reach = np.empty((2, *scores.shape))
    for own in range(len(scores)):
        others = np.delete(scores, own, axis=0)
        log_odds[own] = scores[own] - np.logaddexp.reduce(others, axis=0)
        rest = (np.delete(moves, own, axis=1) * softmax(others)).sum(axis=1)
        reach[own] = np.linalg.norm(moves[:, own] - rest, axis=0)
    return log_odds, reach
