import hashlib
import json
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest

from app.registry.store import Registry
from tests.server import Server, expect
from tests.support import BASE_X, BASE_Y, customers, notes, records, refused

RELEASED = sorted(path for path in (Path(__file__).parent / "released").glob("format-*"))


def test_the_life_of_a_model(server):
    http = server.http
    response = server.send("/train", BASE_X, labels=BASE_Y, model="life", promote=False)
    assert (response.headers["Location"], response.json()["live"]) == (
        "/models/life/versions/1",
        True,
    )
    assert http.get("/models/life").json() == response.json()
    assert server.train(BASE_X, BASE_Y[::-1], model="life", promote=False)["live"] is False
    assert server.predict([[1]], model="life")["version"] == 1
    assert server.predict([[1]], model="life", version=2)["predictions"] == [1]
    assert expect(http.put("/models/life/live", json={"version": 2}), 200)["live"]
    assert server.predict([[1]], model="life")["version"] == 2
    refused(http.delete("/models/life/versions/2"), "live_version", status=409)
    refused(http.put("/models/life/live", json={"version": 9}), "unknown_version", status=404)
    refused(http.get("/models/life/versions/0"), "unknown_version", status=404)
    expect(http.delete("/models/life/versions/1"), 204)
    (summary,) = http.get("/models").json()["models"]
    assert (summary["model"], summary["live_version"], summary["versions"]) == ("life", 2, [2])
    assert notes(server.train([[x, 1 / x] for (x,) in BASE_X], BASE_Y, model="life")) == [
        "changed_columns"
    ]
    expect(http.delete("/models/life"), 204)
    refused(server.send("/predict", [[1]], model="life"), "unknown_model", status=404)
    assert not list((server.models / "life").glob("*.joblib"))
    assert server.train(BASE_X, BASE_Y, model="life")["version"] == 4


def test_a_restart_changes_no_prediction(tmp_path):
    rows = records(customers())
    with Server(tmp_path) as server:
        description, before = server.train(rows, target="left"), server.predict(rows, explain=2)
    with Server(tmp_path) as server:
        assert server.predict(rows, explain=2) == before
        assert server.http.get("/models/default").json() == description
        assert [job["state"] for job in server.http.get("/jobs").json()["jobs"]] == ["succeeded"]


@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
def test_models_stored_by_earlier_releases_open_whole(tmp_path, folder):
    shutil.copytree(folder / "models", tmp_path / "models")
    with Server(tmp_path) as server:
        for case in json.loads((folder / "expected.json").read_text()):
            name = case["description"]["model"]
            described = server.http.get(f"/models/{name}").json()
            assert without_additions(described, case["description"]) == case["description"]
            np.testing.assert_allclose(
                server.probabilities(case["rows"], model=name), case["probabilities"], atol=1e-5
            )
            assert server.http.get(f"/models/{name}/versions/1/plots/roc").is_success


def without_additions(now, then):
    """A later release may add fields to a description."""
    if isinstance(then, dict):
        return {key: without_additions(now[key], value) for key, value in then.items()}
    return now


class Runs:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_damaged_or_foreign_file_gives_503_and_runs_nothing(tmp_path):
    with Server(tmp_path) as server:
        for _ in range(7):
            server.train(BASE_X, BASE_Y)
        folder, witness = server.models / "default", tmp_path / "ran"
        good = (folder / "v1.joblib").read_bytes()
        assert joblib.load(folder / "v1.joblib")["format"] == 2

        def sealed(value):
            return pickle.dumps(value) + hashlib.sha256(pickle.dumps(value)).digest()

        flipped = good[:700] + bytes([good[700] ^ 1]) + good[701:]
        for version, data in enumerate(
            [
                good[:-40],
                flipped,
                pickle.dumps(Runs(witness)),
                sealed(Runs(witness)),
                sealed({"format": 99}),
            ],
            1,
        ):
            (folder / f"v{version}.joblib").write_bytes(data)
        (folder / "v6.joblib").unlink()
        (server.models / "stray").write_text("x")
        for version in range(1, 7):
            refused(server.send("/predict", [[1]], version=version), "damaged_model", status=503)
            refused(
                server.http.put("/models/default/live", json={"version": version}),
                "damaged_model",
                status=503,
            )
        assert not witness.exists()
        assert server.predict([[1]])["version"] == 7

        (folder / "state.json").unlink()  # training anew must not take the versions for strays
        refused(server.send("/train", BASE_X, labels=BASE_Y), "damaged_model", status=503)
        assert (folder / "v7.joblib").exists()


