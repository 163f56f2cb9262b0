from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse, special

from app.core.blocks import Block, Rows
from app.core.design import Design, Layout
from app.core.inference import firth
from app.core.loss import class_probabilities, cross_entropy, decide
from app.core.pieces import Coded, Dense
from app.core.problem import Problem
from app.core.scaling import learn_scaling
from app.core.solvers.hessian import Detail, hessian
from app.core.sources import InMemory
from app.core.sparse import Sparse


def make_problem(classes, mixed):
    random, rows = np.random.default_rng(0), 60
    numbers = random.normal(3, 2, (rows, 4))
    numbers[:, 3] = random.random(rows) < 0.2
    numbers[:, 1] *= 1 - numbers[:, 3]
    codes = random.integers([0, 3], [3, 7], (rows, 2), np.int32)
    words = sparse.random_array((rows, 5), density=0.3, rng=random, format="csr")
    others = [Coded(codes, 7), Coded(codes, 7, random.random((rows, 2))), Sparse.of(words)]
    blocks = ((4, 1.0), (7, 3.0), (12, 0.5)) if mixed else ()
    layout = Layout(4, classes, 19 * mixed, 6 * mixed, gaps=(1,), flags=(3,), blocks=blocks)
    block = Block(
        Design(Dense.of(numbers), others * mixed),
        Rows(np.arange(rows) % classes, random.uniform(0, 3, rows)),
    )
    source = InMemory(block.chunks(25))
    scaling = learn_scaling(source, layout, standardize=True, intercept=True, centre=True)
    theta = random.normal(0, 0.5, (layout.outputs, layout.width))
    return Problem(source, scaling, scaling.class_weights), theta


def differences(function, theta, step=1e-5):
    nudges = step * np.eye(theta.size).reshape(-1, *theta.shape)
    return np.array(
        [np.ravel(function(theta + d) - function(theta - d)) / (2 * step) for d in nudges]
    )


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("classes", [2, 4])
def test_gradient_and_hessian_match_finite_differences(classes, mixed):
    problem, theta = make_problem(classes, mixed)
    ridge = replace(problem, l2=0.7)
    expected = differences(lambda t: ridge.at(t).value, theta)
    np.testing.assert_allclose(ridge.at(theta).gradient.ravel(), expected.ravel(), atol=1e-6)

    expected = differences(lambda t: problem.at(t).gradient, theta)
    np.testing.assert_allclose(hessian(problem, theta).values, expected, atol=1e-6)
    np.testing.assert_allclose(
        hessian(problem, theta, dtype=np.float32).values, expected, atol=1e-4
    )
    k, m = theta.shape
    own = np.einsum("aiaj->aij", expected.reshape(k, m, k, m))
    np.testing.assert_allclose(hessian(problem, theta, Detail.BY_CLASS).values, own, atol=1e-6)
    some = np.arange(m) % 3 != 1
    chosen = np.ix_(np.tile(some, k), np.tile(some, k))
    np.testing.assert_allclose(
        hessian(problem, theta, columns=some).values, expected[chosen], atol=1e-6
    )


def test_firths_gradient_matches_finite_differences():
    problem, theta = make_problem(2, False)
    expected = differences(lambda t: firth.objective(problem, t).value, theta)
    np.testing.assert_allclose(
        firth.objective(problem, theta).gradient.ravel(), expected.ravel(), atol=1e-6
    )


def test_losses_and_probabilities_are_exact_for_scores_of_any_size():
    scores = np.array([[-1e300, -800, -40, -1, 0, 1e-9, 37, 800, 1e300]])
    for label in (0, 1):
        losses, slopes = cross_entropy(scores.copy(), np.full(9, label))
        sign = 2 * label - 1
        np.testing.assert_allclose(losses, -special.log_expit(sign * scores[0]), rtol=1e-14)
        np.testing.assert_allclose(slopes, -sign * special.expit(-sign * scores), rtol=1e-14)
    np.testing.assert_allclose(class_probabilities(scores)[1], special.expit(scores[0]), rtol=1e-14)
    many = np.vstack([scores, -scores, 0 * scores])
    np.testing.assert_allclose(class_probabilities(many), special.softmax(many, axis=0), rtol=1e-14)
    losses = cross_entropy(many.copy(), np.zeros(9, int))[0]
    np.testing.assert_allclose(losses, -special.log_softmax(many, axis=0)[0], atol=1e-14)


def test_a_row_that_every_class_rejects_goes_to_the_least_rejected():
    scores = np.array([[-2000.0], [-1000.0], [-1001.0]])
    np.testing.assert_allclose(
        class_probabilities(scores, one_vs_rest=True)[:, 0], special.softmax(scores[:, 0])
    )
    assert decide(scores, None) == [1]
