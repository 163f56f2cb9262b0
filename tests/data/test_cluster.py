"""What a Dask cluster has to be told, and what it has to have."""

import os

import numpy as np
import pandas as pd
import pytest

from app import __version__
from tests.cluster import LocalDask
from tests.server import Server, expect, wait_for
from tests.support import by_term, problem, refused, saved


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("parts")
    x, y = problem(80_000, 20)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
    for part in range(8):
        frame[part::8].to_parquet(root / f"{part}.parquet")
    return root


def test_workers_spill_our_blocks_and_give_the_same_model(server, folder, tmp_path, monkeypatch):
    # A worker then spills by the sizes that it is told, past 4 MB of the table's 13.
    for name, value in {"TARGET": "0.001", "SPILL": "False", "PAUSE": "False"}.items():
        monkeypatch.setenv(f"DASK_DISTRIBUTED__WORKER__MEMORY__{name}", value)
    options = {"target": "y", "validation_fraction": 0}
    with (
        LocalDask(tmp_path, workers=1, memory_limit="4GB") as dask,
        Server(tmp_path, data_dir=folder, dask_scheduler=dask.address) as reader,
        dask.client() as client,
    ):
        model = reader.train(source=".", **options)
        (metrics,) = client.run(
            lambda dask_worker: dict(dask_worker.data.cumulative_metrics)
        ).values()
    assert metrics["disk-write", "bytes"] > 80_000 * 20 * np.float64().nbytes / 2
    posted = server.train(saved(pd.read_parquet(folder), "parquet"), **options)
    assert by_term(model) == pytest.approx(by_term(posted), abs=1e-4)


def test_a_worker_with_another_release_fails_the_job_by_name(folder, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import app; app.__version__ = '0.0.7'")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    with (
        LocalDask(tmp_path, workers=1) as dask,
        Server(tmp_path, data_dir=folder, dask_scheduler=dask.address) as reader,
    ):
        endless = {"source": ".", "target": "y", "solver": "gd", "epochs": 100_000}
        key = expect(reader.send("/jobs", **endless), 202)["id"]
        wait_for(lambda: reader.job(key)["progress"])
        dask.add_workers(1, PYTHONPATH=path)
        dask.workers[0].kill()  # so the one that has joined takes over
        assert "release 0.0.7" in reader.finished(key)["error"]["detail"]
        response = reader.send("/train", source=".", target="y")
        refused(response, "cluster_mismatch", "0.0.7", __version__, "tcp://", status=503)


def test_one_large_csv_is_several_tasks_whose_size_dask_knows(tmp_path):
    row = "0.25," * 19 + "{},{}\n"
    rows = "".join(row.format(n % 7, n % 2) for n in range(1_000))
    head = ",".join(f"x{n}" for n in range(20)) + ",y\n"
    (tmp_path / "large.csv").write_text(head + rows * 700)  # 66 MB
    with (
        LocalDask(tmp_path, workers=1) as dask,
        Server(tmp_path, data_dir=tmp_path, dask_scheduler=dask.address) as reader,
        dask.client() as client,
    ):
        options = {"target": "y", "columns": ["x19"], "solver": "gd", "epochs": 100_000}
        key = expect(reader.send("/jobs", source="large.csv", **options), 202)["id"]
        wait_for(lambda: reader.job(key)["progress"] > 0)

        def parts(dask_scheduler):
            return [task.nbytes for task in dask_scheduler.tasks.values() if not task.dependencies]

        sizes = client.run_on_scheduler(parts)
    assert sum(sizes) > 700_000 * 2 * 8
    assert len(sizes) == 2
