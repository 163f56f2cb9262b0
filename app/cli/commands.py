"""The client commands."""

import json
import os
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from app.cli import display
from app.cli.client import Client, upload
from app.errors import LogitdError
from app.settings import PREFIX

Options = dict[str, Any]


def run(arguments: Namespace, options: Options) -> None:
    key = (
        arguments.key
        or os.environ.get(f"{PREFIX}API_KEY")
        or os.environ.get(f"{PREFIX}PREDICT_KEY")
    )
    commands = {
        "train": train,
        "predict": predict,
        "evaluate": evaluate,
        "models": models,
        "promote": promote,
    }
    commands[arguments.command](Client(arguments.url, key), arguments, options)


def train(client: Client, arguments: Namespace, options: Options) -> None:
    if arguments.file is None and "source" not in options:
        raise LogitdError("no_rows", "Name a FILE to train on, or a --source on the server.")
    if arguments.file is None:
        job = client.call("POST", "/jobs", params=options)
    else:
        with display.progress("Sending") as show, upload(arguments.file, options, show) as request:
            job = client.call("POST", "/jobs", **request)
    try:
        job = _wait(client, job)
    except KeyboardInterrupt:
        client.call("DELETE", f"/jobs/{job['id']}")
        sys.stderr.write("logitd: The job is cancelled.\n")
        sys.exit(130)
    if job["state"] != "succeeded":
        error = job["error"] or {"code": "cancelled", "detail": "The job was cancelled."}
        raise LogitdError(error["code"], error["detail"])
    _show(arguments, client.call("GET", _model(job["model"], job["version"])), display.description)


def predict(client: Client, arguments: Namespace, options: Options) -> None:
    accept = "application/json" if arguments.json else "text/csv"
    with (
        display.progress("Sending") as show,
        upload(arguments.file, options, show, accept) as request,
        client.stream("POST", "/predict", **request) as response,
    ):
        show(None)
        sys.stdout.buffer.writelines(response.iter_bytes())
        sys.stdout.buffer.write(b"\n" * arguments.json)
        sys.stdout.flush()
        if notes := response.headers.get("Logitd-Notes"):
            sys.stderr.write(f"logitd: notes: {notes} (--json gives them in full)\n")


def evaluate(client: Client, arguments: Namespace, options: Options) -> None:
    with display.progress("Sending") as show, upload(arguments.file, options, show) as request:
        result = client.call("POST", f"{_model(arguments.model)}/evaluate", **request)
    _show(arguments, result, display.evaluation)


def models(client: Client, arguments: Namespace, _: Options) -> None:
    if arguments.model is None and (arguments.version is not None or arguments.csv):
        flag = "--csv" if arguments.csv else "--version"
        raise LogitdError("invalid_option", f"{flag} needs the name of a MODEL.")
    if arguments.model is None:
        _show(arguments, client.call("GET", "/models"), display.model_list)
    else:
        _show(
            arguments,
            client.call("GET", _model(arguments.model, arguments.version)),
            display.description,
        )


def promote(client: Client, arguments: Namespace, _: Options) -> None:
    reply = client.call(
        "PUT", f"{_model(arguments.model)}/live", json={"version": arguments.version}
    )
    _show(arguments, reply, display.headline)


def _wait(client: Client, job: dict[str, Any]) -> dict[str, Any]:
    pause = 0.01
    with display.progress("Training") as show:
        while job["state"] in ("queued", "running"):
            time.sleep(pause)
            job, pause = client.call("GET", f"/jobs/{job['id']}"), min(pause * 1.3, 0.25)
            show(job["progress"])
    return job


def _model(name: str, version: int | None = None) -> str:
    path = f"/models/{quote(name, safe='').replace('.', '%2E')}"
    return path if version is None else f"{path}/versions/{version}"


def _show(arguments: Namespace, reply: Any, for_people: Callable[[Any], None]) -> None:
    if arguments.json:
        sys.stdout.write(json.dumps(reply) + "\n")
    elif for_people is display.description and arguments.csv:
        display.coefficients_csv(reply)
    else:
        for_people(reply)
