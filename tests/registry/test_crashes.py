"""Hard kills and a full disk. LOGITD_TEST_ROUNDS=25 makes it 200 kills."""

import fcntl
import os
import random
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from app import disk
from tests.server import Server, expect
from tests.support import BASE_X, BASE_Y, ROUNDS, problem, refused


class Ledger:
    """What the service has acknowledged, and what it was asked when it died."""

    def __init__(self, name):
        self.name, self.luck = name, random.Random(name)
        self.kept, self.gone, self.lives, self.highest = {}, set(), set(), 0

    def churn(self, server, started):
        try:
            for _ in range(10_000):
                self.act(server)
                started.set()
        except httpx.TransportError:
            return

    def act(self, server):
        spare = sorted(self.kept.keys() - self.lives)
        action = self.luck.choice(["promote", "delete", "train"]) if spare else "train"
        if action == "train":
            model = server.train(
                BASE_X, BASE_Y, model=self.name, promote=False, regularization=self.luck.random()
            )
            assert model["version"] > self.highest
            self.highest = model["version"]
            self.kept[model["version"]] = model["coefficients"]
            self.lives = {model["version"]} if model["live"] else self.lives
        elif action == "promote":
            self.lives.add(version := self.luck.choice(spare))
            expect(server.http.put(f"/models/{self.name}/live", json={"version": version}), 200)
            self.lives = {version}
        else:
            del self.kept[version := self.luck.choice(spare)]
            expect(server.http.delete(f"/models/{self.name}/versions/{version}"), 204)
            self.gone.add(version)

    def audit(self, server):
        (state,) = (
            m for m in server.http.get("/models").json()["models"] if m["model"] == self.name
        )
        assert self.kept.keys() <= set(state["versions"])
        assert not self.gone & set(state["versions"])
        assert state["live_version"] in self.lives
        self.lives = {state["live_version"]}
        for version in state["versions"]:
            found = expect(server.http.get(f"/models/{self.name}/versions/{version}"), 200)[
                "coefficients"
            ]
            assert self.kept.setdefault(version, found) == found
            server.predict([[1]], model=self.name, version=version)


def test_hard_kills_lose_no_acknowledged_version_and_list_no_broken_one(tmp_path):
    ledgers, luck = [Ledger(name) for name in ("a", "b", "c")], random.Random(0)
    for kill in range(8 * ROUNDS + 1):
        with Server(tmp_path) as server, ThreadPoolExecutor(3) as pool:
            for ledger in ledgers:
                (ledger.audit if kill else ledger.act)(server)
            assert {job["state"] for job in server.jobs()} <= {"succeeded", "failed"}
            started = [threading.Event() for _ in ledgers]
            runs = [
                pool.submit(ledger.churn, server, own)
                for ledger, own in zip(ledgers, started, strict=True)
            ]
            assert all(event.wait(30) for event in started)
            threading.Event().wait(luck.uniform(0, 0.15))
            server.kill()
            for run in runs:
                run.result()


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("needs the right to mount a small file system")
    yield folder
    subprocess.run(["umount", folder], check=True)


def test_a_full_disk_loses_nothing(tmp_path, small_disk):
    x, y = problem(40, 100)
    with Server(tmp_path, models_dir=small_disk) as server:
        expected = server.train(x, y)["coefficients"]
        enough = (small_disk / "default" / "v1.joblib").stat().st_size + 8 * 4_096
        for room in range(0, enough, 4_096):  # so that the disk fills at every step of a training
            filler = small_disk / "filler"
            filler.write_bytes(bytes(max(os.statvfs(small_disk).f_bavail * 4_096 - room, 0)))
            before = server.http.get("/models").json()["models"][0]["versions"]
            response = server.send("/train", x, labels=y)
            if response.status_code != 201:
                refused(response, "storage_failed", "No space", status=503)
            assert (response.status_code, room) != (201, 0)
            versions = server.http.get("/models").json()["models"][0]["versions"]
            assert len(versions) == len(before) + response.is_success
            assert server.http.get("/models/default").json()["coefficients"] == expected
            assert server.http.get("/jobs").json()["jobs"][0]["state"] in ("succeeded", "failed")
            filler.unlink()
        assert len(versions) > 1


# Every Python process of the server loads this, and a helper dies as soon as a version is stored.
DIE_AFTER_STORING = """
import os, signal
from app.registry.store import Registry
add = Registry.add
def add_and_die(*arguments):
    add(*arguments)
    os.kill(VICTIM, signal.SIGKILL)
Registry.add = add_and_die
"""


@pytest.mark.parametrize("victim", ["os.getpid()", "0"], ids=["the helper", "the whole server"])
def test_a_job_killed_just_after_storing_reads_succeeded(tmp_path, monkeypatch, victim):
    (tmp_path / "sitecustomize.py").write_text(DIE_AFTER_STORING.replace("VICTIM", victim))
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        with Server(tmp_path) as server:  # which has a process group of its own
            if victim == "0":
                with pytest.raises(httpx.TransportError):
                    server.train(BASE_X, BASE_Y)
            else:
                assert server.train(BASE_X, BASE_Y)["live"]
    with Server(tmp_path) as server:
        assert [(job["state"], job["version"]) for job in server.jobs()] == [("succeeded", 1)]
        server.train(BASE_X, BASE_Y)
        assert [job["version"] for job in server.jobs()] == [2, 1]


def test_writes_reach_the_drive_where_fsync_stops_short(tmp_path, monkeypatch):
    flushed = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)  # as on macOS
    monkeypatch.setattr(fcntl, "fcntl", lambda fd, order: flushed.append((os.fstat(fd), order)))
    disk.write_atomically(tmp_path / "file", b"1")
    assert [(found.st_ino, order) for found, order in flushed] == [
        (path.stat().st_ino, 51) for path in (tmp_path / "file", tmp_path)
    ]
