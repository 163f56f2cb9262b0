"""Curves and pairs."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from scipy.interpolate import RegularGridInterpolator
from sklearn import metrics

from tests.server import expect, wait_for
from tests.support import BASE_X, BASE_Y, customers, notes, problem, records, refused, train_here


def world(rows, seed=0):
    """A table, and the log-odds that its labels were drawn from."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.uniform(-2, 2, (rows, 4)), columns=["wave", "a", "b", "idle"])
    frame["plan"] = random.choice(["basic", "plus", "pro"], rows)
    frame["city"] = random.choice(["north", "south"], rows)
    frame["paid"] = np.where(random.random(rows) < 0.1, np.nan, random.exponential(1, rows))
    truth = 1.5 * np.sin(2 * frame.wave) + frame.a * frame.b + frame.paid.isna()
    truth += np.where(frame.plan == "pro", frame.a, -frame.a / 2)
    truth += np.where((frame.plan == "basic") == (frame.city == "north"), 0.7, -0.7)
    return frame.assign(y=(truth + random.logistic(size=rows) > 0) * 1), truth


def effects_of(server, model):
    reply = expect(server.http.get(f"/models/default/versions/{model['version']}/effects"), 200)
    return np.array(reply["intercept"]), {effect["term"]: effect for effect in reply["effects"]}


def pairs_of(trained):
    return [names for names in trained.model.terms.drivers if len(names) > 1]


def test_it_finds_the_true_curve_and_the_true_pairs(server):
    model = server.train(records(world(6_000)[0]), target="y", flexible=True)
    fresh, truth = world(5_000, 1)
    loss = metrics.log_loss(fresh.y, server.probabilities(records(fresh)))
    assert loss < metrics.log_loss(fresh.y, special.expit(truth)) + 0.015
    assert model["metrics"]["validation"]["log_loss"] == pytest.approx(loss, abs=0.04)
    effects = effects_of(server, model)[1]
    clear = {term for term, effect in effects.items() if ":" in term and effect["importance"] > 0.1}
    assert clear == {"a:b", "a:plan", "plan:city"}
    wave = effects["wave"]
    errors = np.ravel(wave["scores"]) - 1.5 * np.sin(2 * np.array(wave["values"]))
    assert np.abs(errors).mean() < 0.15
    assert effects["idle"]["importance"] < 0.06
    assert effects["paid"]["otherwise"]["scores"][0] == pytest.approx(0.9, abs=0.3)
    for term in ("wave", "plan", "a:b", "a:plan", "plan:city", "paid"):
        picture = server.http.get("/models/default/versions/1/plots/effect", params={"term": term})
        assert term.split(":")[-1] in picture.text
    picture = server.http.get("/models/default/versions/1/plots/effect?term=nothing")
    refused(picture, "unknown_plot", "'wave'", status=404)


def part_of(effect, row):
    """An effect's part of a row's scores, read from its table as the docs say."""
    scores = np.array(effect["scores"])
    if len(effect["features"]) == 1:
        value, values = row[effect["term"]], effect["values"]
        if value is None or (isinstance(value, str) and value not in values):
            return effect["otherwise"]["scores"]
        if isinstance(value, str):
            return scores[values.index(value)]
        return [np.interp(value, values, own) for own in scores.T]
    place = []
    for name, values in zip(effect["features"], effect["values"], strict=True):
        if row[name] is None or isinstance(row[name], str):
            place.append(values.index(row[name]) if row[name] in values else len(values) - 1)
        else:
            place.append(np.interp(row[name], values[:-1], range(len(values) - 1)))
    return RegularGridInterpolator([np.arange(n) for n in scores.shape[:2]], scores)(place)[0]


