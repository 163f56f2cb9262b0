"""A piece is some neighbouring columns of the design, stored in the way that suits them.

With n rows, m columns and k outputs, a fit needs three operations of a piece X:

    times              coefficients (k, m) -> coefficients @ X.T, (k, n)
    transposed_times   values (k, n)       -> values @ X, (k, m)
    cross              piece Y, weights    -> X.T @ diag(weights) @ Y

The other methods only cut, join or read the values. Scoring needs no SciPy.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product as all_pairs
from typing import Any, Self

import numpy as np

from app.core.arrays import Floats, Ints, Mask, ones, product

_SUBNORMAL_ROOT = 1e-12
"""Squares of smaller single-precision numbers soon become subnormal, which is slow."""


class Piece(ABC):
    __slots__ = ()

    width: int

    @abstractmethod
    def matrix(self) -> Any:
        """As a NumPy or SciPy array that shares the values."""

    @abstractmethod
    def take(self, rows: slice | Ints) -> Self: ...

    @abstractmethod
    def select(self, columns: Mask) -> Self: ...

    @abstractmethod
    def squared(self) -> Self: ...

    @classmethod
    @abstractmethod
    def stack(cls, pieces: Sequence[Self]) -> Self:
        """The rows of all, one below the other."""

    @abstractmethod
    def by_term(self, coefficients: Floats, outputs: Ints, starts: Ints) -> Floats:
        """(n, terms): each row's score for its own output, split at the terms' first columns."""

    def times(self, coefficients: Floats) -> Floats:
        return np.ascontiguousarray((self.matrix() @ coefficients.T).T)

    def transposed_times(self, values: Floats) -> Floats:
        sums: Floats = (self.matrix().T @ values.T).T
        return sums

    def cross(self, other: "Piece", weights: Floats) -> Floats:
        products = self.matrix().T @ (other.matrix() * weights[:, None])
        return np.asarray(products if isinstance(products, np.ndarray) else products.toarray())


@dataclass(slots=True)
class Dense(Piece):
    values: Floats
    width: int

    @classmethod
    def of(cls, values: Floats) -> Self:
        return cls(values, values.shape[1])

    def matrix(self) -> Floats:
        return self.values

    def take(self, rows: slice | Ints) -> "Dense":
        return Dense(self.values[rows], self.width)

    def select(self, columns: Mask) -> "Dense":
        return Dense.of(self.values[:, columns])

    def squared(self) -> "Dense":
        return Dense(np.square(self.values), self.width)

    @classmethod
    def stack(cls, pieces: Sequence[Self]) -> Self:
        return cls.of(np.concatenate([piece.values for piece in pieces]))

    def by_term(self, coefficients: Floats, outputs: Ints, starts: Ints) -> Floats:
        own = coefficients if len(coefficients) == 1 else coefficients[outputs]
        return _sum_from(self.values * own, starts)

    def times(self, coefficients: Floats) -> Floats:
        return product(coefficients, self.values.T)

    def transposed_times(self, values: Floats) -> Floats:
        return product(values, self.values)

    def cross(self, other: Piece, weights: Floats) -> Floats:
        if other is not self:
            return other.transposed_times((self.values * weights[:, None]).T)
        roots = np.sqrt(weights).astype(self.values.dtype)
        if roots.dtype == np.float32:
            roots[roots < _SUBNORMAL_ROOT] = 0.0
        scaled = self.values * roots[:, None]
        products: Floats = np.dot(scaled.T, scaled)  # half the work, as both sides are one array
        return products


@dataclass(slots=True)
class Coded(Piece):
    """Every row has the same few entries, such as a 1 for its level of each category."""

    codes: Ints
    """(n, entries): the column of each entry. Each entry belongs to one term in all rows."""
    width: int
    values: Floats | None = None
    """(n, entries), where they are not all 1."""

    def matrix(self) -> Any:
        return self._compressed("csr_array", (len(self.codes), self.width))

    def take(self, rows: slice | Ints) -> "Coded":
        values = None if self.values is None else self.values[rows]
        return Coded(self.codes[rows], self.width, values)

    def select(self, columns: Mask) -> "Coded":
        """An entry of a column that is left out becomes a 0 in a neighbour that is kept."""
        renumbered = np.maximum(np.cumsum(columns, dtype=np.int32) - 1, 0)
        kept = columns.take(self.codes) * (1.0 if self.values is None else self.values)
        return Coded(renumbered.take(self.codes), int(np.count_nonzero(columns)), kept)

    def squared(self) -> "Coded":
        return self if self.values is None else Coded(self.codes, self.width, self.values**2)

    @classmethod
    def stack(cls, pieces: Sequence[Self]) -> Self:
        values = [piece.values for piece in pieces if piece.values is not None]
        codes = np.concatenate([piece.codes for piece in pieces])
        return cls(codes, pieces[0].width, np.concatenate(values) if values else None)

    def by_term(self, coefficients: Floats, outputs: Ints, starts: Ints) -> Floats:
        effects = coefficients[outputs[:, None], self.codes]
        if self.values is not None:
            effects *= self.values
        first_row = self.codes[:1].ravel()
        order = first_row.argsort()
        return _sum_from(effects.take(order, axis=1), first_row[order].searchsorted(starts))

    def times(self, coefficients: Floats) -> Floats:
        effects, entries = coefficients.take(self.codes, axis=1), self.codes.shape[1]
        if self.values is not None:
            return np.asarray(np.vecdot(effects, self.values))
        sums: Floats = np.dot(effects.reshape(-1, entries), ones(entries))
        return sums.reshape(len(coefficients), -1)

    def transposed_times(self, values: Floats) -> Floats:
        sums: Floats = (self._compressed("csc_array", (self.width, len(self.codes))) @ values.T).T
        return sums

    def cross(self, other: Piece, weights: Floats) -> Floats:
        """With another of its kind, a table of summed weights for every two entries."""
        if not isinstance(other, Coded) or not len(weights):
            return Piece.cross(self, other, weights)
        products = np.zeros((self.width, other.width))
        left = self._entries()
        right = left if other is self else other._entries()
        for (a, (rows, own, scale)), (b, (columns, codes, factor)) in all_pairs(
            enumerate(left), enumerate(right)
        ):
            if other is self and a > b:
                continue
            both = weights if scale is None else weights * scale
            both = both if factor is None else both * factor
            cells = products[rows, columns]
            if other is self and a == b:
                np.einsum("ii->i", cells)[:] += np.bincount(own, both, len(cells)) / 2
            else:
                table = np.bincount(own * cells.shape[1] + codes, both, cells.size)
                cells += table.reshape(cells.shape)
        return products + products.T if other is self else products

    def _entries(self) -> list[tuple[slice, Ints, Floats | None]]:
        """For each entry: the columns that it reaches, its codes among those, and its values."""
        codes = self.codes.T.astype(np.intp, order="C")
        lows, highs = codes.min(axis=1), codes.max(axis=1)
        codes -= lows[:, None]
        return [
            (slice(low, high + 1), codes[j], None if self.values is None else self.values[:, j])
            for j, (low, high) in enumerate(zip(lows.tolist(), highs.tolist(), strict=True))
        ]

    def _compressed(self, form: str, shape: tuple[int, int]) -> Any:
        """The codes, row by row, already are the indices of a compressed sparse matrix."""
        from scipy import sparse  # noqa: PLC0415 - only training gets here

        rows, entries = self.codes.shape
        starts = np.arange(rows + 1, dtype=self.codes.dtype) * entries
        values = ones(self.codes.size) if self.values is None else self.values.ravel()
        return getattr(sparse, form)((values, self.codes.ravel(), starts), shape=shape)


def _sum_from(values: Floats, starts: Ints) -> Floats:
    """Sums of the columns from each start to the next."""
    if len(starts) == values.shape[1]:
        return values
    return np.add.reduceat(values, starts, axis=1)
