import numpy as np
import pytest
from scipy import special
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

from tests.support import BASE_X, BASE_Y, by_term, problem, reference, refused

ROWS, LABELS = [[1, 2], [2, 2], [3, 3], [3, 8]], [1, 0, 0, 1]


@pytest.mark.parametrize(
    ("epochs", "weights"), [(1, [0.05101082, 0.09286725]), (1000, [-4.58115482, 3.27013278])]
)
def test_weights_on_four_rows_after_one_epoch_and_a_thousand(server, epochs, weights):
    model = server.train(
        ROWS, LABELS, solver="gd", epochs=epochs, standardize=False, intercept=False
    )
    assert list(by_term(model).values()) == pytest.approx(weights, abs=1e-8)
    assert [entry["epoch"] for entry in model["training"]["history"]] == list(range(1, epochs + 1))


@pytest.mark.parametrize("options", [{"solver": "gd"}, {"solver": "sgd", "batch_size": 200}])
def test_full_batches_follow_the_textbook_loop(server, options):
    x, y = problem(200, 3)
    w, b, z, losses = np.full(3, 0.1), 0.0, scale(x), []
    for _ in range(25):
        errors = special.expit(z @ w + b) - y
        w, b = w - 0.3 * (z.T @ errors + 2 * w) / 200, b - 0.3 * errors.mean()
        losses.append(-special.log_expit((2 * y - 1) * (z @ w + b)).mean())
    model = server.train(
        x,
        y,
        learning_rate=0.3,
        epochs=25,
        init="constant",
        regularization=2,
        validation_fraction=0,
        **options,
    )
    np.testing.assert_allclose(server.probabilities(x)[:, 1], special.expit(z @ w + b))
    np.testing.assert_allclose(
        [entry["train_loss"] for entry in model["training"]["history"]], losses
    )


def test_gradient_descent_reaches_the_multinomial_optimum(server):
    x, y = problem(200, 3, 3)
    model = server.train(x, y, solver="gd", learning_rate=1, regularization=1)
    np.testing.assert_allclose(server.probabilities(x), reference(x, y).predict_proba(x), atol=1e-3)
    last = model["training"]["history"][-1]["validation_loss"]
    assert last == pytest.approx(model["metrics"]["validation"]["log_loss"])


@pytest.mark.parametrize(
    ("solver", "accuracy", "loss"), [("sgd", 0.951, 0.149), ("auto", 0.978, 0.080)]
)
def test_held_out_scores_on_breast_cancer_over_forty_splits(server, solver, accuracy, loss):
    x, y = load_breast_cancer(return_X_y=True)
    runs = [
        server.train(x, y, solver=solver, seed=seed)["metrics"]["validation"] for seed in range(40)
    ]
    assert np.mean([run["accuracy"] for run in runs]) == pytest.approx(accuracy, abs=0.012)
    assert np.mean([run["log_loss"] for run in runs]) == pytest.approx(loss, abs=0.016)


def test_the_seed_fixes_the_model(server):
    first, again, other = (
        by_term(server.train(BASE_X, BASE_Y, solver="sgd", seed=s)) for s in (1, 1, 2)
    )
    assert first == again != other


@pytest.mark.parametrize("solver", ["gd", "sgd"])
def test_divergence_names_the_learning_rate_and_stores_nothing(server, solver):
    response = server.send(
        "/train", BASE_X, labels=BASE_Y, solver=solver, learning_rate=1e6, regularization=10
    )
    refused(response, "diverged", "learning_rate")
    assert server.http.get("/models").json() == {"models": []}


def test_the_lasso_gives_exact_zeros_here_too(server):
    x, y = problem(200, 10)
    assert 0 in by_term(server.train(x, y, solver="gd", regularization=20, l1_ratio=1)).values()
