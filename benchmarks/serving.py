"""One worker of each server under wrk: python -m benchmarks.serving [servers]

All serve the same two models, and every answer is checked against ours first.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import psutil

from benchmarks.common import MB, chosen, head, line, mixed_frame, numbers_frame, times
from benchmarks.load import Request, as_json, load
from benchmarks.peers.environments import PROGRAMS, program
from tests.server import Server, free_port, wait_for
from tests.support import records

NUMBERS, NAMED = numbers_frame(5_000, 30), mixed_frame(5_000).dropna()
X, ROWS = NUMBERS.drop(columns="y").to_numpy().copy("C"), records(NAMED.drop(columns="y"))
LENGTH = "Inference-Header-Content-Length"
ROUNDS = 4
WORK = [
    *(("numbers", rows) for rows in (1, 30, 100, 1_000)),
    *((kind, rows) for kind in ("named", "explain", "v2 json", "v2 binary") for rows in (1, 1_000)),
]


def tensors(kind, rows, **more):
    path, tensor = (
        "/v2/models/numbers/infer",
        {"name": "features", "shape": [rows, 30], "datatype": "FP64"},
    )
    if kind != "v2 binary":
        return as_json(path, {"inputs": [tensor | {"data": X[:rows].ravel()}], **more})
    tensor["parameters"] = {"binary_data_size": X[:rows].nbytes}
    text = as_json(path, {"inputs": [tensor], "parameters": {"binary_data_output": True}}).body
    headers = {LENGTH: str(len(text)), "Content-Type": "application/octet-stream"}
    return Request(path, text + X[:rows].tobytes(), headers)


def request_for(server, kind, rows):
    """None where the server does not do this work."""
    name, data = ("named", ROWS[:rows]) if kind == "named" else ("numbers", X[:rows])
    explain = {"explain": 3} if kind == "explain" else {}
    if kind.startswith("v2") and server in ("logitd", "KServe"):
        return tensors(kind, rows)
    if server == "logitd":
        return as_json("/predict", {"model": name, "features": data, **explain})
    if server == "MLServer" and kind in ("numbers", "v2 json"):
        return tensors(kind, rows, outputs=[{"name": "predict_proba"}])
    if server == "MLServer" and kind == "named":
        inputs = [
            {"name": key, "shape": [rows, 1], "data": [row[key] for row in data]}
            | (
                {"datatype": "BYTES", "parameters": {"content_type": "str"}}
                if key[0] == "c"
                else {"datatype": "FP64"}
            )
            for key in data[0]
        ]
        body = {
            "inputs": inputs,
            "parameters": {"content_type": "pd"},
            "outputs": [{"name": "predict_proba"}],
        }
        return as_json("/v2/models/named/infer", body)
    if kind.startswith("v2") or (explain and server != "FastAPI"):
        return None
    if server == "KServe":
        return as_json(f"/v1/models/{name}:predict", {"instances": data})
    return as_json(f"/{name}", {"features": data, **explain})


def probabilities(response, rows):
    assert response.is_success, response.text[:500]
    if LENGTH in response.headers:
        return np.frombuffer(response.content[-16 * rows :])
    reply = response.json()
    return np.ravel(reply["outputs"][-1]["data"] if "outputs" in reply else reply["probabilities"])


def mlserver(folder, port):
    settings = {
        "host": "127.0.0.1",
        "http_port": port,
        "grpc_port": free_port(),
        "parallel_workers": 0,
    }
    settings |= {"debug": False, "metrics_endpoint": None, "gzip_enabled": False}
    (folder / "settings.json").write_text(json.dumps(settings))
    for name in ("numbers", "named"):
        (folder / name).mkdir(exist_ok=True)
        model = {
            "name": name,
            "implementation": "mlserver_sklearn.SKLearnModel",
            "parameters": {"uri": str(folder / f"{name}.joblib")},
        }
        (folder / name / "model-settings.json").write_text(json.dumps(model))
    return [program("mlserver", "mlserver"), "start", "."]


SERVERS = {
    "logitd": lambda folder, port: [sys.executable, "-m", "app", "serve", "--port", port],
    "FastAPI": lambda folder, port: [
        sys.executable,
        "-m",
        "uvicorn",
        "with_fastapi:app",
        "--port",
        port,
        "--no-access-log",
        "--no-proxy-headers",
    ],
    "KServe": lambda folder, port: [
        program("kserve"),
        PROGRAMS / "with_kserve.py",
        "--http_port",
        port,
        "--enable_grpc",
        "false",
        "--enable_latency_logging",
        "false",
        "--configure_logging",
        "false",
    ],
    "MLServer": mlserver,
    "BentoML": lambda folder, port: [
        program("bentoml", "bentoml"),
        "serve",
        "with_bentoml:Scorer",
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "--do-not-track",
    ],
}


@contextmanager
def started(name, folder):
    """The server's address, seconds to its first prediction, and its processes."""
    port, first = free_port(), request_for(name, "numbers", 1)
    url, command = f"http://127.0.0.1:{port}", list(map(str, SERVERS[name](folder, port)))
    env = os.environ | {
        "PYTHONPATH": str(PROGRAMS),
        "BENTOML_DO_NOT_TRACK": "true",
        "BENTOML_HOME": str(folder),
    }
    if name != "logitd":
        env["OMP_NUM_THREADS"] = env["OPENBLAS_NUM_THREADS"] = "1"
        subprocess.run(
            [Path(command[0]).with_name("python"), PROGRAMS / "pipelines.py"],
            cwd=folder,
            check=True,
        )

    def answers():
        with suppress(httpx.TransportError):
            return first.send(url).is_success

    with (folder / f"{name}.log").open("wb") as log:
        began = time.perf_counter()
        process = psutil.Popen(
            command, cwd=folder, env=env, stdout=log, stderr=log, process_group=0
        )
    try:
        wait_for(answers)
        yield url, time.perf_counter() - began, process
    finally:
        for own in (process, *process.children(recursive=True)):  # BentoML's leave the group
            with suppress(psutil.NoSuchProcess):
                own.kill()
        process.wait()


