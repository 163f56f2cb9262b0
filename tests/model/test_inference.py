from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats
from sklearn.datasets import load_breast_cancer, load_iris

from tests.support import BASE_X, BASE_Y, by_term, customers, notes, problem, records, refused

PUBLISHED = {
    "admissions.csv": (
        {"target": "admit", "categorical": "rank"},
        -229.258746,
        {
            "(intercept)": (-3.989979, 1.139951),
            "gre": (0.002264, 0.001094),
            "gpa": (0.804038, 0.331819),
            "rank=2": (-0.675443, 0.316490),
            "rank=3": (-1.340204, 0.345306),
            "rank=4": (-1.551464, 0.417832),
        },
    ),
    "saheart.csv": (
        {"target": "chd", "ignore": ["adiposity", "typea"]},
        -241.587016,
        {
            "(intercept)": (-4.129600, 0.964187),
            "sbp": (0.005761, 0.005633),
            "tobacco": (0.079526, 0.026215),
            "ldl": (0.184779, 0.057412),
            "famhist=Present": (0.939186, 0.224874),
            "obesity": (-0.034543, 0.029106),
            "alcohol": (0.000607, 0.004455),
            "age": (0.042541, 0.010175),
        },
    ),
    "default.csv": (
        {"target": "default"},
        -785.772414,
        {
            "(intercept)": (-10.869045, 0.492273),
            "student=Yes": (-0.646776, 0.236257),
            "balance": (0.005737, 0.000232),
            "income": (3.033e-6, 8.203e-6),
        },
    ),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_tables(server, real, name):
    options, log_likelihood, terms = PUBLISHED[name]
    model = server.train(real(name), regularization=0, **options)
    assert model["training"]["log_likelihood"] == pytest.approx(log_likelihood, abs=6e-7)
    found = {row["term"]: (row["estimate"], row["std_error"]) for row in model["coefficients"]}
    assert list(found) == list(terms)
    for term, expected in terms.items():
        assert found[term] == pytest.approx(expected, abs=6e-10 if term == "income" else 6e-7)


def test_the_published_multinomial_table(server, real):
    model = server.train(
        real("hsbdemo.csv"), target="prog", columns=["ses", "write"], regularization=0
    )
    assert model["training"]["log_likelihood"] == pytest.approx(-179.981726, abs=6e-7)
    expected = {
        "general": [1.689354, 1.162832, 0.629541, -0.057928],
        "vocation": [4.235530, 0.982670, 1.274063, -0.113603],
    }
    for label, values in expected.items():
        assert list(by_term(model, of_class=label).values()) == pytest.approx(values, abs=6e-7)


def test_the_published_firth_table(server, real):
    data = real("endometrial.csv")
    refused(
        server.send("/train", data, target="HG", regularization=0), "separation", "'NV'", "firth"
    )
    model = server.train(data, target="HG", firth=True)
    assert list(by_term(model).values()) == pytest.approx(
        [3.774560, 2.929273, -0.034752, -2.604164], abs=6e-7
    )


def test_tables_that_packages_ship_match_statsmodels(server):
    spector, anes = sm.datasets.spector.load_pandas().data, sm.datasets.anes96.load_pandas().data
    model = server.train(records(spector), target="GRADE", regularization=0)
    fitted = sm.Logit(spector.GRADE, sm.add_constant(spector.iloc[:, :3])).fit(disp=0)
    np.testing.assert_allclose(list(by_term(model).values()), fitted.params, atol=1e-6)
    np.testing.assert_allclose(list(by_term(model, "std_error").values()), fitted.bse, atol=1e-6)

    used = anes[["selfLR", "age", "educ"]]
    model = server.train(records(used), anes.PID.astype(int).tolist(), regularization=0)
    fitted = sm.MNLogit(anes.PID, sm.add_constant(used)).fit(disp=0)
    for key, expected in (("estimate", fitted.params), ("std_error", fitted.bse)):
        found = [row[key] for row in model["coefficients"]]
        np.testing.assert_allclose(found, expected.to_numpy().T.ravel(), atol=1e-6)


def test_firth_mends_a_shipped_table_that_is_separated(server):
    iris = load_iris()
    x, y = iris.data[:100, 2:3], iris.target[:100]
    refused(server.send("/train", x, labels=y, regularization=0), "separation", "firth")
    objective = partial(firth_objective, sm.add_constant(x), y)
    best = optimize.minimize(objective, [-9, 3], method="Nelder-Mead", tol=1e-10).x
    assert list(by_term(server.train(x, y, firth=True)).values()) == pytest.approx(best, abs=1e-4)


def test_a_shipped_table_with_extreme_probabilities_is_not_separation(server):
    x, y = load_breast_cancer(return_X_y=True)
    model = server.train(x[:, 20:], y, regularization=0)
    fitted = sm.Logit(y, sm.add_constant(x[:, 20:])).fit(disp=0)
    np.testing.assert_allclose(list(by_term(model, "std_error").values()), fitted.bse, rtol=1e-5)
    assert server.probabilities(x[:, 20:]).min() < 1e-20


def test_a_shipped_table_with_gaps_is_fitted_on_its_complete_rows(server):
    frame = sm.datasets.fertility.load_pandas().data[["1965", "1985", "2005"]]
    labels = (frame.pop("2005") > 3).astype(int)
    model = server.train(records(frame), labels.tolist(), regularization=0)
    fitted = sm.Logit(labels, sm.add_constant(frame), missing="drop").fit(disp=0)
    assert model["training"]["rows"] == fitted.nobs < len(frame)
    np.testing.assert_allclose(list(by_term(model).values()), fitted.params, atol=1e-6)


def firth_objective(design, y, beta):
    z = design @ beta
    information = design.T * (special.expit(z) * special.expit(-z)) @ design
    return -special.log_expit((2 * y - 1) * z).sum() - np.linalg.slogdet(information)[1] / 2


def test_firths_intervals_and_tests_follow_the_profile_likelihood(server):
    x, y = problem(25, 2, seed=3)
    design = sm.add_constant(x)

    objective = partial(firth_objective, design, y)

    def rise(index, value):
        settings = {"method": "Nelder-Mead", "options": {"xatol": 1e-8, "fatol": 1e-12}}
        held = optimize.minimize(
            lambda rest: objective(np.insert(rest, index, value)),
            np.delete(best, index),
            **settings,
        )
        return 2 * (held.fun - objective(best))

    rows = server.train(x, y, firth=True)["coefficients"]
    best = np.array([row["estimate"] for row in rows])
    assert np.abs(optimize.approx_fprime(best, objective)).max() < 1e-4
    for index, row in enumerate(rows):
        assert row["odds_ratio_low"] < row["odds_ratio"] < row["odds_ratio_high"]
        for end in ("odds_ratio_low", "odds_ratio_high"):
            assert rise(index, np.log(row[end])) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-5)
        assert row["p_value"] == pytest.approx(stats.chi2.sf(rise(index, 0), 1), rel=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_random_problems_match_statsmodels(server, seed):
    classes = 2 + seed % 3
    x, y = problem([400, 9_000][seed % 2], 4, classes, seed, correlation=0.5)
    group = np.random.default_rng(seed).choice(list("abc"), len(y))
    design = sm.add_constant(np.column_stack([x, group == "a", group == "c"]))
    peer = sm.MNLogit(y, design).fit(disp=0, tol=1e-12)
    rows = [[*row, level] for row, level in zip(x.tolist(), group.tolist(), strict=True)]
    model = server.train(rows, y, regularization=0, reference=["column_5=b"])
    bounds = np.exp(peer.conf_int())
    expected = {
        "estimate": peer.params.T,
        "std_error": peer.bse.T,
        "p_value": peer.pvalues.T,
        "odds_ratio": np.exp(peer.params.T),
        "odds_ratio_low": bounds[..., 0],
        "odds_ratio_high": bounds[..., 1],
    }
    for key, values in expected.items():
        np.testing.assert_allclose(
            [row[key] for row in model["coefficients"]], np.ravel(values), rtol=1e-5, atol=1e-9
        )
    training = model["training"]
    assert (training["log_likelihood"], training["aic"]) == pytest.approx((peer.llf, peer.aic))
    assert training["null_deviance"] == pytest.approx(-2 * peer.llnull)


def test_intervals_cover_the_truth_95_times_in_100(server):
    random, truth, covered = np.random.default_rng(0), np.array([0.3, 1, -0.5, 0, 0.2]), []
    for _ in range(200):
        x = random.standard_normal((400, 4))
        y = (truth[0] + x @ truth[1:] + random.logistic(size=400) > 0).astype(int)
        rows = server.train(x, y, regularization=0, validation_fraction=0)["coefficients"]
        covered += [
            r["odds_ratio_low"] < np.exp(t) < r["odds_ratio_high"]
            for r, t in zip(rows, truth, strict=True)
        ]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"solver": "gd"},
        {"regularization": 0, "class_weight": "balanced"},
        {"firth": True, "weights": [0.5] * 8},
    ],
)
def test_standard_errors_are_null_where_they_are_not_valid(server, options):
    for row in server.train(BASE_X, BASE_Y, **options)["coefficients"]:
        assert row["std_error"] is row["p_value"] is row["odds_ratio_low"] is None
        assert row["odds_ratio"] == pytest.approx(np.exp(row["estimate"]))


