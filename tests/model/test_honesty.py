"""Validation, tuning, evaluation and explanation."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.impute import SimpleImputer
from sklearn.model_selection import LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.server import expect
from tests.support import (
    BASE_X,
    BASE_Y,
    by_term,
    converged,
    customers,
    notes,
    problem,
    records,
    refused,
    saved,
)


def test_scaling_and_filling_are_learnt_inside_each_fold(server):
    x, y = problem(24, 2, seed=2)
    x[0, 0] = 500  # it moves the mean and the deviation of every fold that sees it
    x[5, 0] = np.nan
    flag = np.isnan(x[:, :1])
    expected = []
    for fitted, held in LeaveOneOut().split(x):
        steps = make_pipeline(SimpleImputer(), StandardScaler()).fit(x[fitted])
        design = np.hstack([steps.transform(x), flag])
        expected.append(converged().fit(design[fitted], y[fitted]).predict_proba(design[held])[0])
    model = server.train(x, y, folds=24)
    assert model["metrics"]["validation"]["log_loss"] == pytest.approx(
        metrics.log_loss(y, expected), rel=1e-3
    )


def test_the_stored_model_uses_all_rows(server):
    x, y = problem(500, 4)
    plain = server.train(x, y, validation_fraction=0)
    assert plain["metrics"]["validation"] is None
    for options, rows in (({}, 500), ({"validation_fraction": 0.2}, 100), ({"folds": 3}, 500)):
        model = server.train(x, y, **options)
        assert model["metrics"]["validation"]["rows"] == rows
        assert by_term(model) == pytest.approx(by_term(plain), abs=1e-6)


@pytest.mark.parametrize(
    "options", [{}, {"regularization": "auto"}, {"regularization": "auto", "l1_ratio": 1}]
)
def test_noise_scores_no_better_than_chance(server, options):
    losses = []
    for seed in range(8):
        x = np.random.default_rng(seed).standard_normal((200, 60))
        model = server.train(x, np.arange(200) % 2, seed=seed, **options)
        losses.append(model["metrics"]["validation"]["log_loss"])
        assert ("no_better_than_baseline" in notes(model)) == (
            losses[-1] > np.log(2) + 1e-12
        ) or np.isclose(losses[-1], np.log(2))
    assert np.mean(losses) > np.log(2) - 0.005


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1}, {"multiclass": "ovr"}])
def test_tuning_comes_near_the_best_penalty_for_fresh_rows(server, options):
    x, y = problem(6_000, 40, 3)

    def fresh_loss(strength):
        model = server.train(
            x[:300], y[:300], regularization=strength, validation_fraction=0, **options
        )
        return metrics.log_loss(y[300:], server.probabilities(x[300:])), model

    loss, model = fresh_loss("auto")
    assert loss < min(fresh_loss(strength)[0] for strength in (0.1, 1, 3, 10, 30, 100)) + 0.015
    same = fresh_loss(model["training"]["options"]["regularization"])[1]
    assert by_term(same) == pytest.approx(by_term(model), abs=1e-5)


def test_validation_is_skipped_with_a_note_where_it_cannot_be_done(server):
    model = server.train([[1], [2]], [0, 1])
    assert model["metrics"]["validation"] is None
    assert "validation_skipped" in notes(model)
    assert "validation_skipped" in notes(
        server.train([[1], [2], [3], [4], [5], [6]], [0, 0, 1, 0, 1, 1], regularization=0, folds=3)
    )


def test_a_class_that_is_never_predicted_gets_a_note(server):
    assert "class_never_predicted" in notes(server.train(BASE_X, BASE_Y, threshold=0.95))
    assert "class_never_predicted" not in notes(server.train(BASE_X, BASE_Y))


def test_a_column_that_gives_the_label_away_gets_a_note(server):
    frame = customers(1_000)
    left, random = frame.left == "yes", np.random.default_rng(1)
    assert notes(server.train(records(frame), target="left"), "label_leak") == []
    leaks = [
        np.where(left, "closed", "open"),
        left * random.exponential(50, 1_000),
        (left ^ (frame.index < 3)) * 1,
        np.where(left, random.random(1_000), np.nan),
        ~left * random.exponential(50, 1_000) * (random.random(1_000) < 0.97),
    ]
    for leak in leaks:
        assert notes(
            server.train(records(frame.assign(after=leak)), target="left"), "label_leak"
        ) == ["after"]


def test_evaluate_scores_any_version_on_fresh_rows(server):
    fresh = customers(200, seed=1)
    server.train(records(customers()), target="left")
    server.train(records(customers()), target="left", regularization=1000, promote=False)
    for version in (1, 2):
        p = server.probabilities(records(fresh), version=version)[:, 1]
        for data in (records(fresh), saved(fresh, "csv")):
            result = expect(
                server.send("/models/default/evaluate", data, version=version, threshold=0.4), 200
            )
            assert result["log_loss"] == pytest.approx(metrics.log_loss(fresh.left, p))
            assert (
                result["confusion_matrix"]
                == metrics.confusion_matrix(fresh.left == "yes", p >= 0.4).tolist()
            )
    one_class = expect(
        server.send(
            "/models/default/evaluate", records(fresh[:2]), labels=["no", "NO"], curves=True
        ),
        200,
    )
    assert one_class["roc_auc"] is None
    assert one_class["curves"]["calibration"]


def test_evaluate_shows_an_unknown_label_beside_the_known_ones(server, real):
    server.train(real("adult.csv"), target="column_15")
    refused(
        server.send("/models/default/evaluate", real("adult-test.csv").replace(b">50K.", b"rich")),
        "unknown_label",
        "'rich'",
        "'>50K'",
    )


@pytest.mark.parametrize(
    "options", [{"target": "left"}, {"target": "plan"}, {"target": "plan", "multiclass": "ovr"}]
)
def test_explanations_are_exact(server, options):
    rows = records(customers())
    server.train(rows, **options)
    reply = server.predict(rows, explain=2, scores=True)
    scores = np.array(reply["scores"])
    for row, why, own, predicted in zip(
        rows, reply["explanations"], scores, reply["predictions"], strict=True
    ):
        output = 0 if len(own) == 1 else reply["classes"].index(predicted)
        moves = [entry["contribution"] for entry in why["contributions"]]
        assert why["class"] == ("yes" if len(own) == 1 else predicted)
        assert why["base"] == pytest.approx(scores[:, output].mean())
        assert why["base"] + sum(moves) + why["rest"] == pytest.approx(own[output])
        assert len(moves) == 2 and abs(moves[0]) >= abs(moves[1])
        assert all(entry["value"] == row[entry["feature"]] for entry in why["contributions"])


def test_contributions_are_effects_against_the_average_row(server):
    frame = customers()
    b = by_term(server.train(records(frame), target="left"))
    whole = server.predict(records(frame), explain=99)["explanations"]
    moves = pd.DataFrame(
        [{c["feature"]: c["contribution"] for c in why["contributions"]} for why in whole]
    )
    np.testing.assert_allclose(moves.spend, b["spend"] * (frame.spend - frame.spend.mean()))
    plan = np.array([b.get(f"plan={level}", 0) for level in frame.plan])
    np.testing.assert_allclose(moves.plan, plan - plan.mean())
    np.testing.assert_allclose([why["rest"] for why in whole], 0, atol=1e-12)
    for direction, sign in (("up", 1), ("down", -1)):
        some = server.predict(records(frame), explain=2, explain_direction=direction)[
            "explanations"
        ]
        for why, (_, own) in zip(some, moves.iterrows(), strict=True):
            expected = (sign * own)[sign * own > 0].nlargest(2).index.tolist()
            assert [entry["feature"] for entry in why["contributions"]] == expected
