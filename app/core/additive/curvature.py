"""The loss's Hessian in θ, by class and in blocks: the columns' own effects jointly, and each
further effect alone. It preconditions the solver, and says how much of each shape the rows fix.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from app.core.additive.bases import Effect, SideBasis
from app.core.arrays import Floats, Ints
from app.core.solvers.newton import cholesky

_NEGLIGIBLE = 1e-2
"""Rows with less than this share of the mean curvature are left out of the joint block."""
_ROUNDING = 1e-6
"""Of the joint block, which is summed in single precision."""
_CHUNK_ROWS = 2_048


class Curvature(NamedTuple):
    shapes: Ints | slice
    values: Floats
    """(outputs, shapes, shapes), or (outputs, shapes) for a diagonal."""

    def times(self, theta: Floats, ridge: Floats) -> Floats:
        own = theta[:, self.shapes]
        loss = (
            self.values * own if self.values.ndim == 2 else (self.values @ own[..., None])[..., 0]
        )
        return np.asarray(loss + ridge[self.shapes] * own)

    def inverse(self, ridge: Floats) -> "Inverse":
        own = ridge[self.shapes]
        if self.values.ndim == 2:
            return Inverse(self.shapes, (self.values + own) ** -0.5)
        factors = (cholesky(values + np.diag(own), _ROUNDING) for values in self.values)
        return Inverse(self.shapes, np.array([lapack.dtrtri(factor)[0] for factor in factors]))


class Inverse(NamedTuple):
    """Of a penalised block, as roots R with R·Rᵀ the inverse."""

    shapes: Ints | slice
    roots: Floats

    def times(self, values: Floats) -> Floats:
        if self.roots.ndim == 2:
            return np.asarray(values * self.roots**2)
        return np.asarray(self.roots @ (values[:, None] @ self.roots).swapaxes(1, 2))[..., 0]

    def diagonal(self) -> Floats:
        squares: Floats = np.square(self.roots)
        return squares if squares.ndim == 2 else squares.sum(axis=2)


def joint_block(effects: Sequence[Effect], cells: Sequence[Ints], curvatures: Floats) -> Floats:
    """Of the intercept and these effects. `curvatures` is each row's w·p·(1 - p) by output."""
    bases = [np.ascontiguousarray(effect.basis, np.float32) for effect in effects]
    size = 1 + sum(basis.shape[1] for basis in bases)
    result = np.zeros((len(curvatures), size, size))
    floors = _NEGLIGIBLE * curvatures.mean(axis=1)
    for start in range(0, curvatures.shape[1], _CHUNK_ROWS):
        rows = slice(start, start + _CHUNK_ROWS)
        own = curvatures[:, rows]
        parts = (basis.take(codes[rows], axis=0) for basis, codes in zip(bases, cells, strict=True))
        design = np.hstack([np.ones((own.shape[1], 1), np.float32), *parts])
        for total, weights, floor in zip(result, own, floors, strict=True):
            kept = np.flatnonzero(weights > floor)
            scaled = design.take(kept, axis=0)
            scaled *= np.sqrt(weights[kept], dtype=np.float32)[:, None]
            total[:] += np.dot(scaled.T, scaled)
    return result


def own_block(effect: Effect, by_cell: Floats) -> Floats:
    """`by_cell` is (outputs, cells): the rows' summed curvature."""
    if sparse.issparse(effect.basis):
        return np.asarray(by_cell @ effect.basis)
    used = by_cell.any(axis=0)
    scaled = (effect.basis[used] * np.sqrt(by_cell[:, used, None])).astype(np.float32)
    return np.array([np.dot(own.T, own) for own in scaled], float)


def explained_by_sides(effect: Effect, by_cell: Floats, sides: Sequence[SideBasis]) -> Floats:
    """The part of a pair's block that its columns' own effects could stand in for. Where the two
    move together, that is most of it."""
    first, second = (side.shapes[:, :_SIDE_SHAPES] for side in sides)
    alone = np.hstack(
        [
            np.ones((len(effect.basis), 1)),
            first.repeat(len(second), 0),
            np.tile(second, (len(first), 1)),
        ]
    )
    weighted = alone.T * by_cell[:, None]
    shared = weighted @ effect.basis
    solved = np.linalg.solve(weighted @ alone + np.eye(alone.shape[1]), shared)
    return np.asarray(shared.swapaxes(1, 2) @ solved)


_SIDE_SHAPES = 10
"""Of each side, in `explained_by_sides`; finer ones are too small to matter there."""