def test_estimates_in_the_users_units_give_the_score_whatever_the_reference(server):
    frame = customers()
    for references in ([], ["plan=plus", "CITY=köln"]):
        model = server.train(records(frame), target="left", reference=references)
        b = by_term(model)
        assert ("plan=plus" in b) != bool(references)
        score = (
            b["(intercept)"]
            + b["age"] * frame.age.fillna(frame.age.mean())
            + b["spend"] * frame.spend
        )
        score += b["age=(missing)"] * frame.age.isna()
        for name in ("plan", "city"):
            score += [b.get(f"{name}={level}", 0) for level in frame[name].fillna("(missing)")]
        np.testing.assert_allclose(
            np.ravel(server.predict(records(frame), scores=True)["scores"]), score
        )
    refused(
        server.send("/train", records(frame), target="left", reference=["plan=gold"]),
        "invalid_option",
        "basic",
    )


@pytest.mark.parametrize("rows", [30, 300, 20_000])
@pytest.mark.parametrize(
    "kind", ["whole", "part", "level", "reference", "combination", "one class of three"]
)
def test_separation_is_named(server, kind, rows):
    x, y = problem(rows, 2, seed=1)
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "c": 0, "group": np.resize(["m", "n"], rows)})
    rare = np.flatnonzero(y)[:2]
    if kind == "whole":
        y, named = (frame.a > frame.a.median()).to_numpy(int), "'a' alone"
    elif kind == "part":
        frame.loc[rare, "c"], named = 1, "'c' alone"
    elif kind == "combination":
        both = frame.a / frame.a.std() + frame.b / frame.b.std()
        y, named = (both > both.median()).to_numpy(int), "combination"
    elif kind == "one class of three":
        y, named = np.where(frame.b > frame.b.quantile(0.8), 2, y), "'b' alone"
    else:
        frame.loc[rare, "group"] = level = "z" if kind == "level" else "first"
        named = f"'group={level}' alone"
    response = server.send("/train", records(frame), labels=y, regularization=0)
    refused(response, "separation", named, "regularization", "firth")


