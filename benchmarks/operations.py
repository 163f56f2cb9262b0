"""How the service behaves while it runs: python -m benchmarks.operations [words]"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import psutil

from benchmarks.common import MB, best_time, chosen, head, line, mixed_frame, ms, numbers_frame
from benchmarks.load import JSON, as_json, load, post
from tests.server import Server, wait_for
from tests.support import saved

FRAME = numbers_frame(2_000, 30)
ONE_ROW = {"features": FRAME.to_numpy()[:1, :30].tolist()}
WITHOUT_METRICS = """
from app.api.metrics import Metrics
from app.cli.main import main
Metrics.count_request = Metrics.count_rows = lambda *_: None
main(["serve"])
"""


def trained(folder, **settings):
    server = Server(folder, **settings)
    server.train(saved(FRAME, "csv"), target="y")
    return server


def send_batches(server, body, kind, until):
    # This thread stands for a client on another machine, so it takes only spare CPU time.
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    batches = 0
    while not until.done() and batches < 100:
        post(server, "/predict", body, kind=kind)
        batches += 1
    return batches


def latency(folder):
    big = numbers_frame(175_000, 30)
    with trained(folder) as server, ThreadPoolExecutor() as pool:

        def p99():
            return statistics.median(
                load(server.url, as_json("/predict", ONE_ROW), 2, 1).p99_ms for _ in range(3)
            )

        line("one-row p99, idle", f"{(idle := p99()):.2f} ms")
        key = server.send(
            "/jobs", saved(big, "parquet"), target="y", solver="gd", epochs=100_000
        ).json()["id"]
        wait_for(lambda: server.job(key)["progress"])
        line("during a long training", f"{(busy := p99()):.2f} ms, {busy / idle:.1f}× idle")
        server.http.delete(f"/jobs/{key}")
        bodies = {
            "text/csv": saved(big, "csv"),
            "application/json": as_json("", {"features": big.to_numpy()[:, :30].copy("C")}).body,
        }
        for kind, body in bodies.items():
            measuring = pool.submit(p99)
            with ThreadPoolExecutor(1) as sender:
                batches = sender.submit(send_batches, server, body, kind, measuring).result()
            busy = measuring.result()
            line(
                f"during {batches} batches of {len(body) / MB:.0f} MB, {kind}",
                f"{busy:.2f} ms, {busy / idle:.1f}× idle",
            )


def busy_machine(folder):
    """The busy processes share the server's session, as a new one would shield it from them."""
    with trained(folder) as server:
        train = partial(post, server, "/train?target=y", saved(numbers_frame(20_000, 30), "csv"))

        def median_time():
            return statistics.median(best_time(train, 0, 1)[0] for _ in range(9))

        idle, spin = median_time(), [sys.executable, "-c", "while True: pass"]
        spinners = [subprocess.Popen(spin) for _ in os.sched_getaffinity(0)]
        try:
            busy = median_time()
        finally:
            for spinner in spinners:
                spinner.kill()
                spinner.wait()
    line(
        "a training, idle and beside one busy process per core",
        f"{ms(idle)} ms, {ms(busy)} ms, {busy / idle:.1f}× idle",
    )


def small_behind_large(folder):
    large = saved(numbers_frame(175_000, 30), "csv")
    with trained(folder) as server:
        small = partial(post, server, "/predict", saved(FRAME[:100], "csv"))
        line("a file of 100 rows, idle", f"{ms(best_time(small)[0])} ms")
        with ExitStack() as callers:
            for _ in range(4):
                callers.enter_context(server.begin("/predict?explain=30", large))
            first, later = (best_time(small, 0, 1)[0] for _ in range(2))
            line(
                "behind four slow batches of 99 MB: the first, which starts a helper, and the next",
                f"{ms(first)} ms, {ms(later)} ms",
            )
        time.sleep(3)
        used = sum(helper.cpu_percent(0.5) for helper in server.helpers())
        line("helpers' CPU use 3 s after those batches' callers have gone", f"{used:.0f}%")


def memory_limit(folder):
    big = numbers_frame(175_000, 30)
    rows = as_json("", {"features": big.to_numpy()[:, :30].copy("C")}).body
    calls = [("/train?target=y&model=other", saved(big, "csv"))] + 3 * [
        ("/predict", rows, JSON, JSON)
    ]
    with trained(folder, max_memory_mb=900) as server, ThreadPoolExecutor(4) as pool:
        peak, _ = server.peak_memory(lambda: list(pool.map(lambda c: post(server, *c), calls)))
    line(
        "all processes under a limit of 900 MB, with a training and three batches of 100 MB",
        f"{peak / MB:.0f} MB",
    )


