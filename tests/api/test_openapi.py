import re
import subprocess
import sys
from pathlib import Path

from tests.server import Server
from tests.support import BASE_X, BASE_Y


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


def test_every_example_runs_as_it_stands(tmp_path):
    ran = 0
    with Server(tmp_path) as server:
        for path, operations in server.http.get("/openapi.json").json()["paths"].items():
            for method, operation in operations.items():
                if "requestBody" in operation:
                    assert not any("default" in p["schema"] for p in operation["parameters"])
                    url = path.format(
                        **{p["name"]: p.get("example") for p in operation["parameters"]}
                    )
                    for example in operation["requestBody"]["content"]["application/json"][
                        "examples"
                    ].values():
                        response = server.http.request(method, url, json=example["value"])
                        assert response.is_success, (url, response.text)
                        ran += 1
    assert ran > 10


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
