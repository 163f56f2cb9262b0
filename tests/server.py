"""A real logitd process on loopback, for tests and benchmarks."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPResponse
from pathlib import Path

import httpx
import orjson
import psutil

PYTHON = os.environ.get("LOGITD_TEST_PYTHON", sys.executable)
"""Runs the servers under test; scripts/lowest gives one with the oldest libraries allowed."""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)
    return result


def answers(url):
    try:
        return httpx.get(url, verify=False, trust_env=False).is_success
    except httpx.TransportError:
        return False


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Server:
    def __init__(self, folder, command=None, cwd=None, **settings):
        self.folder, self.port = Path(folder), free_port()
        self.models, self.log = self.folder / "models", self.folder / "server.log"
        self.url = f"http://127.0.0.1:{self.port}"
        self.folder.mkdir(parents=True, exist_ok=True)
        settings = {"models_dir": self.models, "port": self.port, **settings}
        env = {k: v for k, v in os.environ.items() if not k.startswith("LOGITD_")}
        env |= {f"LOGITD_{name.upper()}": str(value) for name, value in settings.items()}
        command = [
            part.format(port=self.port) for part in command or [PYTHON, "-m", "app", "serve"]
        ]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                command, env=env, cwd=cwd, stdout=log, stderr=log, process_group=0
            )
        wait_for(lambda: self.process.poll() is not None or answers(f"{self.url}/health"))
        assert self.process.poll() is None, self.log.read_text()
        headers = (
            {"Authorization": f"Bearer {settings['api_key']}"} if "api_key" in settings else {}
        )
        self.http = httpx.Client(
            base_url=self.url, timeout=300, headers=headers, verify=False, trust_env=False
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        self.kill()

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def helpers(self):
        found = []
        for child in self.children():
            with contextlib.suppress(psutil.NoSuchProcess):
                found += [child] * ("app.jobs.child" in " ".join(child.cmdline()))
        return found

    def peak_memory(self, call):
        """The most bytes that all its processes hold during the call, and the call's result."""
        peak = 0
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(call)
            while not peak or not running.done():
                with contextlib.suppress(psutil.Error):
                    family = [psutil.Process(self.process.pid), *self.children()]
                    # One that is being started shows its parent's memory until it has its own.
                    sizes = {process.memory_info() for process in family}
                    peak = max(peak, sum(size.rss for size in sizes))
                time.sleep(0.01)
        return peak, running.result()

    def send(self, path, data=None, headers=None, **options):
        """`data` is a file's bytes or text, with the options in the query, or else JSON's rows."""
        if isinstance(data, bytes | str):
            return self.http.post(
                path,
                content=data,
                params=options,
                headers={"Content-Type": "text/csv", **(headers or {})},
            )
        body = options if data is None else {"features": data, **options}
        content = orjson.dumps(body, lambda array: array.tolist(), orjson.OPT_SERIALIZE_NUMPY)
        return self.http.post(
            path, content=content, headers={"Content-Type": "application/json", **(headers or {})}
        )

    def train(self, data=None, labels=None, **options):
        return expect(
            self.send("/train", data, **options, **({} if labels is None else {"labels": labels})),
            201,
        )

    def predict(self, data, **options):
        return expect(self.send("/predict", data, **options), 200)

    def probabilities(self, data, **options):
        import numpy as np

        return np.array(self.predict(data, **options)["probabilities"])

    def begin(self, path, body=b"", length=None, kind="text/csv"):
        """A POST on a bare socket, of which `body` is sent. The caller closes it."""
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {kind}\r\n"
        connection.sendall(f"{head}Content-Length: {length or len(body)}\r\n\r\n".encode() + body)
        return connection

    def jobs(self):
        return self.http.get("/jobs").json()["jobs"]

    def job(self, key):
        return self.http.get(f"/jobs/{key}").json()

    def finished(self, key):
        return wait_for(
            lambda: (job := self.job(key))["state"] not in ("queued", "running") and job
        )


def serve_after(code):
    """The command of a server that runs some Python first."""
    return [sys.executable, "-c", f"{code}\nfrom app.cli.main import main\nmain(['serve'])"]


def reply_on(connection):
    """The response that comes to `Server.begin`."""
    with connection, HTTPResponse(connection) as response:
        response.begin()
        return httpx.Response(response.status, content=response.read())


def expect(response, status):
    assert response.status_code == status, response.text[:2000]
    return response.json() if response.content else None