@pytest.mark.parametrize(
    "options",
    [
        {"target": "y", "flexible": True},
        {"target": "plan", "flexible": True},
        {"target": "plan", "flexible": True, "multiclass": "ovr", "class_weight": "balanced"},
        {"target": "plan"},
    ],
    ids=str,
)
def test_effects_and_explanations_add_up_to_the_scores(server, options):
    frame = world(3_000)[0]
    model = server.train(records(frame), validation_fraction=0, **options)
    intercept, effects = effects_of(server, model)
    rows = records(frame[:40].assign(city=["east", *frame.city[1:40]], b=[*frame.b[:39], None]))
    if "flexible" in options:
        assert any(":" in term for term in effects)
        rows[1]["a"], rows[2]["a"] = 1e300, -50
    reply = server.predict(rows, scores=True, explain=99)
    for row, scores, why in zip(rows, reply["scores"], reply["explanations"], strict=True):
        parts = {term: part_of(effect, row) for term, effect in effects.items()}
        np.testing.assert_allclose(intercept + np.sum(list(parts.values()), 0), scores, atol=1e-9)
        output = 0 if len(scores) == 1 else reply["classes"].index(why["class"])
        found = {entry["feature"]: entry["contribution"] for entry in why["contributions"]}
        assert found == pytest.approx({t: part[output] for t, part in parts.items()}, abs=1e-9)
        assert server.predict([row], scores=True)["scores"][0] == pytest.approx(scores)
    everyone = server.predict(records(frame), scores=True)["scores"]
    np.testing.assert_allclose(np.mean(everyone, axis=0), intercept, atol=1e-9)
    for effect in effects.values():
        gaps = effect["otherwise"]["rows"] if effect["otherwise"] else 0
        assert np.sum(effect["rows"]) + gaps == pytest.approx(3_000)


def test_pairs_is_a_limit():
    frame = world(3_000)[0]
    found = [pairs_of(train_here(frame, flexible=True, pairs=n, folds=2)) for n in (0, 1)]
    assert found == [[], [("a", "b")]]


@pytest.mark.parametrize(("option", "sign"), [("increasing", 1), ("decreasing", -1)])
def test_a_monotone_column_moves_one_way_whatever_the_others_hold(server, option, sign):
    frame = world(3_000)[0]
    server.train(records(frame), target="y", flexible=True, folds=2, **{option: ["wave", "A"]})
    for column in ("wave", "a"):
        rows = frame.loc[frame.index[:10].repeat(200)].assign(
            **{column: [*np.linspace(-3, 3, 200)] * 10}
        )
        scores = np.reshape(server.predict(records(rows), scores=True)["scores"], (10, 200))
        assert (sign * np.diff(scores) >= -1e-12).all()
        assert column == "a" or np.ptp(scores[0]) > 0.5


@pytest.mark.parametrize("copies", [1, 5])
@pytest.mark.parametrize("weight", [1, 500.5])
def test_noise_gives_flat_curves_and_no_pairs(copies, weight):
    pairs, sizes = 0, []
    for seed in range(12):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame(random.standard_normal((800, 8))).add_prefix("x")
        frame = frame.assign(c=random.choice(list("abcde"), 800), y=random.integers(2, size=800))
        table = pd.concat([frame.assign(w=weight)] * copies)
        trained = train_here(table, flexible=True, weight_column="w", validation_fraction=0)
        pairs += len(pairs_of(trained))
        sizes += [driver.importance for driver in trained.report.drivers]
    assert pairs <= 1
    # A straight fit's slopes have a standard error of 2/√800 = 0.07.
    assert np.mean(sizes) < 0.06 and max(sizes) < 0.25


def test_held_out_figures_of_noise_are_no_better_than_chance():
    gains = []
    for seed in range(10):
        frame = pd.DataFrame(np.random.default_rng(seed).standard_normal((200, 15))).add_prefix("x")
        held = train_here(
            frame.assign(y=np.arange(200) % 2), flexible=True
        ).report.metrics.validation
        gains.append(held.baseline_log_loss - held.log_loss)
    assert -0.04 < np.mean(gains) < 0.003


