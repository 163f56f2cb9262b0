"""The loss's Hessian in θ, by class and in blocks: the columns' own effects jointly, and each
further effect alone. It preconditions the solver, and says how much of each shape the rows fix.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from app.core.additive.bases import SideBasis
from app.core.arrays import Floats, Ints
from app.core.solvers.newton import cholesky
from app.core.sources import InMemory

_NEGLIGIBLE = 1e-2
"""Rows with less than this share of the mean curvature are left out of the joint block."""
_ROUNDING = 1e-6
"""Of the joint block, which is summed in single precision."""
_SIDE_SHAPES = 10
"""Of each side, when a pair is set against them; finer ones are too small to matter."""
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
        roots = self.values + np.diag(own)
        for root in roots:
            root[:] = lapack.dtrtri(cholesky(root, _ROUNDING), overwrite_c=True)[0]
        return Inverse(self.shapes, roots)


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


def joint_block(effects: Sequence[tuple[Floats, Ints]], curvatures: Floats) -> Floats:
    """Of the intercept and some effects, each a basis and every row's cell in it. `curvatures` is
    each row's w·p·(1 - p), by output."""
    bases = [np.ascontiguousarray(basis, np.float32) for basis, _ in effects]
    floors = _NEGLIGIBLE * curvatures.mean(axis=1)

    def of_chunk(rows: slice) -> Floats:
        own = curvatures[:, rows]
        parts = (b.take(cells[rows], axis=0) for b, (_, cells) in zip(bases, effects, strict=True))
        design = np.hstack([np.ones((own.shape[1], 1), np.float32), *parts])
        products = np.empty((len(own), design.shape[1], design.shape[1]))
        for output, (weights, floor) in enumerate(zip(own, floors, strict=True)):
            kept = np.flatnonzero(weights > floor)
            scaled = design.take(kept, axis=0)
            scaled *= np.sqrt(weights[kept], dtype=np.float32)[:, None]
            products[output] = np.dot(scaled.T, scaled)
        return products

    chunks = [slice(at, at + _CHUNK_ROWS) for at in range(0, curvatures.shape[1], _CHUNK_ROWS)]
    return InMemory(chunks).sum(of_chunk)


def own_block(basis: Any, by_cell: Floats) -> Floats:
    """`by_cell` is (outputs, cells): the rows' summed curvature."""
    if sparse.issparse(basis):
        return np.asarray(by_cell @ basis)
    used = by_cell.any(axis=0)
    scaled = basis[used].astype(np.float32) * np.sqrt(by_cell[:, used, None], dtype=np.float32)
    return np.array([np.dot(own.T, own) for own in scaled], float)


def explained_by_sides(basis: Floats, by_cell: Floats, sides: Sequence[SideBasis]) -> Floats:
    """The part of a pair's block that its columns' own effects could stand in for. Where the two
    move together, that is most of it."""
    used = np.flatnonzero(by_cell.any(axis=0))
    first, second = (side.shapes[:, :_SIDE_SHAPES] for side in sides)
    alone = np.column_stack(
        [np.ones(len(used)), first[used // len(second)], second[used % len(second)]]
    )
    weighted = alone.T * by_cell[:, None, used]
    shared = weighted @ basis[used]
    solved = np.linalg.solve(weighted @ alone + np.eye(alone.shape[1]), shared)
    return np.asarray(shared.swapaxes(1, 2) @ solved)
