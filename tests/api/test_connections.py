"""Real clients and proxies, and callers that stall or leave."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from app.limits import MB
from tests.proxy import Nginx
from tests.server import Server, expect, reply_on, serve_after, wait_for
from tests.support import BASE_X, BASE_Y, ENDLESS, customers, refused, saved

UVICORN = [sys.executable, "-m", "uvicorn", "app.main:app", "--port", "{port}"]


@pytest.mark.parametrize(
    "start", [{}, {"workers": 2}, {"command": UVICORN}], ids=["serve", "workers", "uvicorn"]
)
def test_an_offer_of_http2_is_declined_and_the_body_kept(tmp_path, start):
    def curl(*arguments):
        command = ["curl", "--http2", "--noproxy", "*", "-sS", "--fail-with-body", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout

    (tmp_path / "rows.csv").write_bytes(saved(customers(40_000), "csv"))
    with Server(tmp_path, **start) as server:
        for extra in ([], ["-H", "Transfer-Encoding: chunked"], ["-H", "Expect:"]):
            model = curl("-F", "file=@rows.csv", *extra, f"{server.url}/train?target=left")
            assert json.loads(model)["training"]["rows"] == 40_000
        server.train(BASE_X, BASE_Y, model="m")
        body, url = '{"model": "m", "features": [[1]]}', f"{server.url}/predict"
        twice = curl("--json", body, "-w", "%{num_connects}\n", url, url).splitlines()
        assert [json.loads(line[:-1]) for line in twice] == [server.predict([[1]], model="m")] * 2
        assert [line[-1:] for line in twice] == [b"1", b"0"]  # over one connection
    assert "WARNING" not in server.log.read_text()


def test_an_early_refusal_of_a_large_upload_passes_through_nginx(tmp_path):
    with Server(tmp_path, api_key="k", max_body_mb=20) as server, Nginx(tmp_path, server) as proxy:
        for path, key, kind, size, status in 5 * [
            ("/train", "wrong", "text/csv", 15, 401),
            ("/train", "k", "text/csv", 30, 413),
            ("/predict", "k", "image/png", 15, 415),
            ("/nowhere", "k", "text/csv", 15, 404),
        ]:
            headers = {"Authorization": f"Bearer {key}", "Content-Type": kind}
            response = server.http.post(proxy.url + path, content=bytes(size * MB), headers=headers)
            assert (response.status_code, "code" in response.text) == (status, True)


@pytest.mark.parametrize("prefix", ["/ml/logitd", "/models"])
def test_links_begin_with_the_root_path(tmp_path, prefix):
    with (
        Server(tmp_path, root_path=f"{prefix}/", api_key="k") as server,
        Nginx(tmp_path, server, prefix) as proxy,
    ):
        rows = {"features": BASE_X, "labels": BASE_Y}
        replies = [server.http.post(proxy.url + path, json=rows) for path in ("/train", "/jobs")]
        replies.append(server.http.get(f"{proxy.url}/models/"))
        links = [reply.headers["Location"] for reply in replies]
        links += re.findall(r"""(?:src=|href=|url: )["'](/[^"']+)""", server.http.get("/docs").text)
        links += re.findall(r'<base href="(.*?)"', server.http.get("/").text)
        assert len(links) == 8
        for link in links:
            assert link.startswith(f"{prefix}/")
            assert server.http.get(proxy.origin + link).is_success
        assert server.http.get("/openapi.json").json()["servers"] == [{"url": prefix}]
        assert server.predict([[1]])["predictions"] == [0]
        refused(httpx.get(f"{proxy.url}/models", trust_env=False), "invalid_key", status=401)


def test_a_stalled_caller_is_dropped_but_not_a_slow_one_or_one_that_waits(tmp_path):
    with Server(tmp_path, max_stall_seconds=1) as server, ExitStack() as stack:
        silent = [
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port), timeout=30))
            for _ in range(2)
        ]
        silent[1].sendall(b"POST /train HTTP/1.1\r\nHost: lo")
        stalled = [server.begin("/train", bytes(size), 5 * MB) for size in (0, 10, 2 * MB)]
        stalled.append(server.begin("/predict", b"--x", 100, "multipart/form-data; boundary=x"))
        blocker = expect(server.send("/jobs", **ENDLESS), 202)["id"]
        waiting = server.begin("/train?target=y", b"x,y\n1,0\n2,1\n")
        slow = server.begin("/preview", b"x\n", 2 + 2 * 10)
        for _ in range(10):
            time.sleep(0.25)
            slow.sendall(b"1\n")
        server.http.delete(f"/jobs/{blocker}")
        assert expect(reply_on(slow), 200)["rows"] == 10
        expect(reply_on(waiting), 201)
        for upload in stalled:
            refused(reply_on(upload), "upload_stalled", "LOGITD_MAX_STALL_SECONDS", status=408)
        assert [connection.recv(1) for connection in silent] == [b"", b""]


def test_stalled_uploads_cannot_use_up_the_open_files(tmp_path):
    few = serve_after("import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))")
    with Server(tmp_path, few) as server, ExitStack() as stack:
        uploads = [
            stack.enter_context(server.begin("/train", bytes(3 * MB // 2), 5 * MB))
            for _ in range(150)
        ]
        server.train(BASE_X, BASE_Y)
        server.predict("column_1\n1\n")
        refused(reply_on(uploads[0]), "too_many_uploads", status=429)


def test_what_waiting_uploads_hold_is_capped(tmp_path):
    body = b"x,y\n" + b"1.0000001,0\n2.0000001,1\n" * 100_000
    with Server(tmp_path, max_waiting_mb=5, workers=2) as server:
        server.train(BASE_X, BASE_Y)
        keys = [expect(server.send("/jobs", **ENDLESS), 202)["id"]]
        alone = {"Connection": "close"}  # so that each may reach another worker
        keys += [expect(server.send("/jobs", body, alone, target="y"), 202)["id"] for _ in "12"]
        for response in (
            server.send("/jobs", body, alone, target="y"),
            server.send("/preview", body[:900_000]),
            server.http.post("/preview", files={"file": body}),
        ):
            refused(response, "uploads_full", "LOGITD_MAX_WAITING_MB", status=429)
        server.predict("column_1\n1\n")
        server.http.delete(f"/jobs/{keys[0]}")
        assert server.finished(keys[2])["state"] == "succeeded"
        for _ in range(4):
            expect(server.http.post("/preview", files={"file": body}), 200)
        refused(server.send("/preview", body * 3), "body_too_large", "WAITING", status=413)


def test_requests_that_sigterm_cuts_off_get_a_503(tmp_path):
    hasty = serve_after("import app.cli.serve; app.cli.serve.SHUTDOWN_SECONDS = 0.5")
    with Server(tmp_path, hasty) as server, ThreadPoolExecutor() as pool:
        training = pool.submit(server.send, "/train", **ENDLESS)
        upload = server.begin("/predict", b"x\n", 100)
        wait_for(lambda: any(job["progress"] for job in server.jobs()))
        os.killpg(server.process.pid, signal.SIGTERM)
        for response in (training.result(), reply_on(upload)):
            refused(response, "shutting_down", status=503)
    assert "Traceback" not in server.log.read_text()
