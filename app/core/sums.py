"""Sums down the design's columns. Only training needs them, and so SciPy."""

import numpy as np
from scipy import sparse

from app.core.blocks import Floats, Ints, ones, product


def column_sums(values: Floats, numbers: Floats, codes: Ints, width: int) -> Floats:
    """values @ design"""
    sums = level_sums(values, codes, width) if len(codes) else np.empty((len(values), width))
    sums[:, : numbers.shape[1]] = product(values, numbers)
    sums[:, -1] = values.sum(axis=1)
    return sums


def level_sums(values: Floats, codes: Ints, width: int) -> Floats:
    """For each row of `values`, its sum within every code."""
    count, rows = codes.shape
    # The codes, row by row, already are the indices of a sparse matrix.
    starts = np.arange(rows + 1, dtype=codes.dtype) * count
    enough = ones(1 << codes.size.bit_length())[: codes.size]
    indicators = sparse.csc_array((enough, codes.T.ravel(), starts), shape=(width, rows))
    return np.ascontiguousarray((indicators @ values.T).T)
