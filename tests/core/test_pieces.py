"""Each kind of piece, and the solver on all of them, against dense arithmetic."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import optimize, sparse, special

from app.core.blocks import Block, Rows
from app.core.design import Design, Layout
from app.core.pieces import Coded, Dense
from app.core.problem import Problem
from app.core.scaling import learn_scaling
from app.core.solvers.solver import solve
from app.core.sources import InMemory
from app.core.sparse import Bags, Sparse

ROWS = 150


def pieces(seed):
    """Each with the matrix that it stands for. All have terms that start at columns 0 and 3."""
    random = np.random.default_rng(seed)
    numbers = random.normal(size=(ROWS, 7))
    words = numbers * (random.random((ROWS, 7)) < 0.3)
    codes = random.integers([0, 0, 3], [3, 3, 7], (ROWS, 3), np.int32)
    values = random.normal(size=(ROWS, 3))
    return [
        (Dense.of(numbers), numbers),
        (Coded(codes[:, 1:], 7), np.eye(7)[codes[:, 1:]].sum(axis=1)),
        (Coded(codes, 7, values), (np.eye(7)[codes] * values[:, :, None]).sum(axis=1)),
        (Sparse.of(sparse.csr_array(words)), words),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_the_three_operations(seed):
    random = np.random.default_rng(seed)
    coefficients, values = random.normal(size=(3, 7)), random.normal(size=(3, ROWS))
    weights, own = random.random(ROWS), pieces(seed)
    for piece, matrix in own:
        np.testing.assert_allclose(piece.times(coefficients), coefficients @ matrix.T)
        np.testing.assert_allclose(piece.transposed_times(values), values @ matrix)
    for (left, a), (right, b) in product(own, own + pieces(seed + 1)):
        np.testing.assert_allclose(left.cross(right, weights), a.T * weights @ b, atol=1e-12)


@pytest.mark.parametrize("in_fit", [False, True])
def test_bags_are_the_product_of_their_factors(in_fit):
    random = np.random.default_rng(0)
    has = (random.random((ROWS, 40)) < 0.04) * 1.0
    stands_for = random.random((40, 7)) * (random.random((40, 7)) < 0.2)
    tokens, parts = (
        replace(Sparse.of(sparse.csr_array(m)), in_fit=in_fit) for m in (has, stands_for)
    )
    bags, sizes = Bags.of(tokens, parts), has @ (stands_for**2).sum(axis=1)
    matrix = has @ stands_for / np.sqrt(sizes + (sizes == 0))[:, None]
    if in_fit:
        factors = random.random(7)
        bags, sizes = bags.weighted(factors), has @ stands_for**2 @ factors**2
        matrix = has @ stands_for * factors / np.sqrt(sizes + (sizes == 0))[:, None]
    assert (sizes == 0).any()
    coefficients, values = random.normal(size=(3, 7)), random.normal(size=(3, ROWS))
    np.testing.assert_allclose(bags.times(coefficients), coefficients @ matrix.T)
    np.testing.assert_allclose(bags.transposed_times(values), values @ matrix)
    np.testing.assert_allclose(bags.cross(bags, values[0]), matrix.T * values[0] @ matrix)
    joined = Bags.stack([bags.take(np.array([9, 2, 4])), bags.take(slice(50, 140))])
    np.testing.assert_allclose(joined.times(np.eye(7)).T, matrix[[9, 2, 4, *range(50, 140)]])
    outputs = random.integers(3, size=ROWS)
    np.testing.assert_allclose(
        bags.by_term(coefficients, outputs, np.array([0]))[:, 0],
        (matrix * coefficients[outputs]).sum(axis=1),
    )


def test_cutting_joining_and_splitting_a_score():
    random = np.random.default_rng(0)
    rows, columns = random.permutation(ROWS)[:40], np.array([0, 1, 1, 0, 1, 0, 1], bool)
    coefficients, outputs = random.normal(size=(3, 7)), random.integers(3, size=ROWS)
    for piece, matrix in pieces(0):
        joined = type(piece).stack([piece.take(rows), piece.take(slice(5))])
        np.testing.assert_allclose(joined.times(np.eye(7)).T, matrix[[*rows, *range(5)]])
        np.testing.assert_allclose(piece.select(columns).times(np.eye(4)).T, matrix[:, columns])
        effects = matrix * coefficients[outputs]
        np.testing.assert_allclose(
            piece.by_term(coefficients, outputs, np.array([0, 3])),
            np.column_stack([effects[:, :3].sum(axis=1), effects[:, 3:].sum(axis=1)]),
        )


@pytest.mark.parametrize(("classes", "l2", "l1"), [(2, 1, 0), (3, 1, 0), (2, 0.5, 1), (3, 0.5, 1)])
def test_the_solver_reaches_the_dense_optimum_with_a_penalty_by_block(classes, l2, l1):
    (dense, *others), matrices = zip(*pieces(1), strict=True)
    matrix = np.column_stack([*matrices, np.ones(ROWS)])
    labels = np.random.default_rng(2).integers(classes, size=ROWS)
    layout = Layout(7, classes, 21, 7, blocks=((7, 1.0), (7, 5.0), (7, 0.2), (7, 2.0)))
    source = InMemory(Block(Design(dense, others), Rows(labels, np.ones(ROWS))).chunks(50))
    scaling = learn_scaling(source, layout, standardize=False, intercept=True, centre=False)
    theta = solve(Problem(source, scaling, scaling.class_weights, l2, l1))[0].theta

    multiples = np.repeat([1, 5, 0.2, 2, 0], [7, 7, 7, 7, 1])

    def log_probabilities(coefficients):
        scores = coefficients @ matrix.T
        return special.log_softmax(np.vstack([0 * scores, scores])[-classes:], axis=0)

    def objective(parts):
        """Of a positive and a negative part, in which the lasso is smooth."""
        up, down = parts.reshape(2, *theta.shape)
        penalty = (multiples * (l2 / 2 * (up - down) ** 2 + l1 * (up + down))).sum()
        return penalty - log_probabilities(up - down)[labels, range(ROWS)].sum()

    start, bounds = np.zeros(2 * theta.size), [(0, None)] * (2 * theta.size)
    best = optimize.minimize(objective, start, bounds=bounds, tol=1e-14, options={"maxfun": 10**6})
    up, down = best.x.reshape(2, *theta.shape)
    np.testing.assert_allclose(log_probabilities(theta), log_probabilities(up - down), atol=2e-4)
