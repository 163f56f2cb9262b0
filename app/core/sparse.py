"""Pieces whose rows differ in their number of entries, as texts do in their number of words."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from app.core.arrays import Floats, Ints, Mask, ones
from app.core.pieces import Coded, Piece

_GATHERED_CELLS = 1 << 18
"""Coefficients that are looked up at once; more would leave the cache."""


@dataclass(slots=True)
class Sparse(Piece):
    """Compressed rows."""

    starts: Ints
    """Where each row's entries start, and where the last row's end."""
    columns: Ints
    width: int
    values: Floats | None = None
    """Where they are not all 1."""
    in_fit: bool = False
    """A fit multiplies by SciPy, which is faster, and which a serving worker does not load."""
    _kept: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, matrix: Any) -> Self:
        """From a SciPy array of compressed rows."""
        return cls(matrix.indptr, matrix.indices, matrix.shape[1], matrix.data, in_fit=True)

    @classmethod
    def of_coded(cls, piece: Coded) -> Self:
        """For a fit, which multiplies by it two or three times as fast as by the codes."""
        rows, entries = piece.codes.shape
        starts = np.arange(rows + 1, dtype=np.int32) * entries
        values = None if piece.values is None else piece.values.ravel()
        return cls(starts, piece.codes.ravel(), piece.width, values, in_fit=True)

    @property
    def rows(self) -> int:
        return len(self.starts) - 1

    def row_of_entries(self) -> Ints:
        return np.arange(self.rows).repeat(np.diff(self.starts))

    def matrix(self, dtype: Any = np.float64) -> Any:
        from scipy import sparse  # noqa: PLC0415 - only training gets here

        values = ones(len(self.columns), dtype) if self.values is None else self.values
        parts = values.astype(dtype, copy=False), self.columns, self.starts
        return sparse.csr_array(parts, shape=(self.rows, self.width))

    def take(self, rows: slice | Ints) -> "Sparse":
        firsts = self.starts[:-1][rows]
        sizes = self.starts[1:][rows] - firsts
        starts = starts_of(sizes)
        entries: slice | Ints
        if isinstance(rows, slice) and rows.step is None and len(firsts):
            entries = slice(firsts[0], firsts[0] + starts[-1])
        else:
            entries = (firsts - starts[:-1]).repeat(sizes) + np.arange(starts[-1])
        values = None if self.values is None else self.values[entries]
        return Sparse(starts, self.columns[entries], self.width, values, self.in_fit)

    def select(self, columns: Mask) -> "Sparse":
        return Sparse.of(self.matrix()[:, columns])

    def squared(self) -> "Sparse":
        return self if self.values is None else replace(self, values=np.square(self.values))

    @classmethod
    def stack(cls, pieces: Sequence[Self]) -> Self:
        from scipy import sparse  # noqa: PLC0415 - only training gets here

        return cls.of(sparse.vstack([piece.matrix() for piece in pieces], format="csr"))

    def by_term(self, coefficients: Floats, outputs: Ints, starts: Ints) -> Floats:
        rows = self.row_of_entries()
        cells = rows * len(starts) + starts.searchsorted(self.columns, "right") - 1
        effects = coefficients[outputs[rows], self.columns]
        if self.values is not None:
            effects *= self.values
        return np.bincount(cells, effects, self.rows * len(starts)).reshape(-1, len(starts))

    def times(self, coefficients: Floats) -> Floats:
        if self.in_fit:
            products: Floats = (self._both_ways(coefficients.dtype)[0] @ coefficients.T).T
            return products
        sums = np.zeros((len(coefficients), self.rows))
        filled = (self.starts[:-1] < self.starts[1:]).nonzero()[0]
        columns, firsts = self.columns.astype(np.intp), self.starts[filled]
        step = _GATHERED_CELLS // (len(columns) + 1) + 1
        for first in range(0, len(sums), step):
            effects = coefficients[first : first + step].take(columns, axis=1)
            if self.values is not None:
                effects *= self.values
            sums[first : first + step, filled] = np.add.reduceat(effects, firsts, axis=1)
        return sums

    def transposed_times(self, values: Floats) -> Floats:
        sums: Floats = (self._both_ways(values.dtype)[1] @ values.T).T
        return sums

    def _both_ways(self, dtype: Any) -> Any:
        """The matrix and its transpose, which on a small table cost more to make than to use."""
        if dtype not in self._kept:
            self._kept[dtype] = (matrix := self.matrix(dtype)), matrix.T
        return self._kept[dtype]

    def __reduce__(self) -> Any:
        return Sparse, (self.starts, self.columns, self.width, self.values, self.in_fit)


@dataclass(slots=True)
class Bags(Piece):
    """One term, as the product diag(scales) · tokens · parts · diag(factors).

    A text is a bag of tokens, and a token stands for some columns: a word for itself and for its
    pieces. Kept as a product, a word's pieces are stored and summed once, however often it occurs.
    """

    tokens: Sparse
    """(rows, distinct tokens): 1 where the row has the token."""
    parts: Sparse
    """(distinct tokens, columns)"""
    scales: Floats
    width: int
    factors: Floats | None = None
    """A fit's own multiple of each column. Kept apart, they let all splits share `parts`."""

    @classmethod
    def of(cls, tokens: Sparse, parts: Sparse, factors: Floats | None = None) -> Self:
        """Every row gets the length 1, were its tokens to share no column."""
        squares = ones(parts.width) if factors is None else np.square(factors)
        sizes = tokens.times(parts.squared().times(squares[None]))[0]
        return cls(
            tokens, parts, 1 / np.sqrt(np.where(sizes > 0, sizes, 1.0)), parts.width, factors
        )

    def weighted(self, factors: Floats) -> "Bags":
        """For a fit, with each column times its factor and the rows scaled anew."""
        return Bags.of(replace(self.tokens, in_fit=True), replace(self.parts, in_fit=True), factors)

    def matrix(self) -> Any:
        parts = self.parts.matrix() if self.factors is None else self.parts.matrix() * self.factors
        return ((self.tokens.matrix() * self.scales[:, None]) @ parts).tocsr()

    def take(self, rows: slice | Ints) -> "Bags":
        tokens, parts = self.tokens.take(rows), self.parts
        if len(tokens.columns) < parts.rows:  # most tokens are gone, and need no summing
            used, columns = np.unique(tokens.columns, return_inverse=True)
            tokens = replace(tokens, columns=columns.astype(np.int32), width=len(used))
            parts = parts.take(used)
        return Bags(tokens, parts, self.scales[rows], self.width, self.factors)

    def select(self, columns: Mask) -> "Bags":
        parts = self.parts.select(columns)
        factors = None if self.factors is None else self.factors[columns]
        return Bags(self.tokens, parts, self.scales, parts.width, factors)

    def squared(self) -> "Bags":
        """Short of the true squares where a row's tokens share a column. No optimum rests on it."""
        factors = None if self.factors is None else np.square(self.factors)
        return Bags(self.tokens, self.parts.squared(), np.square(self.scales), self.width, factors)

    @classmethod
    def stack(cls, pieces: Sequence[Self]) -> Self:
        from scipy import sparse  # noqa: PLC0415 - only training gets here

        tokens = sparse.block_diag([piece.tokens.matrix() for piece in pieces], format="csr")
        parts = Sparse.stack([piece.parts for piece in pieces])
        scales = np.concatenate([piece.scales for piece in pieces])
        return cls(Sparse.of(tokens), parts, scales, parts.width, pieces[0].factors)

    def by_term(self, coefficients: Floats, outputs: Ints, starts: Ints) -> Floats:
        by_token = self.parts.times(self._factored(coefficients))
        return self.tokens.by_term(by_token, outputs, starts) * self.scales[:, None]

    def times(self, coefficients: Floats) -> Floats:
        scores = self.tokens.times(self.parts.times(self._factored(coefficients)))
        scores *= self.scales.astype(scores.dtype, copy=False)
        return scores

    def transposed_times(self, values: Floats) -> Floats:
        scaled = np.multiply(values, self.scales.astype(values.dtype, copy=False), order="F")
        return self._factored(self.parts.transposed_times(self.tokens.transposed_times(scaled)))

    def _factored(self, values: Floats) -> Floats:
        if self.factors is None:
            return values
        factors = self.factors.astype(values.dtype, copy=False)
        scaled: Floats = np.multiply(values, factors, order="F")
        return scaled


def starts_of(sizes: Ints | Sequence[int]) -> Ints:
    """Where runs of these sizes start, and where the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.int32)
    np.cumsum(sizes, out=starts[1:])
    return starts