def footprint(name, seconds, process):
    """Seconds to start, and the idle memory of the worker and of all its family."""
    time.sleep(2)
    family = [process, *process.children(recursive=True)]
    worker = process if name == "logitd" else max(family, key=lambda p: p.memory_info().rss)
    return seconds, worker.memory_info().rss / MB, sum(p.memory_info().rss for p in family) / MB


def race(urls, work):
    """Each server's best run. They take turns, so that a slow minute falls on all alike."""
    requests = {name: request for name in urls if (request := request_for(name, *work))}
    answers = [probabilities(sent.send(urls[name]), work[1]) for name, sent in requests.items()]
    assert np.ptp(answers, axis=0).max() < 1e-5, work
    rounds = [{n: load(urls[n], sent, 1) for n, sent in requests.items()} for _ in range(ROUNDS)]
    return {n: max((runs[n] for runs in rounds), key=lambda run: run.rate) for n in requests}


def main():
    idle, urls = {}, {}
    with tempfile.TemporaryDirectory() as home, ExitStack() as running:
        folder = Path(home)
        with Server(folder) as server:
            for name, frame in (("numbers", NUMBERS), ("named", NAMED)):
                frame.to_csv(folder / f"{name}.csv", index=False)
                server.train((folder / f"{name}.csv").read_bytes(), target="y", model=name)
        for name in dict.fromkeys(["logitd", *chosen(SERVERS)]):
            urls[name], *began = running.enter_context(started(name, folder))
            idle[name] = footprint(name, *began)
        results = {work: race(urls, work) for work in WORK}
    head("requests a second", *urls, "over FastAPI", "over the best model server")
    for work, runs in results.items():
        rates = {name: run.rate for name, run in runs.items()}
        servers = max(
            (rate for name, rate in rates.items() if name not in ("logitd", "FastAPI")), default=0
        )
        ratios = [
            times(rates["logitd"] / rate) if rate else ""
            for rate in (rates.get("FastAPI"), servers)
        ]
        line(
            f"{work[0]}, {work[1]:,}",
            *(f"{rates[name]:,.0f}" if name in rates else "" for name in urls),
            *ratios,
        )
    head("", *urls)
    line("p99 of 1 row, ms", *(f"{run.p99_ms:.2f}" for run in results[WORK[0]].values()))
    line("start to first prediction, s", *(f"{own[0]:.2f}" for own in idle.values()))
    line("idle worker, MB", *(f"{own[1]:.0f}" for own in idle.values()))
    line("with all its other processes, MB", *(f"{own[2]:.0f}" for own in idle.values()))


if __name__ == "__main__":
    main()
