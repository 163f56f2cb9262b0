"""Training from files: in memory, streamed, and on a cluster."""

import zipfile

import numpy as np
import pytest

from tests.cluster import LocalDask
from tests.server import Server, expect, wait_for
from tests.support import by_term, customers, kinds, notes, records, refused, saved

FRAME = customers(6_000).sort_values(["left", "plan"], ignore_index=True)
FRAME["visits"] = np.random.default_rng(0).integers(1, 5, len(FRAME))
FRAME["shop"] = np.random.default_rng(1).integers(0, 60, len(FRAME))
ROWS = records(FRAME[::40])
LONG = {"source": "parts", "target": "left", "solver": "gd", "epochs": 100_000}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    parts = root / "inside" / "parts"
    (parts / "d").mkdir(parents=True)
    FRAME[:1_000].to_parquet(parts / "a.parquet")
    FRAME[:0].to_parquet(parts / "b-empty.parquet")
    FRAME[1_000:4_000].iloc[:, ::-1].to_csv(parts / "c.csv.gz", index=False, sep=";")
    FRAME[4_000:].to_parquet(parts / "d" / "nested.parquet", row_group_size=300)
    FRAME[:0].to_csv(parts / "e-header-only.csv", index=False)
    for name in ("_SUCCESS", "f-blank.csv"):
        (parts / name).touch()
    FRAME.to_csv(root / "secret.csv", index=False)
    (root / "inside" / "link.csv").symlink_to(root / "secret.csv")
    (root / "inside" / "up").symlink_to(root)
    for name, bad in {
        "other": saved(FRAME.rename(columns={"age": "years"}), "parquet"),
        "broken": b"PAR1?",
    }.items():
        (root / "inside" / name).mkdir()
        FRAME.to_parquet(root / "inside" / name / "1.parquet")
        (root / "inside" / name / "2.parquet").write_bytes(bad)
    return root / "inside"


@pytest.fixture(scope="module", params=["in memory", "streamed", "cluster"])
def reader(request, folder, tmp_path_factory):
    home = tmp_path_factory.mktemp("reader")
    settings = {"data_dir": folder, "memory_budget_mb": 100 * (request.param == "in memory")}
    if request.param == "cluster":
        with (
            LocalDask(home) as dask,
            Server(home, dask_scheduler=dask.address, **settings) as server,
        ):
            yield server
    else:
        with Server(home, **settings) as server:
            yield server


@pytest.mark.parametrize(
    "options",
    [
        {"target": "left"},
        {"target": "plan", "folds": 2},
        {"target": "city", "multiclass": "ovr", "class_weight": "balanced"},
        {"target": "left", "regularization": 0},
        {"target": "left", "regularization": 30, "l1_ratio": 1},
        {"target": "left", "solver": "gd", "epochs": 5},
        {"target": "left", "group": "shop", "regularization": 0},
        {"target": "left", "time": "spend"},
        {"target": "left", "flexible": True},
        {"target": "plan", "flexible": True, "group": "shop"},
        {"formula": "left ~ ns(age, 3) + log(spend) * plan", "strata": "plan"},
        {"target": "left", "weight_column": "visits", "weight_kind": "count", "regularization": 0},
    ],
    ids=str,
)
def test_a_source_gives_the_posted_tables_model(server, reader, options):
    posted = server.train(saved(FRAME, "parquet"), **options)
    model = reader.train(source="parts", promote=True, **options)
    assert np.abs(reader.probabilities(ROWS) - server.probabilities(ROWS)).max() < 2e-5
    assert kinds(model) == kinds(posted)
    assert set(notes(model)) - {"changed_columns", "changed_classes"} == set(notes(posted))
    assert by_term(model, "std_error") == pytest.approx(by_term(posted, "std_error"), abs=1e-6)
    for rows in ("train", "validation"):
        for key in ("rows", "log_loss", "roc_auc"):
            assert model["metrics"][rows][key] == pytest.approx(
                posted["metrics"][rows][key], abs=1e-4
            )


def test_a_file_or_a_glob(reader):
    assert reader.train(source="parts/[ac]*", target="plan")["training"]["rows"] == 4_000
    response = reader.http.post("/train?source=parts/c.csv.gz&target=plan")
    assert expect(response, 201)["training"]["rows"] == 3_000


