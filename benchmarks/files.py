"""A file in, over HTTP, against pandas and scikit-learn in one warm process:
python -m benchmarks.files [words]

The peer reads with the faster of pandas' engines, fits with its fastest solver and design at the
loosest tolerance that is as accurate, and stores the pipeline. Our time includes the upload.
"""

import io
import tempfile
import time
import warnings
from functools import partial

import joblib
import numpy as np
import pandas as pd

from benchmarks.common import (
    MB,
    best_time,
    chosen,
    head,
    line,
    mixed_frame,
    ms,
    numbers_frame,
    peak_memory,
    times,
)
from benchmarks.load import JSON, as_json, post
from benchmarks.peers.pipelines import classifier, pipeline
from benchmarks.solver import fastest_peer
from tests.server import Server
from tests.support import REAL_DATA, records, saved


def adult():
    frame = pd.read_csv(REAL_DATA / "adult.csv", header=None, skipinitialspace=True)
    return frame.add_prefix("c").rename(columns={"c14": "y"})


def whole_numbers(*shape):
    frame = numbers_frame(*shape)
    return (frame * 40 + 100).astype(int).assign(y=frame.y)


FILES = {
    "adult, CSV": lambda: (adult(), "csv"),
    "1M mixed rows, CSV": lambda: (mixed_frame(10**6), "csv"),
    "1M mixed rows, Parquet": lambda: (mixed_frame(10**6), "parquet"),
    "20k × 50 numbers, CSV": lambda: (numbers_frame(20_000, 50).round(6), "csv"),
    "20k × 50 numbers, Parquet": lambda: (numbers_frame(20_000, 50), "parquet"),
    "100k × 50 numbers, CSV": lambda: (numbers_frame(100_000, 50).round(6), "csv"),
    "100k × 50 numbers, Parquet": lambda: (numbers_frame(100_000, 50), "parquet"),
    "100k × 50 whole numbers, CSV": lambda: (whole_numbers(100_000, 50), "csv"),
    "500k × 50 numbers, CSV": lambda: (numbers_frame(500_000, 50).round(6), "csv"),
    "500k × 50 numbers, Parquet": lambda: (numbers_frame(500_000, 50), "parquet"),
}


def peer_times(data, kind, ours):
    readers = (
        [partial(pd.read_csv, engine=engine) for engine in ("c", "pyarrow")]
        if kind == "csv"
        else [pd.read_parquet]
    )
    reading, x = min(
        (best_time(lambda read=read: read(io.BytesIO(data)), 1) for read in readers),
        key=lambda run: run[0],
    )
    y = pd.Categorical(x.pop("y")).codes
    exact = pipeline(x).fit(x, y)
    optimum = exact.predict_proba(x)
    assert np.abs(ours - optimum).max() < 1e-5
    runs = []
    for dense in (True, False)[: 1 + (x.shape[1] > x.select_dtypes("number").shape[1])]:
        preparing, design = best_time(partial(pipeline(x, dense=dense)[0].fit_transform, x), 0.5, 1)
        solvers = {
            name: (design, partial(classifier, name)) for name in ("newton-cholesky", "lbfgs")
        }
        solving, solver = fastest_peer(solvers, y, optimum)
        runs.append((preparing + solving, solver + " (sparse)" * (not dense)))
    fitting, name = min(runs)
    storing, _ = best_time(lambda: joblib.dump(exact, io.BytesIO()), 0.1)

    def score():
        p = exact.predict_proba(x)
        pd.DataFrame(p).assign(prediction=exact.classes_[p.argmax(axis=1)]).to_csv(
            io.BytesIO(), index=False
        )

    return reading + fitting + storing, name, reading + best_time(score, 1, 1)[0]


def speed(server):
    server.train([[0], [1]], [0, 1])  # waits until the helper is warm, as the peer is
    head(
        "file",
        "train ms",
        "without validation",
        "from `source`",
        "peer",
        "its ms",
        "ratios",
        "score ms",
        "peer ms",
        "ratio",
    )
    for name, make in chosen(FILES).items():
        frame, kind = make()
        data = saved(frame, kind)
        paths = ("/train?target=y", "/train?target=y&validation_fraction=0")
        default, plain = (
            best_time(partial(post, server, path, data), least=3)[0] for path in paths
        )
        (server.folder / "table").write_bytes(data)
        unsent, _ = best_time(partial(post, server, f"{paths[1]}&source=table", b"{}", kind=JSON))
        scoring, _ = best_time(partial(post, server, "/predict", data, "text/csv"))
        theirs, peer, their_scoring = peer_times(data, kind, server.probabilities(data))
        ratios = ", ".join(times(theirs / own) for own in (default, plain, unsent))
        line(
            name,
            ms(default),
            ms(plain),
            ms(unsent),
            peer,
            ms(theirs),
            ratios,
            ms(scoring),
            ms(their_scoring),
            times(their_scoring / scoring),
        )


def repeated(frame, repeats):
    first, _, rest = saved(frame, "csv").partition(b"\n")
    return first + b"\n" + rest * repeats, "text/csv", frame.size * repeats


def as_objects(frame):
    return as_json("", {"features": records(frame)}).body, JSON, frame.size


MEMORY = {
    "memory, adult": lambda: repeated(adult(), 1),
    "memory, adult × 10": lambda: repeated(adult(), 10),
    "memory, 1M mixed rows": lambda: repeated(mixed_frame(10**6), 1),
    "memory, 1M mixed rows × 10": lambda: repeated(mixed_frame(10**6), 10),
    "memory, 500k mixed rows, JSON": lambda: as_objects(mixed_frame(500_000)),
}


def memory(folder):
    head("peak MB above idle", "allowed", "train", "score")
    for name, make in chosen(MEMORY).items():
        (data, kind, cells), peaks = make(), []
        for path in ("/train?target=y", "/predict"):
            with Server(folder) as server:
                time.sleep(2)
                processes = [*server.children(), server.children()[0].parent()]
                idle = sum(process.memory_info().rss for process in processes) / MB
                call = partial(post, server, path, data, "text/csv", kind)
                peaks.append(peak_memory(processes, call)[0] - idle)
        allowed = 100 + 3 * max(len(data), 8 * cells) / MB
        line(name.removeprefix("memory, "), *(f"{value:,.0f}" for value in (allowed, *peaks)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as home:
        with Server(home, data_dir=home) as running:
            speed(running)
        memory(home)
