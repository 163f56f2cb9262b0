"""Requests to a loopback address: one on a bare socket, or a load made by wrk."""

import re
import socket
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import httpx
import orjson

from benchmarks.common import MB

JSON = "application/json"
SCRIPT = """
wrk.method = "POST"
wrk.body = io.open("%s", "rb"):read("*a")
%s
function done(s, latency)
  local e = s.errors
  print("result", s.requests, s.duration, latency:percentile(99), e.status + e.read + e.write)
end
"""


class Request(NamedTuple):
    path: str
    body: bytes
    headers: dict

    def send(self, url):
        return httpx.post(
            url + self.path, content=self.body, headers=self.headers, verify=False, trust_env=False
        )


class Load(NamedTuple):
    requests: int
    rate: float
    p99_ms: float


def as_json(path, body, **headers):
    content = orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
    return Request(path, content, {"Content-Type": JSON, **headers})


def load(url, request, seconds=2, connections=8):
    assert url.startswith("http://127.0.0.1:")
    with tempfile.TemporaryDirectory() as folder:
        (body := Path(folder) / "body").write_bytes(request.body)
        headers = "\n".join(f'wrk.headers["{k}"] = "{v}"' for k, v in request.headers.items())
        (script := Path(folder) / "post.lua").write_text(SCRIPT % (body, headers))
        command = [
            "wrk",
            "-t1",
            f"-c{connections}",
            f"-d{seconds}s",
            "-s",
            script,
            url + request.path,
        ]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    requests, micros, p99, errors = map(int, re.search(r"result(.*)", output)[1].split())
    assert not errors, output
    return Load(requests, requests / micros * 1e6, p99 / 1e3)


def post(server, path, data, accept=JSON, kind="text/csv"):
    """On a bare socket, so that a client library's copying is not timed. Gives the reply's size."""
    lines = [
        f"POST {path} HTTP/1.1",
        "Host: localhost",
        f"Content-Type: {kind}",
        f"Accept: {accept}",
    ]
    lines += [f"Content-Length: {len(data)}", "Connection: close", "", ""]
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall("\r\n".join(lines).encode())
        connection.sendall(data)
        reply = b"".join(iter(partial(connection.recv, MB), b""))
    assert reply.startswith(b"HTTP/1.1 20"), reply[:500]
    return len(reply)
