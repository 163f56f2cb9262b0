"""Shapes, options, limits, and the one form of an error."""

import csv
import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from app.model.description import Description
from app.service.schemas import Prediction
from tests.server import Server, expect
from tests.support import BASE_X, BASE_Y, customers, records, refused, saved

JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize("path", ["/train", "/predict"])
@pytest.mark.parametrize(
    ("rows", "code", "words"),
    [
        ([[1, 2], [3]], "ragged_rows", "Row 2 has 1 value"),
        ([[1, 2, 3], [4]], "ragged_rows", "Row 2"),
        ([[1, 2], [3], [4, 5, 6]], "ragged_rows", "Row 2"),
        ([[1, 2], [[3, 4], []]], "nested_value", "Row 2"),
        ([[1, 2], [3, [4]]], "nested_value", "Row 2"),
        ([[1, 2], {"a": 1}], "invalid_rows", "Row 2"),
        ([[1], 2], "invalid_rows", "Row 2"),
        ([], "no_rows", "row 1"),
        ([[]], "no_columns", "Row 1"),
        ([1, 2], "flat_row", "[[1,2]]"),
        (7, "invalid_rows", "list of rows"),
    ],
)
def test_a_bad_shape_names_the_row(server, path, rows, code, words):
    labels = {"labels": [0, 1]} if path == "/train" else {}
    assert (
        refused(server.send(path, rows, **labels), code, words)["errors"][0]["loc"][0] == "features"
    )
    assert server.http.get("/models").json() == {"models": []}


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b'{"features": [[NaN]]}', "invalid_json"),
        (b'{"features": [[1e999]]}', "invalid_json"),
        (b"[" * 100_000, "invalid_json"),
        (b'{"features":' + b"[" * 2_000 + b"]" * 2_000 + b"}", "invalid_json"),
        (b'{"features":' + b"[" * 900 + b"]" * 900 + b"}", "nested_value"),
        (b'{"features": [' + b'["x"],' * 10**6 + b"[1]]}", "not_a_number"),
        (b'{"features": [{"column_1": 1, "column_1": 2}]}', "duplicate_column"),
        (b'{"features": [[1]], "scores": true, "scores": false}', "conflicting_options"),
        (b'{"features": [["\xff"]]}', "invalid_json"),
        (b"7", "invalid_json"),
        (b"", "invalid_json"),
        (b"{}", "no_rows"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_hostile_json_gets_a_short_refusal(server, body, code):
    server.train(BASE_X, BASE_Y)
    refused(server.http.post("/predict", content=body, headers=JSON), code)


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"regularisation": 1}, "unknown_option", ["`regularization`"]),
        ({"model": "../up"}, "invalid_option", ["`model`"]),
        ({"regularization": -1}, "invalid_option", ["`regularization`"]),
        ({"solver": "gd", "epochs": 100_001}, "invalid_option", ["`epochs`", "100000"]),
        ({"epochs": 5}, "conflicting_options", ["`epochs`", "`solver`"]),
        ({"solver": "gd", "batch_size": 5}, "conflicting_options", ["`batch_size`", "`solver`"]),
        (
            {"firth": True, "regularization": 1},
            "conflicting_options",
            ["`firth`", "`regularization`"],
        ),
        ({"l1_ratio": 1, "regularization": 0}, "conflicting_options", ["`l1_ratio`"]),
        ({"folds": 3, "validation_fraction": 0.1}, "conflicting_options", ["`folds`"]),
        ({"target": "column_1"}, "conflicting_options", ["`labels`", "`target`"]),
        ({"labels": [0, 1, 2, 3] * 2, "threshold": 0.3}, "conflicting_options", ["`threshold`"]),
        ({"labels": None}, "no_labels", ["`target`"]),
        ({"positive_label": 7}, "invalid_option", ["0, 1"]),
    ],
)
def test_a_bad_option_is_named(server, options, code, words):
    refused(server.send("/train", BASE_X, **{"labels": BASE_Y, **options}), code, *words)


def test_options_may_be_in_the_query_but_not_twice_with_different_values(server):
    body = {"features": BASE_X, "labels": BASE_Y, "seed": 3}
    used = expect(server.http.post("/train?model=m&seed=3&folds=2&folds=2", json=body), 201)[
        "training"
    ]["options"]
    assert (used["model"], used["seed"], used["folds"], used["regularization"]) == ("m", 3, 2, 1)
    for query in ("seed=4", "folds=2&folds=3"):
        refused(server.http.post(f"/train?{query}", json=body), "conflicting_options", "twice")


def test_a_forms_fields_are_bounded(server):
    for fields in ({"keep": "a" * 5_000}, {"keep": ["a"] * 2_001}):
        refused(server.http.post("/predict", files={"file": b"1"}, data=fields), "unreadable_body")


def test_other_errors_have_the_same_form(server):
    for headers in ({}, {"Content-Type": "application/x-www-form-urlencoded"}):
        refused(
            server.http.post("/predict", content=b"{}", headers=headers),
            "unsupported_type",
            "Content-Type: application/json",
            status=415,
        )
    refused(server.send("/predict", [[1]]), "unknown_model", "'default'", status=404)
    refused(server.http.get("/nowhere"), "unknown_route", status=404)
    refused(server.http.get("/predict"), "wrong_method", status=405)
    refused(server.http.get("/models/a/versions/x"), "invalid_option", "version")


