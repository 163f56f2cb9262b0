import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from app.jobs import store
from tests.server import Server, expect, is_gone, wait_for
from tests.support import BASE_X, BASE_Y, ENDLESS, refused


def start(server, body=ENDLESS):
    return expect(server.http.post("/jobs", json=body), 202)["id"]


def is_idle(process):
    try:
        return process.cpu_percent(0.3) == 0
    except psutil.NoSuchProcess:
        return True


def running(server):
    key = start(server)
    wait_for(lambda: server.job(key)["progress"] > 0)
    return key


def test_a_job_stores_its_version_or_says_why_not(server):
    response = server.send("/jobs", BASE_X, labels=BASE_Y, model="later")
    assert response.headers["Location"] == f"/jobs/{response.json()['id']}"
    job = server.finished(response.json()["id"])
    assert (job["state"], job["progress"], job["model"], job["error"]) == (
        "succeeded",
        1,
        "later",
        None,
    )
    assert server.predict([[1]], model="later")["version"] == job["version"]
    assert server.http.get("/jobs").json()["jobs"][0] == job
    refused(server.http.delete(f"/jobs/{job['id']}"), "job_finished", status=409)
    refused(server.http.get("/jobs/nothing"), "unknown_job", status=404)

    failed = server.finished(start(server, {"features": BASE_X, "labels": [1] * 8}))
    assert (failed["state"], failed["error"]["code"]) == ("failed", "one_class")
    refused(server.send("/jobs", "x,y\n", target="y", solvr="gd"), "unknown_option")


def test_the_queue_is_bounded_and_cancel_stops_the_work_from_any_worker(tmp_path):
    with (
        Server(tmp_path, max_queued_jobs=2) as server,
        Server(tmp_path) as other,
        ThreadPoolExecutor() as pool,
    ):
        first = running(server)
        (helper,) = server.helpers()
        waiter = pool.submit(server.send, "/train", BASE_X, labels=BASE_Y)
        second = wait_for(lambda: (jobs := other.http.get("/jobs").json()["jobs"])[1:] and jobs[0])
        third = start(other, {"features": BASE_X, "labels": BASE_Y})
        assert (second["state"], server.job(third)["state"]) == ("queued", "queued")
        refused(server.send("/train", BASE_X, labels=BASE_Y), "queue_full", status=429)
        assert server.http.get("/health").is_success

        assert expect(other.http.delete(f"/jobs/{second['id']}"), 200)["state"] == "cancelled"
        refused(waiter.result(30), "cancelled", status=409)
        expect(other.http.delete(f"/jobs/{first}"), 200)
        wait_for(lambda: is_idle(helper))
        assert server.finished(third)["version"] == 1
        assert server.job(first)["state"] == "cancelled"


def test_when_a_training_process_dies_the_next_job_runs(tmp_path):
    with Server(tmp_path) as server:
        key, following = running(server), start(server, {"features": BASE_X, "labels": BASE_Y})
        server.helpers()[0].kill()
        assert server.finished(key)["error"]["code"] == "process_died"
        assert server.finished(following)["state"] == "succeeded"
        for helper in server.helpers():  # and one that dies while idle costs nothing
            helper.kill()
            wait_for(lambda helper=helper: is_gone(helper))
        server.train(BASE_X, BASE_Y)


def test_work_past_the_memory_limit_is_stopped(tmp_path):
    with Server(tmp_path, max_memory_mb=300) as server:
        wide = np.random.default_rng(0).random((50, 5_000))
        response = server.send("/train", wide, labels=np.arange(50) % 2, regularization=0)
        refused(response, "memory_limit", "LOGITD_MAX_MEMORY_MB", status=413)
        server.train(BASE_X, BASE_Y)


@pytest.mark.parametrize("workers", [1, 2])
def test_no_process_outlives_a_hard_kill_and_the_job_reads_failed(tmp_path, workers):
    with Server(tmp_path, workers=workers) as server:
        key, children = running(server), server.children()
        server.process.kill()
        wait_for(lambda: all(map(is_gone, children)), 20)
    with Server(tmp_path) as server:
        assert (server.job(key)["state"], server.job(key)["error"]["code"]) == (
            "failed",
            "interrupted",
        )
        assert server.train(BASE_X, BASE_Y)["version"] == 1


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_finishes_requests_in_flight(tmp_path, workers):
    with Server(tmp_path, workers=workers) as server, ThreadPoolExecutor() as pool:
        training = pool.submit(server.train, BASE_X, BASE_Y, solver="gd", epochs=20_000)
        wait_for(lambda: any(job["progress"] for job in server.http.get("/jobs").json()["jobs"]))
        children = server.children()
        os.killpg(server.process.pid, signal.SIGTERM)
        assert training.result()["version"] == 1
        server.process.wait(30)
        wait_for(lambda: all(map(is_gone, children)), 20)
    assert "Traceback" not in server.log.read_text()


def test_old_jobs_are_pruned_but_never_unfinished_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "KEPT_JOBS", 3)
    jobs = store.JobStore(tmp_path, 5, lambda *_: None)
    first, ticket = jobs.create("m")
    with ticket:
        for _ in range(6):
            jobs.create("m")[1].close()
        assert [job.state for job in jobs.all()] == ["failed"] * 3 + ["queued"]
        later = time.time_ns() + 8 * 24 * 3_600 * 10**9
        monkeypatch.setattr(time, "time_ns", lambda: later)
        jobs.create("m")[1].close()
        assert [job.id == first.id for job in jobs.all()] == [False, True]