def large_reply(folder):
    with trained(folder) as server:
        idle, _ = server.peak_memory(partial(post, server, "/predict", saved(FRAME, "csv")))
        table = saved(numbers_frame(175_000, 30), "csv")
        peak, size = server.peak_memory(partial(post, server, "/predict?explain=30", table))
    line(f"memory above idle for a reply of {size / MB:.0f} MB", f"{(peak - idle) / MB:.0f} MB")


def memory(folder):
    with trained(folder) as server:
        worker, request = psutil.Process(server.process.pid), as_json("/predict", ONE_ROW)
        load(server.url, request, 2)
        before, requests = worker.memory_info().rss / MB, 0
        for _ in range(100):
            if requests < 10**6:
                requests += load(server.url, request, 10).requests
        line(
            f"worker's memory before and after {requests:,} requests",
            f"{before:.1f} MB, {worker.memory_info().rss / MB:.1f} MB",
        )


def overhead(folder):
    request = as_json("/predict", ONE_ROW, Authorization="Bearer " + "k" * 32)
    with (
        trained(folder, api_key="k" * 32) as guarded,
        Server(folder, [sys.executable, "-c", WITHOUT_METRICS]) as bare,
    ):
        time.sleep(2)
        rates = [
            [load(server.url, request, 1).rate for server in (guarded, bare)] for _ in range(9)
        ]
    line(
        "request rate lost to keys and metrics",
        f"{1 - statistics.median(a / b for a, b in rates):.1%}",
    )


def many_models(folder):
    with trained(folder) as server:
        for _ in range(19):
            server.train(ONE_ROW["features"] * 2, [0, 1], model="m0")
        server.train(saved(FRAME, "csv"), target="y", model="m0")
    made = 1
    for count in (100, 1_000):
        for index in range(made, count):
            shutil.copytree(server.models / "m0", server.models / f"m{index}")
        made, began = count, time.perf_counter()
        with Server(folder) as server:
            server.predict(ONE_ROW["features"], model="m99")
            start = time.perf_counter() - began
            listing, _ = best_time(partial(server.http.get, "/models"))
            line(
                f"{count:,} models of 20 versions: start to first prediction; GET /models",
                f"{start:.2f} s; {ms(listing)} ms",
            )


def interfaces(folder):
    with Server(folder) as server:
        for rows in (10_000, 100_000):
            (file := Path(folder) / "table.csv").write_bytes(saved(mixed_frame(rows), "csv"))
            commands = {
                "train": [file, "--target", "y"],
                "predict": [file],
                "evaluate": [file],
                "models": [],
                "promote": ["default", "1"],
                "--help": [],
            }
            seconds = [
                best_time(partial(run_command, server, name, *rest), 1)[0]
                for name, rest in commands.items()
            ]
            line(
                f"`logitd` {', '.join(commands)}; {rows:,} rows",
                ", ".join(f"{s:.2f}" for s in seconds) + " s",
            )
            evaluating, _ = best_time(
                partial(post, server, "/models/default/evaluate", file.read_bytes()), 1
            )
            line(f"evaluate over HTTP, {rows:,} rows", f"{ms(evaluating)} ms")
        plots = ("odds", "effect", "confusion", "roc", "calibration", "scores", "loss")
        for turn in ("first", "later"):
            began = time.perf_counter()
            for plot in plots:
                server.http.get(f"/models/default/versions/1/plots/{plot}").raise_for_status()
            line(f"a model page's seven plots, {turn}", f"{time.perf_counter() - began:.2f} s")


def run_command(server, *arguments):
    url = [] if arguments == ("--help",) else ["--url", server.url]
    subprocess.run([sys.executable, "-m", "app", *arguments, *url], check=True, capture_output=True)


if __name__ == "__main__":
    head("what", "measured")
    cases = (latency, busy_machine, small_behind_large, memory_limit, large_reply)
    cases += (memory, overhead, many_models, interfaces)
    for case in chosen({case.__name__: case for case in cases}).values():
        with tempfile.TemporaryDirectory() as home:
            case(home)