def test_strong_but_overlapping_classes_are_not_separation(server, real):
    model = server.train(real("spambase.csv"), target="spam", regularization=0)
    assert model["training"]["converged"]
    assert None not in by_term(model, "std_error").values()
    assert server.probabilities(real("spambase.csv")).min() < 1e-20


def test_a_far_outlier_is_not_separation(server):
    model = server.train([*BASE_X, [1e7]], [*BASE_Y, 1], regularization=0)
    assert by_term(model) == pytest.approx(
        {"(intercept)": -2.673380, "column_1": 0.594084}, abs=1e-5
    )


def test_a_collinear_column_has_no_estimate(server):
    model = server.train([[x, -x] for (x,) in BASE_X], BASE_Y, regularization=0)
    assert by_term(model) == pytest.approx(
        {"(intercept)": -2.673380, "column_1": 0.594084, "column_2": None}, abs=1e-6
    )
    assert notes(model, "collinear") == ["column_2"]


@pytest.mark.parametrize(
    ("name", "target", "rows"), [("titanic.csv", "Survived", 712), ("telco.csv", "Churn", 7032)]
)
def test_without_a_penalty_only_complete_rows_are_fitted(server, real, name, target, rows):
    model = server.train(real(name), target=target, regularization=0)
    assert model["training"]["rows"] == rows
    assert "dropped_rows" in notes(model)


def test_on_missing(server):
    frame = customers()
    dropped = server.train(records(frame), target="left", on_missing="drop")
    assert by_term(dropped) == pytest.approx(
        by_term(server.train(records(frame.dropna()), target="left")), abs=1e-6
    )
    first = int(frame.isna().any(axis=1).argmax()) + 1
    refused(
        server.send("/train", records(frame), target="left", on_missing="error"),
        "missing_value",
        f"Row {first},",
    )


def test_firth_finds_the_lower_of_two_minima(server):
    x, y = (
        np.array([-0.4, -2.6, -41.3, 0.6, -1.5, -4.2, -2.2, 0.9, 1.9]),
        np.array([1, 0, 0, 1, 0, 0, 0, 1, 1]),
    )
    design = sm.add_constant(x)
    best = optimize.brute(lambda beta: firth_objective(design, y, beta), [(-3, 3), (-1, 4)], Ns=40)
    assert list(by_term(server.train(x[:, None], y, firth=True)).values()) == pytest.approx(
        best, abs=1e-3
    )


def test_one_row_of_sentinels_does_not_make_columns_collinear(server):
    x, y = problem(200, 2)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    x[0] = 9_999_999
    assert None not in by_term(server.train(x, y, regularization=0)).values()
