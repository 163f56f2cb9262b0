"""Solver auto against scikit-learn at full convergence."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn import datasets
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler, scale

from tests.support import (
    BASE_ENDS,
    BASE_X,
    BASE_Y,
    by_term,
    converged,
    customers,
    kinds,
    notes,
    problem,
    records,
    reference,
    refused,
    train_here,
)


def assert_optimal(server, x, y, expected, **options):
    assert server.train(x, y, **options)["training"]["converged"]
    assert np.abs(server.probabilities(x) - expected).max() < 1e-5


@pytest.mark.parametrize("name", ["breast_cancer", "wine", "iris", "digits"])
def test_scikit_learns_data(server, name):
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    assert_optimal(server, x, y, reference(x, y).predict_proba(x))


@pytest.mark.parametrize("seed", range(24))
def test_random_problems(server, seed):
    random = np.random.default_rng(seed)
    shape = [(40, 3), (300, 25), (12_000, 6), (60, 150)][seed % 4]
    x, y = problem(
        *shape, classes=random.choice([2, 2, 3, 6]), seed=seed, correlation=random.choice([0, 0.99])
    )
    if seed % 3 == 0:  # heavy tails, and a column that is almost always 0
        x[:, 0], x[:, 1] = random.standard_cauchy(len(x)), np.arange(len(x)) < 2
    strength = float(random.choice([0.01, 1, 100]))
    assert_optimal(
        server, x, y, reference(x, y, C=1 / strength).predict_proba(x), regularization=strength
    )


@pytest.mark.parametrize("classes", [2, 4])
def test_far_more_columns_than_rows(server, classes):
    x, y = problem(60, 4_000, classes)
    u, s, _ = np.linalg.svd(scale(x), full_matrices=False)  # ridge does not notice a rotation
    assert_optimal(server, x, y, converged().fit(u * s, y).predict_proba(u * s))


@pytest.mark.parametrize("seed", range(8))
def test_a_wide_table_is_solved_in_the_space_of_its_rows(server, seed):
    x, y = problem(50, 200, [2, 3][seed % 2], seed, correlation=0.9)
    x[1], x[2:6, 0] = x[0], np.nan
    frame = pd.DataFrame(x).add_prefix("x").assign(c=np.resize(["a", "b", "c"], len(x)))
    weights, intercept = np.random.default_rng(seed).integers(1, 4, len(x)), seed < 4
    filled = np.where(
        np.isnan(x), np.average(x[~np.isnan(x[:, 0]), 0], 0, weights[np.r_[:2, 6:50]]), x
    )
    scaled = (
        StandardScaler(with_mean=intercept).fit(filled, sample_weight=weights).transform(filled)
    )
    design = np.column_stack([scaled, np.isnan(x[:, 0]), pd.get_dummies(frame.c)]).astype(float)
    expected = converged(fit_intercept=intercept).fit(design, y, weights).predict_proba(design)
    model = server.train(records(frame), y, weights=weights, intercept=intercept)
    assert np.abs(server.probabilities(records(frame)) - expected).max() < 1e-5
    assert model["training"]["iterations"] <= 2


@pytest.mark.parametrize("offset", [1e2, 1e4, 1e6, 1e7])
def test_wide_columns_far_from_zero_without_an_intercept(server, offset):
    x, y = np.random.default_rng(0).normal(size=(90, 900)) + offset, np.arange(90) % 2
    u, s, _ = np.linalg.svd(x / x.std(axis=0), full_matrices=False)
    # Its first direction is so long that it is an intercept, and not penalised either.
    long = offset > 1e3
    design = (u * s)[:, int(long) :]
    expected = converged(fit_intercept=long).fit(design, y).predict_proba(design)
    server.train(x, y, intercept=False, validation_fraction=0)
    assert np.abs(server.probabilities(x) - expected).max() < 1e-5


def test_wide_rows_that_are_alike_once_one_is_held_out(server):
    x = np.zeros((6, 30))
    x[0] = 1
    y = [0, 0, 0, 1, 1, 1]
    assert_optimal(server, x, y, reference(x, y).predict_proba(x), folds=3)


def test_a_class_of_three_rows_and_a_level_of_one(server):
    x, y = problem(100_000, 3)
    y[:3] = 2
    levels = np.where(
        np.arange(len(y)) == 7, "once", np.where(np.arange(len(y)) % 2, "odd", "even")
    )
    design = np.hstack([scale(x), pd.get_dummies(levels).to_numpy(float)])
    rows = [[*row, level] for row, level in zip(x.tolist(), levels.tolist(), strict=True)]
    assert_optimal(server, rows, y, converged().fit(design, y).predict_proba(design))
    assert (
        np.sum(
            server.http.get("/models/default").json()["metrics"]["validation"]["confusion_matrix"][
                2
            ]
        )
        == 1
    )


def test_categories_and_gaps_equal_the_analysts_pipeline(server):
    frame = customers()
    filled = frame[["age", "spend"]].fillna(frame.age.mean())
    dummies = pd.get_dummies(frame[["plan", "city"]].fillna("gap"))
    design = np.column_stack([scale(filled), frame.age.isna(), dummies]).astype(float)
    server.train(records(frame), target="left")
    expected = converged().fit(design, frame.left).predict_proba(design)
    assert np.abs(server.probabilities(records(frame)) - expected).max() < 1e-5


@pytest.mark.parametrize(
    ("standardize", "intercept"), [(False, True), (True, False), (False, False)]
)
def test_without_standardising_or_intercept(server, standardize, intercept):
    x, y = problem(200, 4, 3)
    design = StandardScaler(with_mean=intercept).fit_transform(x) if standardize else x
    expected = converged(fit_intercept=intercept).fit(design, y).predict_proba(design)
    assert_optimal(server, x, y, expected, standardize=standardize, intercept=intercept)


def test_one_vs_rest(server):
    x, y = datasets.load_wine(return_X_y=True)
    expected = OneVsRestClassifier(converged()).fit(scale(x), y).predict_proba(scale(x))
    assert_optimal(server, x, y, expected, multiclass="ovr")


def test_balanced_class_weights(server):
    x, y = datasets.load_breast_cancer(return_X_y=True)
    expected = reference(x, y, class_weight="balanced").predict_proba(x)
    assert_optimal(server, x, y, expected, class_weight="balanced")
    assert "class_weight" in notes(server.http.get("/models/default").json())


@pytest.mark.parametrize(
    ("classes", "ratio", "columns"),
    [(2, 1, 20), (2, 0.5, 20), (3, 1, 12), (4, 0.3, 12), (2, 1, 600)],
)
def test_lasso_and_elastic_net(server, classes, ratio, columns):
    x, y = problem(200, columns, classes, correlation=0.3)
    peer = reference(x, y, C=1 / 8, l1_ratio=ratio, solver="saga", tol=1e-10, max_iter=100_000)
    assert_optimal(server, x, y, peer.predict_proba(x), regularization=8, l1_ratio=ratio)
    if classes == 2:
        estimates = list(by_term(server.http.get("/models/default").json()).values())[1:]
        np.testing.assert_array_equal(np.equal(estimates, 0), peer[-1].coef_[0] == 0)
        assert 0 in estimates


@pytest.mark.parametrize("classes", [60, 200])
def test_a_lasso_of_many_classes_meets_its_optimality_conditions(classes):
    x, y = problem(15 * classes, 35, classes, correlation=0.3)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
    trained = train_here(frame, regularization=3, l1_ratio=1, validation_fraction=0)
    slopes, intercepts = np.hsplit(trained.model.coefficients, [-1])
    errors = special.softmax(x @ slopes.T + intercepts.T, axis=1) - np.eye(classes)[y]
    pulls = errors.T @ scale(x)
    assert trained.report.training.converged
    assert np.abs(errors.sum(axis=0)).max() < 1e-4
    assert np.abs(pulls).max() < 3 + 1e-4
    # The stored slopes are centred over the classes; the commonest value is the lasso's zero.
    slopes = slopes - np.median(slopes, axis=0)
    used = np.abs(slopes) > 1e-9
    assert 0.05 < used.mean() < 0.9
    np.testing.assert_allclose(pulls[used], -3 * np.sign(slopes[used]), atol=1e-4)


def test_lasso_on_categories_meets_its_optimality_conditions(server):
    frame = customers(2_000, gaps=False)
    server.train(records(frame), target="left", regularization=5, l1_ratio=1)
    errors = server.probabilities(records(frame))[:, 1] - (frame.left == "yes")
    design = np.column_stack(
        [scale(frame[["age", "spend"]]), pd.get_dummies(frame[["plan", "city"]])]
    )
    slopes = np.abs(errors.to_numpy() @ design.astype(float))
    assert abs(errors.sum()) < 1e-4
    assert slopes.max() < 5 + 1e-4
    assert slopes[:2] == pytest.approx(5, abs=1e-4)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x,
        lambda x: x + 1.7e9,
        lambda x: x * 1e100,
        lambda x: x * 1e-100,
        lambda x: x * 1e300,
    ],
)
def test_offsets_and_scales_change_nothing(server, change):
    x = change(np.array(BASE_X, float))
    assert server.train(x, BASE_Y)["training"]["iterations"] < 10
    assert server.probabilities(x)[[0, -1], 1] == pytest.approx(BASE_ENDS, abs=1e-6)
    estimates = by_term(server.train(x, BASE_Y, regularization=0))
    score = estimates["(intercept)"] + estimates["column_1"] * x[0, 0]
    assert score == pytest.approx(-2.673380 + 0.594084, abs=1e-5)


@pytest.mark.parametrize("constant", [14.62, 1])
def test_a_constant_column_is_unused(server, constant):
    x = [[*row, constant] for row in BASE_X]
    model = server.train(x, BASE_Y)
    assert kinds(model)["column_2"] == "unused"
    assert notes(model, "unused_column") == ["column_2"]
    assert server.probabilities(x)[[0, -1], 1] == pytest.approx(BASE_ENDS, abs=1e-6)


@pytest.mark.parametrize("unit", [1, 1e-100])
def test_huge_inputs_give_certainty(server, unit):
    server.train(np.array(BASE_X) * unit, BASE_Y)
    assert server.predict([[1e300], [-1e300], [1.7e308]])["probabilities"] == [
        [0, 1],
        [1, 0],
        [0, 1],
    ]


def test_the_decision_compares_scores(server):
    server.train([[-2], [-1], [1], [2]], [0, 0, 1, 1], intercept=False)
    reply = server.predict([[-1e-17], [0], [1e-17]], scores=True)
    assert reply["predictions"] == [0, 1, 1]
    assert reply["probabilities"][0] == [0.5, 0.5]
    assert reply["scores"][0][0] < 0
    assert server.predict([[1]], threshold=0.99)["predictions"] == [0]


def test_no_useful_feature_gives_the_log_odds(server):
    model = server.train([[1]] * 15, [1] * 10 + [0] * 5, regularization=0)
    assert by_term(model) == {"(intercept)": pytest.approx(np.log(2))}
    assert server.probabilities([[5]])[0, 1] == pytest.approx(2 / 3)


@pytest.mark.parametrize("options", [{}, {"regularization": 0}, {"firth": True}, {"l1_ratio": 1}])
def test_a_weight_is_that_many_rows(server, options):
    frame = customers(120).drop(columns="customer_id")
    weights = np.random.default_rng(0).integers(0, 4, len(frame))
    frame.loc[np.flatnonzero(weights == 0)[0], ["plan", "left"]] = "ghost"
    repeated = server.train(
        records(frame.loc[frame.index.repeat(weights)]), target="left", **options
    )
    expected = server.probabilities(records(frame))
    weighted = server.train(
        records(frame), target="left", weights=weights, weight_kind="count", **options
    )
    np.testing.assert_allclose(server.probabilities(records(frame)), expected, atol=1e-6)
    assert by_term(weighted, "std_error") == pytest.approx(by_term(repeated, "std_error"), abs=1e-6)
    for key in ("accuracy", "log_loss", "roc_auc"):
        assert weighted["metrics"]["train"][key] == pytest.approx(
            repeated["metrics"]["train"][key], rel=1e-5
        )
    in_a_column = server.train(
        records(frame.assign(w=weights)),
        target="left",
        weight_column="w",
        weight_kind="count",
        **options,
    )
    assert by_term(in_a_column) == pytest.approx(by_term(weighted))


@pytest.mark.parametrize("weights", [[-1] + [1] * 7, [None] + [1] * 7])
def test_bad_weights_are_refused(server, weights):
    refused(
        server.send("/train", BASE_X, labels=BASE_Y, weights=weights), "invalid_weight", "Row 1"
    )


def test_multinomial_scores_are_centred_logits(server):
    x, y = problem(150, 3, 4)
    server.train(x, y, regularization=0)
    reply = server.predict(x, scores=True)
    np.testing.assert_allclose(np.sum(reply["scores"], axis=1), 0, atol=1e-9)
    np.testing.assert_allclose(special.softmax(reply["scores"], axis=1), reply["probabilities"])


@pytest.mark.parametrize("heavy", [1e4, 1e8, 1e10])
def test_light_rows_count_beside_very_heavy_ones(server, heavy):
    rows, labels = [[0], [0], [1], [1]], [0, 1, 0, 1]
    model = server.train(rows, labels, weights=[heavy, 5, 30, 20], regularization=0)
    assert server.probabilities([[1]])[0, 1] == pytest.approx(0.4, abs=1e-5)
    model = server.train(rows, labels, weights=[heavy, 5, heavy, 20], regularization=0)
    slope = model["coefficients"][1]
    assert (slope["estimate"], slope["std_error"]) == pytest.approx((np.log(4), 0.5), abs=1e-3)


@pytest.mark.parametrize(
    ("classes", "columns", "ratio"), [(2, 8_000, 0.01), (3, 600, 0.5), (4, 150, 1)]
)
def test_large_elastic_nets_meet_their_optimality_conditions(server, classes, columns, ratio):
    x, y = problem(100, columns, classes)
    assert server.train(x, y, l1_ratio=ratio, validation_fraction=0)["training"]["converged"]
    z = scale(x)
    scores = np.array(server.predict(np.vstack([x, x.mean(axis=0)]), scores=True)["scores"])
    errors = (server.probabilities(x) - np.eye(classes)[y])[:, -scores.shape[1] :]
    pull = -z.T @ errors
    if ratio == 1:
        assert np.abs(pull).max() == pytest.approx(1, abs=1e-4)
    else:  # the conditions give the coefficients, which must give the scores again
        beta = (pull - pull.clip(-ratio, ratio)) / (1 - ratio)
        beta -= beta.mean(axis=1, keepdims=True) * (classes > 2)
        np.testing.assert_allclose(z @ beta, scores[:-1] - scores[-1], atol=2e-3)
