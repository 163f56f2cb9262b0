import io
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from tests.server import Server
from tests.support import BASE_X, BASE_Y, customers, saved


def test_every_field_and_parameter_is_described(server):
    document = server.http.get("/openapi.json").json()
    for name, schema in document["components"]["schemas"].items():
        assert [
            field
            for field, about in schema.get("properties", {}).items()
            if not about.get("description")
        ] == [], name
    for operations in document["paths"].values():
        for operation in operations.values():
            assert operation["description"]
            assert all(parameter["description"] for parameter in operation.get("parameters", []))
    form = document["paths"]["/train"]["post"]["requestBody"]["content"]["multipart/form-data"]
    assert form["schema"]["properties"]["file"]["format"] == "binary"


def in_page_order(document):
    """/docs groups the routes by tag, and keeps their order within each."""
    routes = [(path, *own) for path, item in document["paths"].items() for own in item.items()]
    tags = [operation["tags"] for *_, operation in routes]
    return sorted(routes, key=lambda route: tags.index(route[2]["tags"]))


def path_examples(operation):
    return {
        p["name"]: p.get("example")
        or next((e["value"] for e in p.get("examples", {}).values()), None)
        for p in operation.get("parameters", [])
        if p["in"] == "path"
    }


def body_examples(operation):
    content = operation.get("requestBody", {}).get("content", {})
    examples = content.get("application/json", {}).get("examples", {})
    return [example["value"] for example in examples.values()] or [None]


@pytest.mark.parametrize("most", [1, None], ids=["the first of each", "all"])
def test_the_examples_run_in_page_order_and_leave_the_users_models_alone(server, most):
    for name in ("default", "churn"):
        server.train(BASE_X, BASE_Y, model=name)
    before, ran = server.http.get("/models").json(), 0
    for path, method, operation in in_page_order(server.http.get("/openapi.json").json()):
        if "{id}" in path:  # no example can know a job's id
            assert server.finished(server.jobs()[0]["id"])["state"] == "succeeded"
            continue
        for body in body_examples(operation)[:most]:
            response = server.http.request(
                method, path.format(**path_examples(operation)), json=body
            )
            assert response.is_success, (method, path, response.text)
            ran += 1
    assert ran > 25
    assert server.http.get("/models").json() == before


@pytest.fixture
def generated(server, tmp_path, monkeypatch):
    """A client that openapi-python-client makes from the document, and its routes by URL."""
    (tmp_path / "api.json").write_bytes(server.http.get("/openapi.json").content)
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    command = [sys.executable, "-m", "openapi_python_client", "generate", "--path", "api.json"]
    command += ["--meta", "none", "--output-path", "generated", "--config", "config.json"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    monkeypatch.syspath_prepend(tmp_path)
    with import_module("generated").Client(server.url, httpx_args={"trust_env": False}) as client:
        yield client


def test_a_generated_client_calls_every_route(server, generated):
    models = import_module("generated.models")
    for path, method, operation in in_page_order(server.http.get("/openapi.json").json()):
        tag = operation["tags"][0].lower().replace(" ", "_")
        name = re.sub("_+", "_", operation["operationId"])
        route, given = import_module(f"generated.api.{tag}.{name}"), path_examples(operation)
        if "id" in given:
            given["id"] = server.finished(server.jobs()[0]["id"])["id"]
        if body := body_examples(operation)[0]:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"]
            given["body"] = getattr(models, schema.rpartition("/")[2]).from_dict(body)
        status = route.sync_detailed(client=generated, **given).status_code
        assert status == 409 if (method, path) == ("delete", "/jobs/{id}") else status < 300, path

    train = import_module("generated.api.training.train_train_post").sync
    rows = {"features": BASE_X, "labels": BASE_Y}
    for body, query in (
        (models.TrainRequest(**rows, model="a"), {}),
        (models.TrainRequest(**rows), {"model": "a", "seed": 3}),
    ):
        assert train(client=generated, body=body, **query).model == "a"
    file = import_module("generated.types").File(io.BytesIO(saved(customers(), "csv")), "rows.csv")
    form = models.TrainTrainPostFilesBody(file)
    assert train(client=generated, body=form, model="b", target="left").model == "b"


def test_the_docs_page_needs_no_other_host(server):
    links = re.findall(r'(?:src|href)="([^"]+)"', server.http.get("/docs").text)
    assert len(links) == 3
    assert all(link.startswith("/") and server.http.get(link).is_success for link in links)


def test_schemathesis_finds_no_fault(tmp_path):
    with Server(tmp_path) as server:
        server.train(BASE_X, BASE_Y)
        conformance = ("status_code", "content_type", "response_schema")
        checks = ",".join(["not_a_server_error", *(f"{kind}_conformance" for kind in conformance)])
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
            "--checks",
            checks,
        ]
        command += [
            "--max-examples",
            "25",
            "--seed",
            "1",
            "--request-timeout",
            "60",
            "--phases",
            "examples,coverage,fuzzing",
            "--suppress-health-check",
            "all",
        ]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout[-6_000:] + server.log.read_text()[-3_000:]
    assert "Unexpected" not in server.log.read_text()
