import asyncio
import re

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from app.main import create_app
from app.settings import Settings
from tests.server import Server
from tests.support import BASE_X, BASE_Y, customers, records, refused

OUTSIDE = "203.0.113.9"  # only ever written into an in-process request's scope


def status(tmp_path, path="/models", client="127.0.0.1", headers=None, **settings):
    async def call():
        app = create_app(Settings(models_dir=tmp_path, **settings))
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(app, client=(client, 1)), base_url="http://localhost:8000"
        ) as http:
            return (await http.get(path, headers=headers)).status_code

    return asyncio.run(call())


@pytest.mark.parametrize(
    ("caller", "by_default", "if_anonymous"),
    [
        ({}, 200, 200),
        ({"client": "::1"}, 200, 200),
        ({"client": "::ffff:127.0.0.1"}, 200, 200),
        ({"client": OUTSIDE}, 403, 200),
        ({"client": OUTSIDE, "path": "/health"}, 200, 200),
        ({"headers": {"X-Forwarded-For": "127.0.0.1"}}, 403, 200),
        ({"headers": {"Forwarded": "for=x"}}, 403, 200),
        ({"headers": {"Host": "rebound.example:8000"}}, 403, 200),
        ({"headers": {"Host": "rebound.example"}, "allowed_hosts": "localhost"}, 403, 403),
        ({"headers": {"Host": "own.example"}, "allowed_hosts": "a.example, own.example"}, 200, 200),
        ({"headers": {"Origin": "http://localhost:8000"}}, 200, 200),
        ({"headers": {"Origin": "http://localhost:3000"}}, 403, 403),
        ({"headers": {"Origin": "null"}}, 403, 403),
        ({"headers": {"Sec-Fetch-Site": "cross-site"}}, 403, 403),
        ({"headers": {"Sec-Fetch-Site": "same-site"}}, 403, 403),
    ],
)
def test_without_a_key(tmp_path, caller, by_default, if_anonymous):
    assert status(tmp_path, **caller) == by_default
    assert status(tmp_path, **caller, allow_anonymous=True) == if_anonymous


def test_the_two_keys(tmp_path):
    with Server(tmp_path, api_key="full-secret", predict_key="small-secret") as server:
        server.train(BASE_X, BASE_Y)
        server.send("/predict", [["private cell"]])

        def call(key, method, path):
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            return httpx.request(
                method,
                server.url + path,
                headers=headers,
                json={"features": [[1]]},
                trust_env=False,
            )

        for key in (None, "wrong", "full-secre"):
            refused(call(key, "POST", "/predict"), "invalid_key", status=401)
            assert call(key, "GET", "/v2/models/default").status_code == 401
        assert call("small-secret", "POST", "/predict").status_code == 200
        for method, path in (
            ("GET", "/models"),
            ("POST", "/train"),
            ("DELETE", "/models/default"),
            ("GET", "/metrics"),
            ("GET", "/jobs"),
        ):
            refused(call("small-secret", method, path), "predict_only", status=403)
        for path in (
            "/health",
            "/v2/health/ready",
            "/docs",
            "/",
            "/static/main.js",
            "/openapi.json",
        ):
            assert call(None, "GET", path).status_code == 200
    log = server.log.read_text()
    assert re.search(r"job \w+ succeeded", log)
    assert "secret" not in log and "private cell" not in log


def test_metrics_count_every_worker_and_take_no_label_from_a_caller(tmp_path):
    with Server(tmp_path, workers=2) as server:
        rows = records(customers(gaps=False))
        server.train(rows, target="left")
        batch = [rows[0] | {"plan": "caller-text"}, rows[1] | {"age": None}, rows[2]]
        for _ in range(40):
            predictions = server.send("/predict", batch, {"Connection": "close"}).json()[
                "predictions"
            ]
        server.http.get("/caller-text")
        server.send("/predict", batch, model="caller-text")
        text = server.http.get("/metrics").text
    samples = [
        sample for family in text_string_to_metric_families(text) for sample in family.samples
    ]

    def total(name, **labels):
        return sum(
            s.value
            for s in samples
            if s.name == f"logitd_{name}" and labels.items() <= s.labels.items()
        )

    assert total("request_seconds_count", route="/predict", status="200") == 40
    assert total("predicted_rows_total", model="default", version="1") == 120
    assert total("predicted_rows_total", **{"class": "no"}) == 40 * predictions.count("no")
    assert total("missing_values_total") == total("unseen_values_total") == 40
    assert total("jobs_total", state="succeeded") == 1
    assert "caller-text" not in text


@pytest.mark.parametrize("workers", [1, 2])
def test_a_deleted_versions_series_end(tmp_path, workers):
    def series():
        return set(re.findall(r'model="(\w+)",version="(\d)"', server.http.get("/metrics").text))

    with Server(tmp_path, workers=workers) as server:
        for name in ("a", "a", "b"):
            server.predict(
                [[None]],
                model=name,
                version=server.train(BASE_X, BASE_Y, model=name, promote=True)["version"],
            )
        assert series() == {("a", "1"), ("a", "2"), ("b", "1")}
        server.http.delete("/models/a/versions/1")
        server.http.delete("/models/b")
        assert series() == series() == {("a", "2")}
