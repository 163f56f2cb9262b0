"""Seeded simulations: intervals cover as often as they claim, and noise scores at chance."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn import metrics

from tests.support import train_here

SLOPES = np.array([0.8, -0.5, 0.0])


def draw(random, rows, size=1, spread=0.0):
    """Rows in groups of `size` that share a part of their columns and of their luck."""
    groups = np.arange(rows) // size

    def normal(*shape):
        shared = random.standard_normal((groups[-1] + 1, *shape))[groups]
        return spread**0.5 * shared + (1 - spread) ** 0.5 * random.standard_normal((rows, *shape))

    x = normal(3)
    # However alike the rows of a group are, each has a logistic error, so the slopes stay true.
    y = x @ SLOPES + special.logit(special.ndtr(normal())) > 0
    return pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "y": y * 1, "unit": groups})


def covers_slopes(trained):
    lows, highs = np.log(trained.estimates.inference[2:, 0, 1:])
    return (lows < SLOPES) & (highs > SLOPES)


@pytest.mark.parametrize(("groups", "size"), [(10, 60), (30, 15), (120, 5)])
def test_clustered_intervals_cover(groups, size):
    random = np.random.default_rng(groups)
    options = {"group": "unit", "regularization": 0, "validation_fraction": 0}
    tables = (draw(random, groups * size, size, 0.4) for _ in range(200))
    assert 0.92 < np.mean([covers_slopes(train_here(t, **options)) for t in tables]) < 0.98


def test_intervals_under_sampling_weights_cover():
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        people = draw(random, 2_500).drop(columns="unit")
        chances = np.where((people.y == 1) & (people.b > 0), 0.6, 0.15)
        sample = people.assign(w=1 / chances)[random.random(len(people)) < chances]
        options = {"weight_column": "w", "regularization": 0, "validation_fraction": 0}
        covered.append(covers_slopes(train_here(sample, **options)))
    assert 0.92 < np.mean(covered) < 0.98


def metric_coverage(rows, size, spread, weighted=False, **options):
    random = np.random.default_rng(rows)
    fresh, covered = draw(random, 20_000), []
    for _ in range(250):
        table = draw(random, rows, size, spread).assign(w=random.gamma(3, size=rows) ** weighted)
        trained = train_here(table, group="unit", weight_column="w", **options)
        scores = trained.estimates.values[0] @ np.vstack([np.ones(len(fresh)), fresh.T[:3]])
        truths = {
            "accuracy": np.mean((scores > 0) == fresh.y),
            "log_loss": -special.log_expit(np.where(fresh.y, scores, -scores)).mean(),
            "roc_auc": metrics.roc_auc_score(fresh.y, scores),
        }
        held = dict(trained.report.metrics.validation)
        covered.append(
            [held[f"{k}_low"] < truth < held[f"{k}_high"] for k, truth in truths.items()]
        )
    return np.mean(covered, axis=0)


@pytest.mark.parametrize(
    ("rows", "size", "spread", "weighted"),
    [(800, 1, 0, False), (1_500, 1, 0, True), (2_000, 8, 0.5, False)],
)
def test_the_intervals_of_one_held_out_share_cover(rows, size, spread, weighted):
    coverage = metric_coverage(rows, size, spread, weighted, validation_fraction=0.2)
    assert (coverage >= 0.92).all() and (coverage <= 0.98).all(), coverage


@pytest.mark.parametrize(("rows", "size", "spread"), [(60, 1, 0), (300, 10, 0.5)])
def test_the_intervals_of_pooled_folds_cover(rows, size, spread):
    assert (metric_coverage(rows, size, spread) >= 0.9).all()


def noise(random, rows, columns=10):
    frame = pd.DataFrame(random.standard_normal((rows, columns))).add_prefix("x")
    return frame.assign(y=random.integers(2, size=rows))


def visits(random):
    patients = noise(random, 80).assign(patient_id=[f"P{i}" for i in range(80)])
    table = patients.loc[patients.index.repeat(8)]
    return table.assign(pulse=random.standard_normal(len(table))), {}


def copies(random):
    return pd.concat([noise(random, 150, 40)] * 4), {}


def counted(random):
    return noise(random, 150, 40).assign(n=4), {"weight_column": "n"}


def sampled(random):
    return noise(random, 150, 40).assign(w=random.integers(20, 900, 150)), {"weight_column": "w"}


def aggregated(random):
    rows = pd.DataFrame({"cell": random.integers(60, size=600), "y": random.integers(2, size=600)})
    return rows.value_counts().reset_index(), {"weight_column": "count", "categorical": ["cell"]}


@pytest.mark.parametrize("make", [visits, copies, counted, sampled, aggregated])
def test_noise_scores_at_chance(make):
    tables = (make(np.random.default_rng(seed)) for seed in range(25))
    areas = [train_here(t, **options).report.metrics.validation.roc_auc for t, options in tables]
    assert np.mean(areas) == pytest.approx(0.5, abs=0.04)


def test_a_small_table_scores_alike_under_every_seed():
    table = draw(np.random.default_rng(0), 189).drop(columns="unit")
    areas = [train_here(table, seed=s).report.metrics.validation.roc_auc for s in range(10)]
    assert np.std(areas) < 0.03


@pytest.mark.parametrize("size", [1, 100])
def test_a_large_share_has_the_interval_that_all_its_rows_give(size, monkeypatch):
    table = draw(np.random.default_rng(0), 150_000, size, 0.5 * (size > 1))
    options = {"group": "unit"} if size > 1 else {"ignore": ["unit"]}

    def widths():
        held = dict(train_here(table, validation_fraction=0.8, **options).report.metrics.validation)
        return [held[f"{k}_high"] - held[f"{k}_low"] for k in ("accuracy", "log_loss", "roc_auc")]

    exact = widths()
    monkeypatch.setattr("app.core.validation.metrics.EXACT_UP_TO", 1_000)
    assert widths() == pytest.approx(exact, rel=0.1)
