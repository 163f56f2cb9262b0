"""The covariance of unpenalised estimates, for independent rows and for rows that belong together.

A covariance is kept as a root R of shape (r, outputs, width): it is Σ over r of R[r] ⊗ R[r].
"""

import math
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.blocks import Block
from app.core.loss import cross_entropy
from app.core.pieces import Coded
from app.core.problem import Problem
from app.core.scaling import Scaling
from app.core.solvers.minimise import Watch, minimise
from app.core.solvers.newton import QuasiNewton

FEWEST_FOR_SANDWICH = 50
"""With fewer groups the sandwich is too small, and the jackknife takes its place."""
_REFIT_TOLERANCE = 1e-4
"""In standard errors, which is far finer than the jackknife's own noise."""
_CHUNK_CELLS = 1 << 20


class Covariance(NamedTuple):
    root: Floats
    freedom: float = math.inf
    """The degrees of freedom of Student's t."""


def robust(problem: Problem, theta: Floats, root: Floats, counts: bool, watch: Watch) -> Covariance:
    """By group where the rows carry one. With `counts`, a weight is that many separate rows."""
    found = [keys for keys in problem.source.each(_distinct_groups) if keys is not None]
    keys = reduce(np.union1d, found) if found else None
    units = len(keys) if keys is not None else problem.weight if counts else problem.scaling.rows
    if units < FEWEST_FOR_SANDWICH and (keys is not None or units == problem.scaling.rows):
        if keys is None:
            problem = replace(problem, source=problem.source.map(_rows_as_groups))
            return robust(problem, theta, root, counts, watch)
        return Covariance(_jackknife(problem, theta, root, keys, watch), units - 1)
    scaling, flat = problem.scaling, root.reshape(len(root), -1)
    chunk_rows = _CHUNK_CELLS // theta.size + 1

    def meat_of_rows(block: Block) -> Floats:
        meat = np.zeros((len(root), len(root)))
        for chunk in block.chunks(chunk_rows):
            if counts:
                chunk = chunk.carrying(weights=np.sqrt(chunk.rows.weights))  # noqa: PLW2901
            whitened = _scores(scaling, theta, chunk, np.arange(chunk.size), chunk.size) @ flat.T
            meat += whitened.T @ whitened
        return meat

    def sums_of_groups(block: Block) -> tuple[Ints, Floats]:
        assert block.rows.groups is not None
        own, units = np.unique(block.rows.groups, return_inverse=True)
        return own, _scores(scaling, theta, block, units, len(own)) @ flat.T

    if keys is None:
        meat = problem.source.sum(meat_of_rows)
    else:
        totals = np.zeros((len(keys), len(root)))
        for own, sums in problem.source.each(sums_of_groups):
            totals[keys.searchsorted(own)] += sums
        meat = totals.T @ totals
    values, vectors = np.linalg.eigh(meat * units / (units - 1))
    turned = (vectors * np.sqrt(values.clip(0))).T @ flat
    return Covariance(turned.reshape(root.shape), units - 1)


def _distinct_groups(block: Block) -> Ints | None:
    return None if block.rows.groups is None else np.unique(block.rows.groups)


def _rows_as_groups(block: Block) -> Block:
    return block.carrying(groups=block.seed * FEWEST_FOR_SANDWICH + np.arange(block.size))


def _scores(scaling: Scaling, theta: Floats, block: Block, units: Ints, count: int) -> Floats:
    """(units, outputs × width): the gradient in θ of each unit's loss."""
    design = block.design
    slopes = cross_entropy(design.times(scaling.coefficients(theta)), block.rows.labels)[1]
    members = Coded(units.astype(np.int32)[:, None], count)
    outputs = []
    for weights in slopes * block.rows.weights:
        sums = [members.cross(piece, weights) for _, piece in design.spans()]
        outputs.append(scaling.gradient(np.column_stack([*sums, np.bincount(units, weights)])))
    return np.hstack(outputs)


def _jackknife(problem: Problem, theta: Floats, root: Floats, keys: Ints, watch: Watch) -> Floats:
    """From how far the estimates move when each group in turn is left out."""
    flat = root.reshape(len(root), -1)
    tolerance = _REFIT_TOLERANCE * math.sqrt(problem.mean_weight)

    def by_covariance(gradient: Floats) -> Floats:
        return np.reshape(flat.T @ (flat @ gradient.ravel()), theta.shape)

    def without(key: int) -> Floats:
        others = problem.source.map(
            lambda block: block.carrying(weights=block.rows.weights * (block.rows.groups != key))
        )
        at = replace(problem, source=others).at
        return minimise(at, QuasiNewton(by_covariance), at(theta), tolerance).theta

    moves = []
    for key in keys:
        moves.append(without(key) - theta)
        watch(len(moves) / len(keys))
    return np.multiply(moves, math.sqrt(1 - 1 / len(keys)))