def test_awkward_tables_give_finite_and_sensible_models(server):
    x, y = problem(300, 2)
    awkward = np.column_stack([x, np.ones(300), y ^ (np.arange(300) % 3 == 0), x[:, 0].round(-1)])
    awkward[0, 0], awkward[1, 1] = 1e300, -1e-300
    separated = np.arange(40.0)[:, None]
    for features, labels, least in (
        (awkward, y, 0.7),
        (x[:20], y[:20], 0.5),
        (BASE_X, BASE_Y, 0.5),
        (separated + 1.7e9, np.arange(40) // 20, 1),
        ([[1], [1], [1], [1]], [0, 1, 0, 1], 0.5),
        ([[None], [1], [None], [1]], [0, 1, 0, 1], 1),
    ):
        model = server.train(features, labels, flexible=True, promote=True)
        assert model["training"]["converged"]
        assert model["metrics"]["train"]["accuracy"] >= least
        assert np.abs(server.predict(features, scores=True)["scores"]).max() < 100


def test_a_large_table_is_fitted_on_all_its_rows(monkeypatch):
    monkeypatch.setattr("app.model.flexible.SAMPLE_ROWS", 2_500)
    frame, truth = world(30_000)
    held = train_here(frame, flexible=True).report.metrics.validation
    assert held.log_loss < metrics.log_loss(frame.y, special.expit(truth)) + 0.015


def test_what_does_not_go_with_it(server):
    rows = records(customers())

    def send(**options):
        return server.send("/train", rows, **{"target": "left", "flexible": True, **options})

    for name, value in {"regularization": 1, "l1_ratio": 1, "firth": True, "solver": "gd"}.items():
        refused(send(**{name: value}), "conflicting_options", "flexible", name)
    refused(send(flexible=False, pairs=3), "conflicting_options", "flexible", "pairs")
    refused(send(increasing=["plan"]), "invalid_option", "'plan'", "'age'")
    refused(send(increasing=["age"], decreasing=["age"]), "conflicting_options")
    refused(send(increasing=["age"], target="plan"), "conflicting_options", "two classes")
    wide = server.send("/train", problem(10, 2_001)[0], labels=[0, 1] * 5, flexible=True)
    refused(wide, "too_many_effects", "2,000", status=413)


def test_progress_and_cancel(server):
    job = server.send("/jobs", records(world(5_000)[0]), target="y", flexible=True, folds=100)
    key = expect(job, 202)["id"]
    wait_for(lambda: server.job(key)["progress"] > 0)
    server.http.delete(f"/jobs/{key}")
    assert server.finished(key)["state"] == "cancelled"


def test_a_straight_fit_says_where_flexible_would_help(server):
    model = server.train(records(world(2_000)[0]), target="y")
    (message,) = (n["message"] for n in model["notes"] if n["code"] == "flexible_would_help")
    assert "'a:b'" in message and "'wave'" in message and "idle" not in message
    assert "flexible_would_help" not in notes(server.train(records(customers()), target="left"))


def test_truly_linear_tables_seldom_get_that_note():
    noted = []
    for seed in range(200):
        random = np.random.default_rng(seed)
        rows, columns = random.choice([60, 400, 3_000]), random.choice([2, 8, 30])
        x = random.standard_normal((rows, columns)) + random.standard_normal((rows, 1))
        x = np.exp(x) if seed % 3 == 0 else x
        scores = x @ random.normal(0, random.choice([0.3, 2]), (columns, 2 + seed % 2)) / x.std()
        y = (scores - scores.mean(axis=0) + random.gumbel(size=scores.shape)).argmax(axis=1)
        report = train_here(
            pd.DataFrame(x).add_prefix("x").assign(y=y), validation_fraction=0
        ).report
        noted.append(any(note.code == "flexible_would_help" for note in report.notes))
    assert np.mean(noted) < 0.05
