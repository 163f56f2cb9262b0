"""Formulas, offsets, trials, strata, tests and marginal effects."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from app.errors import BadInputError
from tests.server import expect
from tests.support import by_term, customers, kinds, records, refused, saved, train_here

FROM_R = json.loads((Path(__file__).parent / "reference" / "tables.json").read_text())
FAIR = sm.datasets.fair.load_pandas().data[::4].assign(y=lambda rows: (rows.affairs > 0) * 1)


def column(rows, key):
    return [row[key] for row in rows]


def close(expected):
    return pytest.approx(expected, rel=1e-5, abs=1e-12)


@pytest.mark.parametrize("case", FROM_R, ids=lambda case: case["options"]["formula"])
def test_the_table_matches_r(server, real, case):
    data = real(case["file"])
    model = server.train(data, **case["options"])
    for key, expected in case["coefficients"].items():
        slack = 1e-3 if key == "p_value" else 1e-5  # a tiny p magnifies any difference
        assert column(model["coefficients"], key) == pytest.approx(expected, rel=slack)
    if "last_test" in case:
        test = next(row for row in model["tests"] if row["term"] == "hlth")
        assert test["wald"] == close(case["last_test"]["wald"])
        assert test["p_value"] == pytest.approx(case["last_test"]["p_value"], rel=1e-3)
        assert test["likelihood_ratio"] is model["training"]["bic"] is None
    if "tests" in case:
        for key, expected in case["tests"].items():
            assert column(model["tests"], key) == pytest.approx(expected, rel=1e-4)
        training = model["training"]
        assert training["null_deviance"] + 2 * training["log_likelihood"] == close(case["gain"])
        reply = server.predict(b"\n".join(data.splitlines()[:4]), intervals=True)
        for end in ("low", "high"):
            assert column(reply[f"probabilities_{end}"], 1) == close(case[end])


def test_the_published_figures(server, real):
    model = server.train(real("admissions.csv"), formula="admit ~ gre + gpa + C(rank)")
    rank = model["tests"][2]
    assert (rank["term"], rank["df"]) == ("rank", 3)
    assert (rank["wald"], rank["likelihood_ratio"]) == close((20.895324, 21.826489))
    gpa = model["marginal_effects"][1]
    assert (gpa["term"], gpa["estimate"], gpa["std_error"]) == (
        "gpa",
        close(0.156434),
        close(0.062962),
    )
    model = server.train(real("admissions.csv"), formula="admit ~ log(gre) + gpa * C(rank)")
    assert list(by_term(model))[:4] == ["(intercept)", "log(gre)", "gpa", "rank=2"]
    assert by_term(model)["gpa:rank=3"] == close(-0.522803)
    assert column(model["tests"], "term") == ["log(gre)", "gpa:rank"]


def test_trials_are_the_rows_written_out(server, real):
    cells = pd.read_csv(io.BytesIO(real("esoph.csv")))
    cells["total"] = cells.ncases + cells.pop("ncontrols")
    model = server.train(saved(cells, "csv"), formula="ncases ~ .", trials="total")
    assert (by_term(model)["alcgp=120+"], by_term(model, "std_error")["alcgp=120+"]) == close(
        (3.602869, 0.385038)
    )
    rows = cells.loc[cells.index.repeat(cells.total)]
    rows = rows.assign(
        ncases=(rows.groupby(level=0).cumcount() >= rows.pop("total") - rows.ncases) * 1
    )
    judged = expect(server.send("/models/default/evaluate", saved(cells, "csv")), 200)
    written = server.train(
        saved(rows.drop(columns="total", errors="ignore"), "csv"), formula="ncases ~ ."
    )
    assert model["classes"] == [0, 1]
    for key in ("rows", "log_likelihood", "aic", "bic", "pseudo_r2", "lr_p_value"):
        assert model["training"][key] == close(written["training"][key])
    for key in ("rows", "log_loss", "roc_auc", "accuracy"):
        assert model["metrics"]["validation"][key] == close(written["metrics"]["validation"][key])
        assert judged[key] == close(written["metrics"]["train"][key])
    for bad in (-1, 99, 0.5):
        wrong = cells.assign(ncases=cells.ncases.astype(float).where(cells.index != 4, bad))
        response = server.send("/train", saved(wrong, "csv"), target="ncases", trials="total")
        refused(response, "invalid_trials", "Row 5", "'ncases'")


def test_fit_statistics_and_marginal_effects_match_statsmodels(server):
    formula = "y ~ age + yrs_married + C(religious)"
    model, fit = server.train(records(FAIR), formula=formula), smf.logit(formula, FAIR).fit(disp=0)
    found = [model["training"][key] for key in ("aic", "bic", "pseudo_r2", "lr_p_value")]
    assert found == close([fit.aic, fit.bic, fit.prsquared, fit.llr_pvalue])
    margins = fit.get_margeff()
    assert column(model["marginal_effects"][:2], "estimate") == close(margins.margeff[-2:].tolist())
    assert column(model["marginal_effects"][:2], "std_error") == close(
        margins.margeff_se[-2:].tolist()
    )

    model = server.train(records(FAIR), formula="religious ~ age + educ")
    fit = smf.mnlogit("religious ~ age + educ", FAIR).fit(disp=0)
    margins = fit.get_margeff()
    assert column(model["marginal_effects"], "estimate") == close(
        margins.margeff.T.ravel().tolist()
    )
    assert column(model["marginal_effects"], "std_error") == close(
        margins.margeff_se.T.ravel().tolist()
    )
    without = smf.mnlogit("religious ~ age", FAIR).fit(disp=0)
    assert (model["tests"][1]["df"], model["tests"][1]["likelihood_ratio"]) == (
        3,
        close(2 * (fit.llf - without.llf)),
    )
    reply = server.predict(records(FAIR[:5]), intervals=True)
    assert (
        np.diff([reply[f"probabilities{end}"] for end in ("_low", "", "_high")], axis=0) > 0
    ).all()


def test_a_marginal_effect_runs_through_every_term_that_holds_the_column(server):
    fit = smf.logit("y ~ np.log(age) + age * C(religious)", FAIR).fit(disp=0)
    model = server.train(records(FAIR), formula="y ~ log(age) + age * C(religious)")

    def mean(params, **changes):
        rows = FAIR.assign(**changes)
        levels = np.equal.outer(rows.religious.to_numpy(), [2, 3, 4])
        age = rows.age.to_numpy()[:, None]
        return special.expit(
            np.hstack([age**0, levels, np.log(age), age, age * levels]) @ params
        ).mean()

    effects = {
        "age": lambda b: (mean(b, age=FAIR.age + 1e-3) - mean(b, age=FAIR.age - 1e-3)) / 2e-3,
        "religious=3": lambda b: mean(b, religious=3) - mean(b, religious=1),
    }
    found = {row["term"]: (row["estimate"], row["std_error"]) for row in model["marginal_effects"]}
    for term, effect in effects.items():
        best = fit.params.to_numpy()
        slopes = (
            np.array([effect(best + d) - effect(best - d) for d in 1e-5 * np.eye(len(best))]) / 2e-5
        )
        assert found[term] == close((effect(best), np.sqrt(slopes @ fit.cov_params() @ slopes)))


@pytest.mark.parametrize(
    "options", [{"regularization": 0}, {"firth": True}, {"regularization": 1e-9}]
)
def test_an_offset_is_added_in_training_and_in_scoring(server, options):
    frame = FAIR[["y", "age", "educ"]].assign(shift=np.log(FAIR.yrs_married) + 2)
    model = server.train(records(frame), target="y", offset="shift", **options)
    fit, null = (
        smf.logit(formula, frame, offset=frame["shift"].to_numpy()).fit(
            method="bfgs", gtol=1e-11, disp=0, maxiter=500, warn_convergence=False
        )
        for formula in ("y ~ age + educ", "y ~ 1")
    )
    slack = 0.02 if "firth" in options else 1e-5
    assert list(by_term(model).values()) == pytest.approx(fit.params.tolist(), rel=slack)
    assert server.probabilities(records(frame))[:, 1] == pytest.approx(
        fit.predict().tolist(), rel=slack
    )
    assert model["training"]["null_deviance"] == close(-2 * null.llf)
    constant = server.train(records(frame.assign(shift=2)), target="y", offset="shift", **options)
    without = server.train(records(frame), target="y", ignore=["shift"], **options)
    assert by_term(constant)["(intercept)"] == close(by_term(without)["(intercept)"] - 2)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"regularization": "auto"},
        {"firth": True},
        {"solver": "sgd"},
        {"l1_ratio": 1, "regularization": 2},
    ],
)
def test_a_formulas_model_scores_raw_columns_and_explains_them(server, options):
    frame = customers(600)
    formula = "left ~ ns(age, 3) + log(spend) * plan + age:spend:city"
    model = server.train(records(frame), formula=formula, **options)
    assert kinds(model)["customer_id"] == "unused"
    rows = records(frame[:30].assign(plan=["new", *frame.plan[1:30]]))
    reply = server.predict(rows, scores=True, explain=99)
    for row, (score,), why in zip(rows, reply["scores"], reply["explanations"], strict=True):
        assert why["base"] + sum(column(why["contributions"], "contribution")) == pytest.approx(
            score
        )
        assert server.predict([row], scores=True)["scores"] == [[pytest.approx(score)]]
    for path in ("effects", "plots/odds", "plots/effect", "plots/effect?term=spend:plan"):
        assert server.http.get(f"/models/default/versions/1/{path}").is_success
    refused(
        server.send("/predict", [rows[0], rows[1] | {"spend": 0}]),
        "undefined_term",
        "Row 2",
        "log(spend)",
    )


@pytest.mark.parametrize(
    ("formula", "code", "words"),
    [
        ("left ~ age spend", "invalid_formula", ["character 12", "%2B"]),
        ("left ~ exp(age)", "invalid_formula", ["character 8", "'log1p'"]),
        ("left ~ I(__import__('os'))", "invalid_formula", ["character 10"]),
        ("left ~ agee", "unknown_column", ["character 8", "'age'"]),
        ("left ~ log(age - 18)", "undefined_term", ["Row", "log(age - 18)"]),
        ("left ~ customer_id", "invalid_formula", ["character 8", "not used"]),
        ("left ~ log(plan)", "not_a_number", ["'plan'"]),
        ("left ~ age + left", "invalid_formula", ["character 14"]),
        ("left ~ poly(age, 99)", "invalid_formula", ["1 to 20"]),
        ("~ age", "invalid_formula", ["character 1"]),
        ("left ~ (age", "invalid_formula", ["its end"]),
        ("left ~ " + "(" * 200 + "age", "invalid_formula", ["nested"]),
        (
            "left ~ (" + "+".join(f"I(age+{n})" for n in range(40)) + ")^9",
            "invalid_formula",
            ["500"],
        ),
        ("left ~ " + "age+" * 2_000, "invalid_option", ["formula"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_formula_is_refused_at_its_place(server, formula, code, words):
    refused(server.send("/train", records(customers()), formula=formula), code, *words)


PIECES = [
    *"+-*:^()~.,/01",
    "2",
    "age",
    "plan",
    "spend",
    "`city`",
    "log(",
    "I(",
    "poly(",
    "ns(",
    "C(",
    "offset(",
    ", 2)",
    "`",
    " ",
]
SMALL = customers(80, gaps=False)
TERMS = st.recursive(
    st.sampled_from(
        ["age", "plan", "city", "log(spend)", "poly(age, 2)", "I(-age^2/spend)", ".", "1"]
    ),
    lambda terms: st.builds("({} {} {})".format, terms, st.sampled_from("+-*:"), terms),
    max_leaves=5,
)


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | TERMS)
def test_any_text_gives_a_model_or_a_named_error(text):
    try:
        trained = train_here(
            SMALL, target=None, formula=f"left ~ {text}", regularization=1, validation_fraction=0
        )
    except BadInputError as error:
        assert error.code in ("invalid_formula", "unknown_column", "not_a_number", "undefined_term")  # noqa: PT017
    else:
        assert np.isfinite(trained.model.coefficients).all()


@pytest.mark.parametrize("options", [{}, {"group": "unit", "strata": "area"}], ids=str)
def test_tests_keep_their_level_and_intervals_their_coverage(options):
    random, rejected, covered = np.random.default_rng(0), [], []
    z = random.standard_normal(10**6)
    truth = np.mean(special.expit(z) * special.expit(-z))
    for _ in range(400):
        x, unit = random.standard_normal(800), np.arange(800) // 5
        frame = pd.DataFrame({"x": x, "kind": random.choice(list("abcd"), 800), "unit": unit})
        frame = frame.assign(area=unit % 4, y=(x + random.logistic(size=800) > 0) * 1)
        report = train_here(frame, formula="y ~ x + kind", validation_fraction=0, **options).report
        test, margin = report.tests[1], report.marginal_effects[0]
        rejected += [p < 0.05 for p in (test.p_value, test.lr_p_value) if p is not None]
        covered.append(abs(margin.estimate - truth) < 1.96 * margin.std_error)
    assert 0.025 < np.mean(rejected) < 0.075
    assert 0.92 < np.mean(covered) < 0.98