def test_a_bad_part_is_named(reader):
    refused(
        reader.send("/train", source="other", target="left"),
        "mismatched_parts",
        "other/2.parquet",
        "'age'",
        "'years'",
    )
    refused(
        reader.send("/train", source="broken", target="left"), "unreadable_file", "broken/2.parquet"
    )
    refused(
        reader.send("/train", source="parts", target="left", numeric=["plan"]),
        "not_a_number",
        "parts/",
    )
    refused(reader.send("/train", source="absent", target="left"), "unknown_source")


def test_progress_and_cancel(reader):
    key = expect(reader.send("/jobs", **LONG), 202)["id"]
    wait_for(lambda: reader.job(key)["progress"] > 0)
    assert expect(reader.http.delete(f"/jobs/{key}"), 200)["state"] == "cancelled"
    reader.train(source="parts", target="left", validation_fraction=0)


def test_nothing_outside_the_folder_can_be_read(server, folder, tmp_path):
    refused(
        server.send("/train", source="parts", target="left"),
        "source_forbidden",
        "LOGITD_DATA_DIR",
        status=403,
    )
    secret = folder.parent / "secret.csv"
    with Server(tmp_path, data_dir=folder, memory_budget_mb=0) as reader:
        for source in (
            "../secret.csv",
            "parts/../../secret.csv",
            "%2e%2e/secret.csv",
            str(secret),
            f"file://{secret}",
            "link.csv",
            "up/secret.csv",
            "up/absent.csv",
            "up",
            "*.csv",
            ".",
        ):
            refused(
                reader.send("/train", source=source, target="left"), "source_forbidden", status=403
            )
        refused(reader.send("/train", source="u*/*.csv", target="left"), "unknown_source")
        refused(
            reader.send("/train", source="parts", target="left", solver="sgd"),
            "conflicting_options",
            "in memory",
        )


def test_the_data_folder_may_be_a_url(tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("tables/one.parquet", saved(FRAME[::2], "parquet"))
        archive.writestr("tables/two.csv", saved(FRAME[1::2], "csv"))
    with Server(tmp_path, data_dir=f"zip://tables::{tmp_path / 'data.zip'}") as server:
        assert server.train(source="*", target="left")["training"]["rows"] == 6_000


def test_a_lost_worker_costs_time_and_a_lost_scheduler_fails_the_job(server, folder, tmp_path):
    options = {"target": "left", "folds": 10}
    server.train(saved(FRAME, "parquet"), **options)
    with (
        LocalDask(tmp_path) as dask,
        Server(tmp_path, data_dir=folder, dask_scheduler=dask.address) as reader,
    ):
        key = expect(reader.send("/jobs", source="parts", **options), 202)["id"]
        wait_for(lambda: reader.job(key)["progress"] > 0.1)
        dask.workers[0].kill()
        assert reader.job(key)["state"] == "running"
        assert reader.finished(key)["state"] == "succeeded"
        assert np.abs(reader.probabilities(ROWS) - server.probabilities(ROWS)).max() < 2e-5

        key = expect(reader.send("/jobs", **LONG), 202)["id"]
        wait_for(lambda: reader.job(key)["progress"] > 0)
        dask.scheduler.kill()
        error = reader.finished(key)["error"]
        assert error["code"] == "cluster_lost"
        assert dask.address in error["detail"]


def test_folders_such_as_plan_equals_basic_become_columns(server, reader, folder):
    FRAME.to_parquet(folder / f"hive{reader.port}", partition_cols=["plan", "city"])
    model = reader.train(source=f"hive{reader.port}", target="left", model="hive")
    posted = server.train(saved(FRAME, "parquet"), target="left")
    assert by_term(model) == pytest.approx(by_term(posted), abs=1e-4)
    one = reader.train(source=f"hive{reader.port}/plan=basic", target="left", model="one")
    assert "city" in kinds(one) and "plan" not in kinds(one)


def test_json_files_are_parts_but_a_manifest_is_not(server, reader, folder):
    (parts := folder / f"json{reader.port}").mkdir()
    FRAME[:2_000].to_json(parts / "a.json", orient="records")
    FRAME[2_000:4_000].to_json(parts / "b.jsonl.gz", orient="records", lines=True)
    FRAME[4_000:].to_csv(parts / "c.csv", index=False)
    (parts / "manifest.json").write_text('{"rows": 6000, "files": ["a.json"]}')
    model = reader.train(source=parts.name, target="left", model="json")
    assert by_term(model) == pytest.approx(
        by_term(server.train(saved(FRAME, "csv"), target="left")), abs=1e-4
    )
    (skipped,) = (note for note in model["notes"] if note["code"] == "skipped_files")
    assert skipped["message"].endswith(f": '{parts.name}/manifest.json'.")
