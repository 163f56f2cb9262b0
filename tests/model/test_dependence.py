"""Weights, groups, times and copies."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn import metrics
from sklearn.datasets import load_iris

from tests.server import expect
from tests.support import (
    by_term,
    kinds,
    notes,
    problem,
    records,
    reference,
    refused,
    saved,
    train_here,
)


def table(rows=400, classes=2, groups=80):
    x, y = problem(rows, 2, classes)
    frame = pd.DataFrame(x, columns=["a", "b"]).assign(y=y)
    return frame.assign(clinic=np.random.default_rng(1).integers(groups, size=rows))


def errors(model):
    return [row["std_error"] for row in model["coefficients"]]


def used(model, option):
    return model["training"]["options"][option]


def test_a_table_of_counts_gives_what_its_rows_give(server, real):
    counts = pd.read_csv(io.BytesIO(real("berkeley.csv")))
    rows = counts.loc[counts.index.repeat(counts.Freq)].drop(columns="Freq")
    for frame, weights in ((rows, {}), (counts, {"weight_column": "Freq"})):
        model = server.train(records(frame), target="Admit", regularization="auto", **weights)
        held = model["metrics"]["validation"]
        assert (held["rows"], "copied_rows" in notes(model)) == (4_526, False)
        assert (held["accuracy"], held["roc_auc"]) == pytest.approx((0.70, 0.73), abs=0.012)
        assert 0.025 < held["accuracy_high"] - held["accuracy_low"] < 0.035
        assert used(model, "regularization") < 10


def test_survey_weights_must_be_told_and_then_match_the_reference(server, real):
    options = {"target": "hi", "weight_column": "perweight", "regularization": 0}
    refused(server.send("/train", real("nhis.csv"), **options), "ambiguous_weights", "weight_kind")
    model = server.train(real("nhis.csv"), weight_kind="sampling", **options)
    for term, expected in {
        "famsize": (-0.108869, 0.021999),
        "nwhite": (-0.029324, 0.070957),
    }.items():
        found = by_term(model)[term], by_term(model, "std_error")[term]
        assert found == pytest.approx(expected, abs=6e-7)
    assert model["training"]["aic"] is None


def test_repeated_visits_match_the_reference(server, real):
    options = {"target": "status", "regularization": 0, "positive_label": "poor"}
    terms = ("treatment=treatment", "age", "month")
    for covariance, expected in (
        ({}, (0.297856, 0.012283, 0.054137)),
        ({"covariance": "classical"}, (0.185581, 0.007147, 0.063659)),
    ):
        model = server.train(real("respiratory.csv"), **options, **covariance)
        assert notes(model, "grouped_rows") == ["subject"]
        assert [by_term(model, "std_error")[t] for t in terms] == pytest.approx(expected, abs=6e-7)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_sandwich_matches_statsmodels(server, classes):
    frame = table(classes=classes)
    model = server.train(records(frame), target="y", group="clinic", regularization=0)
    fit = sm.MNLogit(frame.y.to_numpy(), sm.add_constant(frame[["a", "b"]].to_numpy())).fit(disp=0)
    sandwich = sm.stats.sandwich_covariance.cov_cluster(fit, frame.clinic, use_correction=False)
    count = frame.clinic.nunique()
    expected = np.sqrt(sandwich.diagonal() * count / (count - 1))
    np.testing.assert_allclose(errors(model), expected, rtol=1e-5)
    p_values = 2 * stats.t(count - 1).sf(np.abs(fit.params.T.ravel()) / expected)
    np.testing.assert_allclose([r["p_value"] for r in model["coefficients"]], p_values, rtol=1e-3)


def test_robust_errors_of_counts_are_those_of_the_rows_written_out(server):
    frame = table(100).drop(columns="clinic").assign(n=np.arange(100) % 3 + 1)
    rows = frame.loc[frame.index.repeat(frame.n)]
    fit = sm.Logit(rows.y, sm.add_constant(rows[["a", "b"]])).fit(disp=0, cov_type="HC0")
    options = {"target": "y", "regularization": 0, "covariance": "robust"}
    for data, more in ((rows, {"ignore": ["n"]}), (frame, {"weight_column": "n"})):
        model = server.train(records(data), **options, **more)
        np.testing.assert_allclose(errors(model), fit.bse * (199 / 198) ** 0.5, rtol=1e-5)


def test_few_groups_get_the_jackknife(server):
    frame = table(groups=12)

    def fit(rows):
        return sm.Logit(rows.y, sm.add_constant(rows[["a", "b"]])).fit(disp=0).params

    moves = np.array([fit(frame[frame.clinic != left]) - fit(frame) for left in range(12)])
    model = server.train(records(frame), target="y", group="clinic", regularization=0)
    np.testing.assert_allclose(errors(model), np.sqrt((moves**2).sum(0) * 11 / 12), rtol=1e-3)


def test_a_level_that_one_group_has_is_no_surer_than_its_own_rows_make_it(server):
    frame = table(groups=12).assign(kind=lambda rows: np.where(rows.clinic == 0, "odd", "common"))
    robust, classical = (
        by_term(
            server.train(
                records(frame), target="y", group="clinic", regularization=0, covariance=c
            ),
            "std_error",
        )
        for c in ("robust", "classical")
    )
    assert robust["kind=odd"] > 0.9 * classical["kind=odd"]


def test_one_vs_rest_has_each_class_own_sandwich(server):
    frame = table(classes=3)
    options = {"target": "y", "group": "clinic", "regularization": 0}
    whole = server.train(records(frame), multiclass="ovr", **options)
    alone = server.train(records(frame.assign(y=frame.y == 2)), **options)
    assert by_term(whole, "std_error", 2) == pytest.approx(by_term(alone, "std_error"), rel=1e-5)


def test_what_whole_weights_are_taken_to_mean():
    frame = table(200).assign(a=lambda t: t.a > t.a.mean(), clinic=lambda t: t.clinic % 5)
    cells = frame[["a", "clinic", "y"]].value_counts().rename("people").reset_index()

    def kind(rows, name="people", **options):
        trained = train_here(rows.rename(columns={"people": name}), weight_column=name, **options)
        return trained.model.weight_kind

    assert kind(cells) == kind(cells, ignore=["clinic"]) == "count"
    assert kind(cells.assign(people=cells.people / 2)) == "sampling"
    assert kind(pd.concat([cells, cells[:1]])) is None
    assert kind(cells.assign(mass=np.arange(len(cells)) ** 2), ignore=["mass"]) is None
    assert kind(table().assign(people=7), "Freq") == "count"


def test_which_column_is_the_subjects():
    rows = table().drop(columns="clinic")
    each, family, other = np.arange(400) // 4, np.arange(400) // 16, np.arange(400) % 37

    def group(options=None, **columns):
        trained = train_here(rows.assign(**columns), **(options or {}))
        assert trained.model.group not in [feature.name for feature in trained.model.schema.used]
        return trained.model.group

    assert group(ID=each) == "ID"
    assert group({"ignore": ["PatientID"]}, PatientID=each) == "PatientID"
    assert group({"columns": ["a"]}, subject=[f"s {i}" for i in each]) == "subject"
    assert group(id=each, customer=family) == "customer"
    assert group(id=other, respondent=each) == "respondent"
    assert group(id=np.where(other > 3, each, np.nan)) == "id"
    assert group({"categorical": ["id"]}, id=each) is None
    assert group({"group": "none"}, id=each) is None
    assert group(store_id=each, id=np.arange(400), customer=other % 5) is None


def test_equal_rows_that_chance_explains_are_no_copies(server, real):
    iris = load_iris()
    assert "copied_rows" not in notes(server.train(iris.data.round(), iris.target))
    assert "copied_rows" not in notes(server.train(real("titanic.csv"), target="Survived"))
    assert "copied_rows" in notes(server.train(np.tile(iris.data, (2, 1)), np.tile(iris.target, 2)))


@pytest.mark.parametrize("spelt", ["%Y-%m-%d", "%d/%m/%Y", "%b %d, %Y %H:%M", None])
def test_the_latest_rows_are_held_out(server, spelt):
    frame, days = table().drop(columns="clinic"), pd.date_range("2023-12-01", periods=400)
    dated = frame.assign(day=days.strftime(spelt) if spelt else np.arange(400) * 0.5)
    data = saved(dated.sample(frac=1, random_state=0), "csv")
    model = server.train(data, target="y", time="day", validation_fraction=0.25)
    x = frame[["a", "b"]]
    expected = metrics.log_loss(
        frame.y[300:], reference(x[:300], frame.y[:300]).predict_proba(x[300:])
    )
    assert model["metrics"]["validation"]["log_loss"] == pytest.approx(expected, abs=1e-4)
    shares = np.bincount(frame.y[:300]) / 300
    baseline = -np.log(shares[frame.y[300:]]).mean()
    assert model["metrics"]["validation"]["baseline_log_loss"] == pytest.approx(baseline)
    assert kinds(model)["day"] == "unused"
    rolled = server.train(data, target="y", time="day", regularization="auto")
    assert rolled["metrics"]["validation"]["rows"] == pytest.approx(400 * 5 / 6, abs=1)


def test_what_cannot_be_split_says_so(server):
    frame = table()

    def send(rows, **options):
        return server.send("/train", records(rows), target="y", **options)

    holed = frame.assign(clinic=frame.clinic.where(frame.index != 7))
    refused(send(holed, group="clinic"), "missing_value", "Row 8", "`group`")
    refused(send(holed, time="clinic"), "missing_value", "Row 8", "`time`")
    refused(send(frame.assign(clinic=1), group="clinic"), "too_few_groups")
    refused(send(frame, group="clinic", categorical=["clinic"]), "conflicting_options")
    refused(send(frame, covariance="robust"), "conflicting_options", "regularization")
    assert "validation_skipped" in notes(expect(send(frame.assign(clinic=1), time="clinic"), 201))
    confined = frame.assign(y=np.where(frame.clinic == 3, 2, frame.y))
    assert notes(expect(send(confined, group="clinic"), 201), "class_in_one_group") == ["clinic"]


def test_evaluate_counts_a_group_as_one_draw(server):
    frame = table().assign(clinic=range(400))
    server.train(records(frame), target="y", group="clinic")
    once, often = (
        expect(server.send("/models/default/evaluate", records(pd.concat([frame] * n))), 200)
        for n in (1, 9)
    )
    for key in ("accuracy_low", "log_loss_high", "roc_auc_low"):
        assert often[key] == pytest.approx(once[key])