def test_a_state_that_has_long_been_cached_is_seen_to_change(server):
    for _ in range(2):
        server.train(BASE_X, BASE_Y)
    os.utime(server.models / "default" / "state.json", (1e9, 1e9))
    elsewhere = Registry(server.models, cache_bytes=10**6)
    assert [elsewhere.load("default", None).version for _ in range(2)] == [2, 2]
    server.http.put("/models/default/live", json={"version": 1})
    assert elsewhere.load("default", None).version == 1


def test_restoring_an_older_state_loses_no_version(server):
    server.train(BASE_X, BASE_Y)
    backup = (state := server.models / "default" / "state.json").read_bytes()
    later = [server.train(BASE_X, BASE_Y, regularization=r)["coefficients"] for r in (2, 3)]
    state.write_bytes(backup)
    assert server.train(BASE_X, BASE_Y[::-1])["version"] == 4
    assert [
        server.http.get(f"/models/default/versions/{v}").json()["coefficients"] for v in (2, 3)
    ] == later


def test_repeating_a_deletion_that_a_crash_cut_short_finishes_it(server):
    server.train(BASE_X, BASE_Y)
    stored = (file := server.models / "default" / "v1.joblib").read_bytes()
    expect(server.http.delete("/models/default"), 204)
    file.write_bytes(stored)
    refused(server.http.delete("/models/default"), "unknown_model", status=404)
    assert not file.exists()


def test_an_oversized_promotion_is_told_what_its_body_should_be(server):
    reply = server.http.put("/models/default/live", content=b" " * (2 << 20))
    refused(reply, "body_too_large", '{"version": 1}', status=413)


def test_the_cache_keeps_to_its_bound(server):
    versions = [server.train(BASE_X, BASE_Y)["version"] for _ in range(6)]
    registry = Registry(server.models, cache_bytes=20_000)
    first = [registry.load("default", version) for version in versions]
    assert registry.load("default", versions[-1]) is first[-1]
    assert registry.load("default", versions[0]) is not first[0]


def test_every_worker_answers_with_the_new_state_under_load(tmp_path):
    with Server(tmp_path, workers=2) as server, ThreadPoolExecutor(6) as pool:
        trained = pool.map(lambda labels: server.train(BASE_X, labels), [BASE_Y, BASE_Y[::-1]] * 2)
        rising = {model["version"]: model["coefficients"][1]["estimate"] > 0 for model in trained}
        assert sorted(rising) == [1, 2, 3, 4]
        running = True

        def ask():
            reply = expect(server.send("/predict", [[8]], {"Connection": "close"}), 200)
            assert reply["predictions"] == [rising[reply["version"]]]
            return reply["version"]

        def load():
            for _ in range(50_000):
                if running:
                    ask()

        loads = [pool.submit(load) for _ in range(3)]
        try:
            for turn in range(100):
                version = 1 + turn % 4
                expect(server.http.put("/models/default/live", json={"version": version}), 200)
                assert {ask() for _ in range(4)} == {version}
        finally:
            running = False
        for future in loads:
            future.result()
        expect(server.http.delete("/models/default"), 204)
        assert {
            server.send("/predict", [[8]], {"Connection": "close"}).status_code for _ in range(20)
        } == {404}
