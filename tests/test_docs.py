"""The docs against the code, and the README's commands as a newcomer runs them."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from app.options import EvaluateOptions, PredictOptions, TrainOptions
from app.settings import Settings
from tests.server import Server
from tests.support import BASE_X, BASE_Y, ROOT

SOURCE = "".join(
    path.read_text() for path in (ROOT / "app").rglob("*.py") if "cli" not in path.parts
)


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def test_the_readmes_commands(tmp_path):
    start, *blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    with Server(tmp_path, [str(ROOT / start.strip())]) as server:
        env = os.environ | {
            "LOGITD_URL": server.url,
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }
        outputs = [
            subprocess.run(
                command.replace("8000", str(server.port)),
                shell=True,
                cwd=tmp_path,
                env=env,
                capture_output=True,
                text=True,
                check=True,
            ).stdout
            for command in "".join(blocks).splitlines()
        ]
    trained, scored, _, small = map(json.loads, outputs[1:5])
    assert trained["metrics"]["validation"]["accuracy"] > 0.93
    assert scored["predictions"] == ["malignant", "malignant"]
    assert small["predictions"] == [1]
    assert "std. error" in outputs[5]
    assert len((tmp_path / "scored.csv").read_text().splitlines()) == 570


def test_a_wheel_serves_outside_the_checkout_under_uvicorn(tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", tmp_path / "site", ROOT], check=True)
    command = [
        sys.executable,
        "-m",
        "uvicorn",
        "app.main:app",
        "--port",
        "{port}",
        "--app-dir",
        "site",
    ]
    with Server(tmp_path, command, cwd=tmp_path) as server:
        (tmp_path / "site/app/web/static/index.html").write_text("the installed copy")
        assert server.http.get("/").text == "the installed copy"
        assert server.http.get("/sample.csv").is_success
        assert server.train(BASE_X, BASE_Y)["version"] == 1


def test_a_worker_loads_none_of_the_helpers_libraries():
    program = "import sys, app.main; print(*sys.modules)"
    run = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert {"numpy", "scipy", "pyarrow", "matplotlib"} & set(run.stdout.split()) == {"numpy"}


def test_every_error_and_note_code_is_listed_and_no_other():
    raised = r'(?:Error|_error|failure|Note|skipped_rows|Error\(code=)\(?\s*"([a-z_]+)",'
    pattern = raised + r'|notes.append\(\s*\(\s*"(\w+)"|^        "(\w+)": \($'
    found = {"".join(groups) for groups in re.findall(pattern, SOURCE, re.MULTILINE)}
    found |= {"wrong_method", "unknown_route", "changed_columns", "changed_classes"}
    rows = (line.split("|")[-3] for line in page("codes").splitlines() if line.startswith("|"))
    assert set(re.findall(r"`(\w+)`", " ".join(rows))) == found


def test_every_option_setting_and_route_is_documented(server):
    for schema in (TrainOptions, PredictOptions, EvaluateOptions):
        assert [name for name in schema.model_fields if f"`{name}`" not in page("api")] == []
    assert [
        n for n in Settings.model_fields if f"`LOGITD_{n.upper()}`" not in page("operations")
    ] == []
    for path, operations in server.http.get("/openapi.json").json()["paths"].items():
        assert path.startswith("/v2") or all(
            f"`{m.upper()} {path}`" in page("api") for m in operations
        )


@pytest.mark.parametrize(
    "path", [ROOT / "README.md", *(ROOT / "docs").glob("*.md")], ids=lambda p: p.name
)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", path.read_text()):
        file = path.parent / target if target else path
        assert file.exists(), target
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in file.read_text().lower()