def test_replies_hold_to_their_schemas_whatever_their_size(server):
    frame = customers(40_000)
    Description.model_validate(server.train(saved(frame, "csv"), target="left"))
    options = {"scores": True, "explain": 1, "keep": ["customer_id", "spend"]}
    small, large = (
        server.predict(records(frame[:5]), **options),
        server.predict(records(frame), **options),
    )
    for reply in (small, large, server.predict(saved(frame, "csv"), **options)):
        Prediction.model_validate(reply)
        assert reply["predictions"][:5] == small["predictions"]
    assert large["kept"] == frame[options["keep"]].to_dict("list")


def test_csv_output_keeps_order_and_numbers_and_runs_no_formula(server):
    server.train(
        [{"x": x} for (x,) in BASE_X], ["=no" if y else "-1" for y in BASE_Y], positive_label="=no"
    )
    harmless = ["007", "-1", "+2.50", "−1", "-1e-3", "a,b", 'say "x"', "two\nlines", ""]
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"]
    frame = pd.DataFrame({"=id": harmless + formulas, "x": range(15)})
    for data in (saved(frame, "csv"), records(frame)):
        response = server.send(
            "/predict", data, {"Accept": "text/csv"}, keep=["=id"], scores=True, explain=1
        )
        head, *rows = csv.reader(io.StringIO(response.text))
        assert head == [
            "'=id",
            "prediction",
            "probability_-1",
            "probability_=no",
            "score",
            "reason_1",
            "contribution_1",
        ]
        assert [row[0] for row in rows] == harmless + ["'" + text for text in formulas]
        assert (rows[0][1], rows[-1][1]) == ("-1", "'=no")
        np.testing.assert_array_equal(
            [list(map(float, row[2:4])) for row in rows], server.probabilities(data)
        )


def test_the_body_limit_holds_however_the_body_is_packed(tmp_path):
    big = b"x,y\n" + b"1,0\n2,1\n" * 200_000
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet1.xml", big)
    parquet = saved(pd.DataFrame({"x": np.zeros(10**6), "y": 1}), "parquet")
    with Server(tmp_path, max_body_mb=1) as server:
        responses = [
            server.send("/train", data, target="y")
            for data in (big, gzip.compress(big), archive.getvalue(), parquet)
        ]
        responses.append(
            server.http.post(
                "/train?target=y",
                content=iter([big[:10], big[10:]]),
                headers={"Content-Type": "text/csv"},
            )
        )
        responses.append(server.http.post("/predict", files={"file": gzip.compress(big)}))
        responses.append(
            server.send("/v2/models/m/infer", gzip.compress(big), {"Content-Encoding": "gzip"})
        )
        for response in responses[:-1]:
            refused(response, "body_too_large", "LOGITD_MAX_BODY_MB", status=413)
        assert responses[-1].status_code == 413
        server.train(gzip.compress(big[:500_004]) + gzip.compress(big[4:400_004]), target="y")
        assert server.http.get("/models/default").json()["training"]["rows"] == 225_000


def test_columns_and_classes_have_room_and_limits(server):
    random = np.random.default_rng(0)
    assert (
        len(server.train(random.random((20, 20_000)), np.arange(20) % 2)["coefficients"]) == 20_001
    )
    assert (
        len(server.train(random.random((3_000, 3)), np.arange(3_000) % 1_000)["classes"]) == 1_000
    )
    refused(
        server.send("/train", np.zeros((2, 100_001)), labels=[0, 1]),
        "too_many_columns",
        "100,000",
        status=413,
    )
    refused(
        server.send("/train", random.random((4_002, 1)), labels=np.arange(4_002) // 2),
        "too_many_classes",
        "2,000",
        status=413,
    )
    refused(
        server.send("/train", random.random((4_000, 3_000)), labels=np.arange(4_000) // 2),
        "memory_limit",
        "LOGITD_MAX_MEMORY_MB",
        status=413,
    )
    refused(
        server.send("/train", random.random((4, 7_000)), labels=[0, 1] * 2, regularization=0),
        "too_many_terms",
        "6,000",
    )


def test_preview_shows_how_columns_would_be_read(server):
    preview = expect(server.send("/preview", "Title\n" + saved(customers(), "csv").decode()), 200)
    assert [(c["name"], c["type"]) for c in preview["columns"]][:4] == [
        ("customer_id", "unused"),
        ("age", "number"),
        ("spend", "number"),
        ("plan", "category"),
    ]
    assert (preview["rows"], sorted(preview["columns"][-1]["examples"])) == (300, ["no", "yes"])


@pytest.mark.parametrize(
    ("accept", "kind"),
    [
        ("*/*", "json"),
        ("TEXT/CSV", "csv"),
        ("text/*", "csv"),
        ("*/*, text/csv", "csv"),
        ("text/csv, application/json", "csv"),
        ("application/json, text/csv", "json"),
        ("text/csv;q=0", "json"),
        ("text/csv;q=0.5, application/json", "json"),
        ("text/csv; charset=utf-8; q=0.5, */*;q=0.6", "json"),
        ("application/json;q=0.1, text/csv", "csv"),
        ("application/json;q=0, */*", "csv"),
        ("text/html, image/gif, *; q=.2, */*; q=.2", "json"),
        ("text/csv;q=x", "csv"),
    ],
)
def test_accept_is_read_with_its_weights(server, accept, kind):
    server.train(BASE_X, BASE_Y)
    assert kind in server.send("/predict", [[1]], {"Accept": accept}).headers["Content-Type"]
