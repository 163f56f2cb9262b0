"""Which of a term's many coefficients are worth showing."""

import numpy as np

from app.core.arrays import Floats, Ints

SHOWN = 50
_FEWEST_OF_A_CLASS = 10


def strongest(coefficients: Floats, most: int = SHOWN) -> list[Ints]:
    """For each output, its strongest columns in order. Several outputs share `most` between them,
    and count by how far they are from the average class, which may be one that stays at 0."""
    coefficients, outputs = np.nan_to_num(coefficients), len(coefficients)
    means = coefficients.sum(axis=0) / (outputs + 1)
    each = max(most // outputs, min(most, _FEWEST_OF_A_CLASS))
    return [_top(np.abs(own - means), each) for own in coefficients]


def strongest_of_all(coefficients: Floats) -> Ints:
    """Those of every output together, in order."""
    chosen = np.unique(np.concatenate(strongest(coefficients)))
    return chosen[_top(np.abs(coefficients[:, chosen]).max(axis=0), len(chosen))]


def _top(sizes: Floats, most: int) -> Ints:
    top = np.argpartition(-sizes, most)[:most] if len(sizes) > most else np.arange(len(sizes))
    return top[np.argsort(-sizes[top], kind="stable")]
