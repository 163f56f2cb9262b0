"""Curves and pairs beside LightGBM and InterpretML: python -m benchmarks.flexible [words]

The cases are accuracy, speed, growth and serving. They use the half of the public tables that
nothing was tuned on, unless the word `tuning` is given too. logitd is called over HTTP.
"""

import statistics
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from scipy import special
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold

from benchmarks import public_tables
from benchmarks.common import MB, SEED, best_time, head, line, peak_memory, times
from benchmarks.load import as_json, load, post
from benchmarks.peers.environments import PROGRAMS
from benchmarks.peers.trees import interpretml, tuned_lightgbm
from tests.server import Server
from tests.support import saved

TABLES = public_tables.TUNING if "tuning" in sys.argv else public_tables.REPORTING
LEAST_LOSS = 0.01
"""A lower loss counts as this. On classes that are separated, a ratio of losses means nothing."""


def splits(frame, labels):
    """All five folds of a small table, two of a middling one, and one of a large one."""
    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(frame, labels))
    return folds[: 5 if len(frame) < 2_100 else 2 if len(frame) < 12_000 else 1]


def ours(server, frame, labels, flexible=True):
    types = {"categorical": [n for n in frame if frame[n].dtype == object], "case_sensitive": True}
    options = {"flexible": flexible, "validation_fraction": 0, "promote": True, **types}
    model = server.train(saved(frame.assign(label=labels), "parquet"), target="label", **options)
    return lambda fresh: server.probabilities(saved(fresh, "parquet"), version=model["version"])


def contenders(server):
    return {
        "flexible": partial(ours, server),
        "LightGBM": tuned_lightgbm,
        "InterpretML": interpretml,
    }


def with_means(rows, write):
    columns = zip(*rows, strict=True)
    return [write(statistics.geometric_mean(column)) for column in columns]


def accuracy(server):
    head(
        "held-out log loss", "rows", "flexible", "over default", "over LightGBM", "over InterpretML"
    )
    ratios = []
    for name in TABLES:
        frame, labels = public_tables.load(name)
        fits = {"default": partial(ours, server, flexible=False), **contenders(server)}
        losses = dict.fromkeys(fits, 0.0)
        for fitted, held in (folds := splits(frame, labels)):
            for key, fit in fits.items():
                found = fit(frame.iloc[fitted], labels[fitted])(frame.iloc[held])
                losses[key] += log_loss(labels[held], found, labels=np.unique(labels)) / len(folds)
        losses = {key: max(loss, LEAST_LOSS) for key, loss in losses.items()}
        others = (losses[key] for key in ("default", "LightGBM", "InterpretML"))
        ratios.append([losses["flexible"] / other for other in others])
        shown = (f"{ratio:.3f}" for ratio in ratios[-1])
        line(name, f"{len(frame):,}", f"{losses['flexible']:.4f}", *shown)
    line("geometric mean", "", "", *with_means(ratios, "{:.3f}".format))


def speed(server):
    head("training", "flexible s", "faster than LightGBM's tuning", "faster than InterpretML")
    ours(server, *curved(1_000, 30))  # which starts the helper
    ratios = []
    for name in TABLES:
        frame, labels = public_tables.load(name)
        fitted = splits(frame, labels)[0][0]
        seconds = {
            key: best_time(partial(fit, frame.iloc[fitted], labels[fitted]), 0.5, 1)[0]
            for key, fit in contenders(server).items()
        }
        others = (seconds[key] for key in ("LightGBM", "InterpretML"))
        ratios.append([other / seconds["flexible"] for other in others])
        line(name, f"{seconds['flexible']:.2f}", *map(times, ratios[-1]))
    line("geometric mean", "", *with_means(ratios, times))


def curved(rows, columns, part=0):
    """Normal columns, of which ten have curves and six act in pairs."""
    random = np.random.default_rng([SEED, part])
    x = random.standard_normal((rows, columns))
    score = np.sin(x[:, :5] * np.arange(1, 6) / 2).sum(axis=1) + np.abs(x[:, 5:10]).sum(axis=1) / 2
    score += x[:, 0] * x[:, 10] + np.tanh(x[:, 11]) * x[:, 12] + (x[:, 13] > 0) * x[:, 14] - 2
    return pd.DataFrame(x).add_prefix("x"), (random.random(rows) < special.expit(score)) * 1


