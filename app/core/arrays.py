"""Names for the kinds of array, and two small helpers for products."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]
Ints = NDArray[Any]
Mask = NDArray[np.bool_]


def product(left: Floats, right: Floats) -> Floats:
    # `dot` lets other threads run, but copies a strided matrix; `matmul` does neither.
    result: Floats = np.dot(left, right) if right.flags.forc else left @ right
    return result


def ones(count: int, dtype: Any = np.float64) -> Floats:
    """A view of a shared array, which must not be written to."""
    return _ones(1 << count.bit_length(), dtype)[:count]


@lru_cache(maxsize=32)
def _ones(count: int, dtype: Any) -> Floats:
    return np.ones(count, dtype)
