import csv
import io
import json
import os
import pty
import signal
import subprocess
import sys

import numpy as np
import pytest

from app.options import EvaluateOptions, PredictOptions, TrainOptions
from app.settings import Settings
from tests.server import Server, free_port, wait_for
from tests.support import customers, saved

LOGITD = [sys.executable, "-m", "app"]
FRAME = customers().rename(columns={"age": "[bold]age\x1b[2J"})


@pytest.fixture
def table(tmp_path):
    FRAME.to_csv(tmp_path / "table.csv", index=False)
    return str(tmp_path / "table.csv")


def run(url, *arguments, status=0, **settings):
    env = os.environ | {"LOGITD_URL": url}
    result = subprocess.run(
        [*LOGITD, *arguments], env=env, capture_output=True, check=False, **settings
    )
    assert result.returncode == status, result.stderr
    if status:
        assert not result.stdout
        assert len(result.stderr.splitlines()) == 1, result.stderr
    return (result.stderr if status else result.stdout).decode()


def test_each_command(server, table):
    url, named = server.url, ("--model", "shop")
    text = run(url, "train", table, *named, "--target", "left", "--regularization", "0")
    assert all(
        words in text
        for words in ("shop version 1 is live", "ROC AUC", "std. error", "[bold]age", "Note:")
    )
    assert "\x1b" not in text
    ignoring = ("--ignore", "city", "--ignore", "plan")
    second = json.loads(
        run(
            url,
            "train",
            "-",
            *named,
            "--target",
            "left",
            "--no-promote",
            *ignoring,
            "--json",
            input=saved(FRAME, "parquet"),
        )
    )
    assert second == server.http.get("/models/shop/versions/2").json()
    assert (second["live"], second["training"]["options"]["ignore"]) == (False, ["city", "plan"])

    expected = server.predict(saved(FRAME, "csv"), model="shop")
    rows = list(
        csv.DictReader(io.StringIO(run(url, "predict", table, *named, "--keep", "customer_id")))
    )
    assert [row["customer_id"] for row in rows] == FRAME.customer_id.tolist()
    np.testing.assert_array_equal(
        [float(row["probability_no"]) for row in rows], np.array(expected["probabilities"])[:, 0]
    )
    assert json.loads(run(url, "predict", table, *named, "--json")) == expected

    result = json.loads(run(url, "evaluate", table, *named, "--version", "2", "--json"))
    assert result["log_loss"] == pytest.approx(second["metrics"]["train"]["log_loss"])
    assert "accuracy" in run(url, "evaluate", table, *named)
    assert "version 2 is live" in run(url, "promote", "shop", "2")
    assert run(url, "models").split()[-5:-1] == ["shop", "2", "1,", "2"]
    assert "not live" in run(url, "models", "shop", "--version", "1")


def test_a_failure_is_one_line(server, table):
    assert "Did you mean 'left'" in run(server.url, "train", table, "--target", "lefty", status=1)
    assert "`solver`" in run(server.url, "train", table, "--solver", "magic", status=1)
    assert "absent.csv" in run(server.url, "predict", "absent.csv", status=1)
    assert "no model 'none'" in run(server.url, "promote", "none", "1", status=1)
    assert "logitd serve" in run(f"http://127.0.0.1:{free_port()}", "models", status=1)
    assert "MODEL" in run(server.url, "models", "--version", "1", status=1)
    assert "VERSION" in run(server.url, "promote", "x", status=2)
    assert "`workers`" in run("", "serve", "--workers", "0", status=1)


def test_a_terminal_gets_a_progress_bar_and_ctrl_c_cancels_the_job(server, table):
    ours, theirs = pty.openpty()
    command = [
        *LOGITD,
        "train",
        table,
        "--url",
        server.url,
        "--target",
        "left",
        "--solver",
        "sgd",
        "--epochs",
        "100000",
        "--batch-size",
        "1",
    ]
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        wait_for(lambda: b"Training" in os.read(ours, 65_536))
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    os.close(ours)
    os.close(theirs)
    assert server.http.get("/jobs").json()["jobs"][0]["state"] == "cancelled"


@pytest.mark.parametrize(
    ("command", "schema"),
    [
        ("train", TrainOptions),
        ("predict", PredictOptions),
        ("evaluate", EvaluateOptions),
        ("serve", Settings),
    ],
)
def test_help_has_every_option_and_loads_nothing_heavy(command, schema):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "app", command, "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert all(f"--{name.replace('_', '-')}" in result.stdout for name in schema.model_fields)
    assert not {"numpy", "fastapi", "httpx"} & set(result.stderr.split())


def test_help_lists_the_words_that_an_option_takes():
    text = run("", "train", "--help")
    assert "--multiclass multinomial|ovr" in text and "--on-missing impute|drop|error" in text


def test_serve_takes_flags_and_the_client_a_key(tmp_path):
    with Server(
        tmp_path, [*LOGITD, "serve", "--api-key", "k", "--models-dir", str(tmp_path / "m")]
    ) as server:
        assert "Authorization" in run(server.url, "models", status=1)
        assert "no models" in run(server.url, "models", "--key", "k")