def growth(server):
    head(
        "rows × columns",
        "seconds",
        "peak MB above idle",
        "allowed",
        "loss",
        "LightGBM's best",
        "its s",
    )
    for rows, columns in ((10**5, 30), (10**5, 300), (10**6, 30)):
        (frame, labels), (fresh, truth) = curved(rows, columns), curved(10**5, columns, 1)
        body = saved(frame.assign(label=labels), "parquet")
        path = "/train?target=label&flexible=true&validation_fraction=0&promote=true"
        ours(server, *curved(1_000, 30))  # a helper that did large work has been replaced
        processes = server.children()
        idle, began = sum(p.memory_info().rss for p in processes) / MB, time.perf_counter()
        peak, _ = peak_memory(processes, partial(post, server, path, body))
        seconds = time.perf_counter() - began
        loss = log_loss(truth, server.probabilities(saved(fresh, "parquet")))
        peer = trees_to_reach(loss, frame, labels, fresh, truth) if rows == 10**6 else ("", "")
        allowed = 100 + 3 * frame.size * 8 / MB
        line(
            f"{rows:,} × {columns}",
            f"{seconds:.1f}",
            f"{peak - idle:.0f}",
            f"{allowed:.0f}",
            f"{loss:.4f}",
            *peer,
        )


def trees_to_reach(loss, frame, labels, fresh, truth):
    """One LightGBM fit, until it has that loss or stops gaining. Judging it is not timed."""
    began, settings = time.perf_counter(), {"objective": "binary", "verbose": -1, "num_leaves": 63}
    booster = lightgbm.Booster(settings, lightgbm.Dataset(frame, labels, params=settings))
    scores, best, seconds = np.zeros(len(fresh)), np.inf, 0.0
    while best > loss:
        first = booster.current_iteration()
        for _ in range(25):
            booster.update()
        spent = time.perf_counter() - began
        scores += booster.predict(fresh, raw_score=True, start_iteration=first)
        if (reached := log_loss(truth, special.expit(scores))) > best - 1e-4:
            break
        best, seconds, began = reached, seconds + spent, time.perf_counter()
    return f"{best:.4f}", f"{seconds:.1f}"


def serving(server):
    frame, labels = curved(20_000, 30)
    for name in ("flexible", "straight"):
        options = {"model": name, "flexible": name == "flexible", "validation_fraction": 0}
        server.train(saved(frame.assign(label=labels), "parquet"), target="label", **options)
    settings = {"objective": "binary", "verbose": -1, "learning_rate": 0.05}
    folder, x = Path(server.folder), frame.to_numpy().copy("C")
    lightgbm.train(settings, lightgbm.Dataset(x, labels), 400).save_model(folder / "trees.txt")
    command = [sys.executable, "-m", "uvicorn", "with_lightgbm:app", "--app-dir", str(PROGRAMS)]
    command += ["--port", "{port}", "--no-access-log"]
    head("requests a second", "flexible", "straight", "LightGBM", "over straight", "over LightGBM")
    with Server(folder / "peer", command, cwd=folder) as peer:
        for rows in (1, 1_000):
            requests = [
                (url, as_json("/predict", {"model": name, "features": x[:rows]}))
                for url, name in (
                    (server.url, "flexible"),
                    (server.url, "straight"),
                    (peer.url, ""),
                )
            ]
            rates = np.max([[load(*request, 1).rate for request in requests] for _ in range(3)], 0)
            line(
                f"{rows:,}",
                *(f"{r:,.0f}" for r in rates),
                *(f"{rates[0] / r:.2f}×" for r in rates[1:]),
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cases = (accuracy, speed, growth, serving)
    for case in [case for case in cases if case.__name__ in sys.argv] or cases:
        with tempfile.TemporaryDirectory() as home, Server(home) as running:
            case(running)
