"""Training from Parquet files, streamed and on Dask: python -m benchmarks.scale [words]

It writes 8 GB of files to the temporary folder.
"""

import json
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from dask_ml.linear_model import LogisticRegression
from distributed import Client, wait
from scipy.special import expit

from benchmarks.common import best_time, chosen, head, line, numbers_frame, peak_memory, times
from benchmarks.peers.environments import run
from benchmarks.peers.pipelines import pipeline
from tests.cluster import LocalDask
from tests.server import Server

PEER_SECONDS = 60


def write(folder, name, files, rows):
    (folder / name).mkdir()
    for part in range(files):
        numbers_frame(rows, 50, correlation=0.5, part=part).to_parquet(
            folder / name / f"{part:02}.parquet", use_dictionary=False
        )


def streamed(folder):
    head("rows × 50, streamed", "seconds", "µs a row", "passes", "peak MB, all processes")
    write(folder, "large", 20, 10**6)
    for source, files in (("large/0[01].parquet", 2), ("large", 20)):
        size = sum(path.stat().st_size for path in sorted((folder / "large").iterdir())[:files])
        with Server(folder, data_dir=folder, memory_budget_mb=0) as server:
            time.sleep(2)
            (helper,) = server.helpers()
            read, began = helper.io_counters().read_chars, time.perf_counter()
            train = partial(server.train, source=source, target="y", validation_fraction=0)
            peak, model = peak_memory([helper, psutil.Process(server.process.pid)], train)
            seconds = time.perf_counter() - began
            assert model["training"]["converged"]
            passes = (helper.io_counters().read_chars - read) / size
        line(
            f"{files}M", f"{seconds:.1f}", f"{seconds / files:.2f}", f"{passes:.0f}", f"{peak:.0f}"
        )


def with_dask_ml(address, source, x, optimum):
    """From the files to a model, for each solver at the loosest tolerance that is as accurate."""
    with Client(address):
        began = time.perf_counter()
        frame = dd.read_parquet(source).persist()
        rows, y = (
            part.to_dask_array(lengths=True).persist()
            for part in (frame.drop(columns="y"), frame.y)
        )
        wait([rows, y])
        loading, runs = time.perf_counter() - began, []
        for solver in ("newton", "lbfgs"):
            for power in range(1, 9):
                began = time.perf_counter()
                model = LogisticRegression(solver=solver, tol=10.0**-power, max_iter=500).fit(
                    rows, y
                )
                seconds = time.perf_counter() - began
                if np.abs(expit(x @ model.coef_ + model.intercept_) - optimum).max() <= 1e-5:
                    runs.append((loading + seconds, f"dask-ml, {solver}"))
                    break
                if seconds > min(runs, default=[PEER_SECONDS])[0]:
                    break
    return min(runs)


def peers(folder):
    write(folder, "medium", 8, 250_000)
    frame = pd.read_parquet(folder / "medium")
    y, x = frame.pop("y"), frame[::100].to_numpy()
    optimum = pipeline(frame).fit(frame.to_numpy(), y).predict_proba(x)[:, 1]
    np.savez(folder / "check.npz", x=x, p=optimum)
    del frame

    def ours(**settings):
        with Server(folder, data_dir=folder, **settings) as server:
            seconds, _ = best_time(
                partial(server.train, source="medium", target="y", validation_fraction=0)
            )
            assert (
                np.abs(
                    server.probabilities(x, feature_names=[f"x{j}" for j in range(50)])[:, 1]
                    - optimum
                ).max()
                < 1e-5
            )
        return seconds

    head("2M × 50 from Parquet", "logitd s", "peer", "its s", "ratio")
    with LocalDask(folder) as dask:
        own = ours(dask_scheduler=dask.address)
        theirs, name = with_dask_ml(dask.address, folder / "medium", x, optimum)
    line("on two Dask workers", f"{own:.1f}", name, f"{theirs:.1f}", times(theirs / own))
    theirs, error = json.loads(
        run("spark", "with_spark.py", folder / "medium", folder / "check.npz")
    )
    for title, own in (("in memory", ours()), ("streamed", ours(memory_budget_mb=0))):
        line(
            title,
            f"{own:.1f}",
            f"Spark MLlib, error {error:.0e}",
            f"{theirs:.1f}",
            times(theirs / own),
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for case in chosen({"streamed": streamed, "peers": peers}).values():
        with tempfile.TemporaryDirectory() as home:
            case(Path(home))
