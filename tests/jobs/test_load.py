"""How helpers share the machine: with other programs, with predictions, and with each other."""

import io
import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import orjson
import psutil
import pytest

from app.limits import MB
from app.service.calls import Call
from tests.server import Server, expect, is_gone, reply_on, wait_for
from tests.support import BASE_X, BASE_Y, ENDLESS, problem, refused

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's scheduler and /proc")

JSON = "application/json"
LONG_BATCH = "/predict?explain=1", b"column_1\n" + b"1.25\n" * 3_000_000


def at_work(server):
    """The helpers that have taken a call, and so hold its nameless files."""

    def holds_a_file(helper):
        with suppress(OSError):
            return any(
                "(deleted)" in os.readlink(f) for f in Path(f"/proc/{helper.pid}/fd").iterdir()
            )

    return list(filter(holds_a_file, server.helpers()))


@on_linux
def test_a_helper_has_a_fair_share_and_leaves_a_core_only_while_predictions_come(server):
    server.train(BASE_X, BASE_Y)
    cores, key = os.sched_getaffinity(0), expect(server.send("/jobs", **ENDLESS), 202)["id"]
    wait_for(lambda: server.job(key)["progress"])

    def fewest_cores():
        threads = [thread.id for helper in server.helpers() for thread in helper.threads()]
        return min(len(os.sched_getaffinity(thread)) for thread in threads)

    try:
        for helper in server.helpers():
            assert helper.nice() == psutil.Process().nice()
            assert os.sched_getscheduler(helper.pid) == os.sched_getscheduler(0)
        wait_for(lambda: server.predict([[1]]) and fewest_cores() == max(len(cores) - 1, 1))
        wait_for(lambda: server.job(key) and fewest_cores() == len(cores))
    finally:
        server.http.delete(f"/jobs/{key}")


def test_arrows_threads_follow_the_cpu_quota():
    program = "import pyarrow as p, app.service.helper as h; h.prepare(); print(p.cpu_count())"
    quota = os.environ | {"LOKY_MAX_CPU_COUNT": "1"}  # joblib reads it beside a container's quota
    assert subprocess.check_output([sys.executable, "-c", program], env=quota) == b"1\n"


def test_a_training_whose_caller_has_gone_is_cancelled(tmp_path):
    with Server(tmp_path) as server:
        with server.begin("/train", orjson.dumps(ENDLESS), kind=JSON):
            wait_for(lambda: any(job["progress"] for job in server.jobs()))
            with server.begin("/train?target=y", b"x,y\n1,0\n2,1\n"):
                wait_for(lambda: len(server.jobs()) == 2)
            wait_for(lambda: server.jobs()[0]["state"] == "cancelled")
            (helper,) = server.helpers()
        wait_for(lambda: is_gone(helper))
        assert [job["state"] for job in server.jobs()] == ["cancelled"] * 2
        assert server.train(BASE_X, BASE_Y)["version"] == 1


def test_a_training_past_the_time_limit_fails_and_the_queue_moves_on(tmp_path):
    with Server(tmp_path, max_training_seconds=5) as server, ThreadPoolExecutor() as pool:
        endless = pool.submit(server.send, "/train", **ENDLESS)
        wait_for(server.jobs)
        assert server.train(BASE_X, BASE_Y)["version"] == 1
        refused(endless.result(), "time_limit", "LOGITD_MAX_TRAINING_SECONDS", status=413)


@on_linux
def test_large_batches_hold_up_no_small_one_and_stop_when_their_callers_go(tmp_path):
    with Server(tmp_path) as server:
        server.train(BASE_X, BASE_Y)
        with ExitStack() as callers:
            for _ in range(3):
                callers.enter_context(server.begin(*LONG_BATCH))
            helpers = wait_for(lambda: len(found := at_work(server)) == 2 and found)
            for helper in helpers:  # so these batches never end
                helper.send_signal(signal.SIGSTOP)
            assert server.predict("column_1\n1\n")["predictions"] == [0]
        wait_for(lambda: all(map(is_gone, helpers)))
        gone = 'count{method="POST",route="/predict",status="499"} 3'
        wait_for(lambda: gone in server.http.get("/metrics").text)


@pytest.mark.parametrize(("workers", "limit"), [(1, 600), (2, 720)])
def test_the_memory_limit_holds_for_the_service_and_work_waits(tmp_path, workers, limit):
    x, y = problem(70_000, 30)
    body = orjson.dumps({"features": x}, option=orjson.OPT_SERIALIZE_NUMPY)
    wide = orjson.dumps({"features": x[:, :1].tolist() * 3, "model": "narrow", "explain": 1})

    def rush():
        with ThreadPoolExecutor(6) as pool:
            training = pool.submit(server.train, x, y, model="other")
            calls = [
                pool.submit(lambda own: reply_on(server.begin("/predict", own, kind=JSON)), own)
                for own in (body, wide, body, wide)
            ]
        return [training.result()["version"], *(call.result().status_code for call in calls)]

    with Server(tmp_path, workers=workers, max_memory_mb=limit) as server:
        server.train(x[:100], y[:100])
        server.train(BASE_X, BASE_Y, model="narrow")
        peak, results = server.peak_memory(rush)
    assert results == [1, 200, 200, 200, 200]
    assert peak < 1.1 * limit * MB


@pytest.mark.parametrize("accept", [JSON, "text/csv"])
def test_a_large_reply_is_not_held_in_memory(tmp_path, accept):
    def size_of_reply():
        headers = {"Content-Type": "text/csv", "Accept": accept}
        with server.http.stream("POST", "/predict", content=body, headers=headers) as response:
            return sum(map(len, response.raise_for_status().iter_raw()))

    body = b"column_1\n" + b"1.25\n" * 200_000
    with Server(tmp_path) as server:
        server.train(np.arange(200)[:, None] % 7, np.arange(200) % 50, validation_fraction=0)
        idle, _ = server.peak_memory(lambda: server.predict("column_1\n1\n"))
        peak, size = server.peak_memory(size_of_reply)
    assert size > 150 * MB
    assert peak - idle < size


def test_readers_of_an_upload_share_no_offset(monkeypatch):
    def open_as_on_macos(path, *arguments, **options):
        shared = str(path).startswith("/dev/fd/")
        return real(os.dup(int(str(path)[8:])) if shared else path, *arguments, **options)

    real = io.open
    monkeypatch.setattr(io, "open", open_as_on_macos)
    data = np.random.default_rng(0).bytes(MB)
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.flush()
        call = Call(False, (), file.fileno(), {})
        with call.open() as first, call.open() as second:
            start = first.read(100_000)
            second.seek(-10, os.SEEK_END)
            assert (second.read(), call.read(), start + first.read()) == (data[-10:], data, data)
