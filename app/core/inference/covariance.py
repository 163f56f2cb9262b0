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
from app.core.keys import mixed
from app.core.loss import cross_entropy
from app.core.pieces import Coded, Dense
from app.core.problem import Problem
from app.core.scaling import Scaling
from app.core.solvers.hessian import hessian
from app.core.solvers.minimise import Watch, minimise
from app.core.solvers.newton import QuasiNewton
from app.errors import BadInputError

FEWEST_FOR_SANDWICH = 50
"""With fewer groups the sandwich is too small, and the jackknife takes its place."""
_REFIT_TOLERANCE = 1e-4
"""In standard errors, which is far finer than the jackknife's own noise."""
_WHOLLY = 1 - 1e-3
"""The share of the information along some direction from which a group is its only source."""
_MOST_SEARCHED = 500
"""Coefficients up to which such directions are looked for; it takes their cube for each group."""
_CHUNK_CELLS = 1 << 20


class Covariance(NamedTuple):
    root: Floats
    freedom: float = math.inf
    """The degrees of freedom of Student's t."""


def robust(problem: Problem, theta: Floats, root: Floats, counts: bool, watch: Watch) -> Covariance:
    """By group where the rows carry one. With `counts`, a weight is that many separate rows."""
    by_groups, by_strata = map(any, zip(*problem.source.each(_carries), strict=True))
    few_rows = problem.scaling.rows < FEWEST_FOR_SANDWICH and not (
        counts and problem.mean_weight > 1
    )
    if not by_groups and (by_strata or few_rows):
        problem, by_groups = replace(problem, source=problem.source.map(_rows_as_groups)), True
    keys = reduce(np.union1d, problem.source.each(_distinct_groups)) if by_groups else None
    if keys is not None and len(keys) < FEWEST_FOR_SANDWICH and not by_strata:
        return Covariance(_jackknife(problem, theta, root, keys, watch), len(keys) - 1)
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

    def sums_of_groups(block: Block) -> tuple[Ints, Ints | int, Floats]:
        groups, layers = block.rows.groups, block.rows.layers
        assert groups is not None
        own, first, units = np.unique(groups, return_index=True, return_inverse=True)
        sums = _scores(scaling, theta, block, units, len(own)) @ flat.T
        return own, 0 if layers is None else layers[first], sums

    if keys is None:
        freedom = (problem.weight if counts else scaling.rows) - 1
        meat = problem.source.sum(meat_of_rows) * (1 + 1 / freedom)
    else:
        totals, strata = np.zeros((len(keys), len(root))), np.zeros(len(keys), np.uint64)
        for own, layers, sums in problem.source.each(sums_of_groups):
            totals[places := keys.searchsorted(own)] += sums
            strata[places] = layers
        meat, freedom = _within_strata(totals, strata)
    values, vectors = np.linalg.eigh(meat)
    turned = (vectors * np.sqrt(values.clip(0))).T @ flat
    return Covariance(turned.reshape(root.shape), freedom)


def _within_strata(totals: Floats, strata: Ints) -> tuple[Floats, int]:
    """The spread of the groups' totals about their strata's means, and its degrees of freedom."""
    _, own, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    if lonely := int(np.count_nonzero(sizes == 1)):
        detail = (
            f"Of the strata, {lonely:,} had only one group or row, which shows no spread. "
            "Merge each such stratum with a similar one."
        )
        raise BadInputError("too_few_groups", detail, [(["strata"], "Too few groups.")])
    members = Coded(own.astype(np.int32)[:, None], len(sizes))
    totals -= members.cross(Dense.of(totals), 1 / sizes[own])[own]
    return (totals.T * (sizes / (sizes - 1))[own]) @ totals, len(totals) - len(sizes)


def _carries(block: Block) -> tuple[bool, bool]:
    return block.rows.groups is not None, block.rows.layers is not None


def _distinct_groups(block: Block) -> Ints:
    assert block.rows.groups is not None
    return np.unique(block.rows.groups)


def _rows_as_groups(block: Block) -> Block:
    return block.carrying(
        groups=mixed(np.full(block.size, block.seed, np.uint64))
        + np.arange(block.size, dtype=np.uint64)
    )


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

    moves, lonely = [], [root[:0]]
    for key in keys:
        moves.append((without(key) - theta) * math.sqrt(1 - 1 / len(keys)))
        if len(root) <= _MOST_SEARCHED:
            lonely.append(_known_only_from(key, problem, theta, root))
        watch(len(moves) / len(keys))
    return np.concatenate([np.array(moves), *lonely])


def _known_only_from(key: int, problem: Problem, theta: Floats, root: Floats) -> Floats:
    """The classical root along whatever no other group tells of, such as a level that only this
    group has. Leaving the group out moves nothing there, which would pass for certainty."""
    own = problem.source.map(lambda block: block.take(np.flatnonzero(block.rows.groups == key)))
    free = root[..., problem.scaling.free].reshape(len(root), -1)
    shares, directions = np.linalg.eigh(
        free @ hessian(replace(problem, source=own), theta).values @ free.T
    )
    return np.tensordot(directions[:, shares > _WHOLLY].T, root, 1)
