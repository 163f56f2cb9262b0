"""Seeded damage to good inputs of every kind. LOGITD_TEST_ROUNDS multiplies the effort."""

import json
import random

import numpy as np
import pytest

from tests.support import ROUNDS, customers, records, saved

FRAME = customers(14)
PIECES = [
    b",",
    b";",
    b'"',
    b"\n",
    b"\r",
    b"\t",
    b"\0",
    b"\xff",
    b"[",
    b"]",
    b"{",
    b"}",
    b"-",
    b"e999",
    b"NA",
    b"null",
    b"true",
    b" ",
    b"0",
    b".",
    "é²٣".encode(),
]
CELLS = [
    None,
    "",
    "NA",
    "x",
    "X",
    "1",
    "1,5",
    "1.5",
    "٣",
    "²",
    "007",
    True,
    False,
    0,
    1,
    2,
    -1,
    0.5,
    1e308,
    -1e308,
    5e-324,
    1e-200,
    2**63,
    [],
    {},
    "2020-01-01",
    "\0",
]
OPTIONS = {
    "regularization": [0, 1e-12, 1e12, "auto"],
    "l1_ratio": [0.5, 1],
    "firth": [True],
    "standardize": [False],
    "intercept": [False],
    "solver": ["gd", "sgd"],
    "multiclass": ["ovr"],
    "class_weight": ["balanced"],
    "folds": [2, 9],
    "validation_fraction": [0, 0.9],
    "on_missing": ["drop", "error"],
    "categorical": [["column_1"]],
    "numeric": [["column_1"]],
    "case_sensitive": [True, False],
    "missing_values": [["1"], ["x"]],
    "threshold": [0, 1],
    "positive_label": [1, "x"],
    "reference": [["column_1=x"]],
    "decimal": ["comma"],
}


def damaged(data, luck):
    data = bytearray(data)
    for _ in range(luck.randint(1, 4)):
        at = luck.randrange(len(data) + 1)
        data[at : at + luck.choice([0, 0, 1, 1, 3, 40])] = luck.choice(
            [*PIECES, b"", luck.randbytes(1)]
        )
    return bytes(data)


@pytest.mark.parametrize("kind", ["csv", "parquet", "excel", "json", "v2", "form"])
def test_damaged_bodies_are_answered_or_refused(server, kind):
    server.train(records(FRAME), target="left")
    luck, headers = random.Random(kind), {}
    paths = [
        "/predict?keep=plan&explain=2",
        "/train?target=left&model=other",
        "/preview",
        "/models/default/evaluate",
    ]
    if kind == "json":
        good, headers = (
            json.dumps({"features": records(FRAME)}).encode(),
            {"Content-Type": "application/json"},
        )
    elif kind == "v2":
        inputs = [
            {"name": n, "shape": [1], "datatype": "BYTES", "data": ["1"]}
            for n in ("age", "plan", "city")
        ]
        inputs.append(
            {
                "name": "spend",
                "shape": [1, 1],
                "datatype": "FP32",
                "parameters": {"binary_data_size": 4},
            }
        )
        head = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}}).encode()
        good, paths = head + bytes(4), ["/v2/models/default/infer"]
    elif kind == "form":
        request = server.http.build_request(
            "POST",
            "/",
            files={"file": b"left\nno\n"},
            data={"header": "true"},
            headers={"Content-Type": "multipart/form-data; boundary=b"},
        )
        good, headers = request.read(), {"Content-Type": request.headers["Content-Type"]}
    else:
        good = saved(FRAME, kind)
    for _ in range(300 * ROUNDS):
        body = damaged(good, luck)
        if kind == "v2":
            headers = {"Inference-Header-Content-Length": str(len(body) - 4)}
        response = server.http.post(
            luck.choice(paths), content=body, headers={"Content-Type": "text/csv", **headers}
        )
        assert response.status_code < 500, (body, server.log.read_text()[-1_500:])


def test_odd_tables_and_options_train_or_are_refused(server):
    luck, trained = random.Random(0), 0
    for _ in range(500 * ROUNDS):
        count = luck.choice([2, 3, 6, 25])
        pools = [
            luck.sample(CELLS, luck.randint(1, 3))
            if luck.random() < 0.6
            else [luck.gauss() for _ in range(9)]
            for _ in range(luck.randint(1, 3))
        ]
        rows = [[luck.choice(pool) for pool in pools] for _ in range(count)]
        classes = luck.choice([[0, 1], [0, 1], ["x", "y", "z"], luck.sample(CELLS, 2)])
        options = {
            name: luck.choice(OPTIONS[name])
            for name in luck.sample(sorted(OPTIONS), luck.randint(0, 3))
        }
        if luck.random() < 0.2:
            options["weights"] = luck.choices([0, 1, 2.5, 1e-9, 1e9], k=count)
        body = {"features": rows, "labels": luck.choices(classes, k=count), **options}
        response = server.http.post("/train", json=body)
        assert response.status_code in (201, 422), (body, server.log.read_text()[-1_500:])
        if response.status_code == 201:
            trained += 1
            scored = server.http.post("/predict", json={"features": rows, "explain": 2})
            assert scored.status_code in (200, 422), (body, server.log.read_text()[-1_500:])
            if scored.is_success:
                np.testing.assert_allclose(
                    np.sum(scored.json()["probabilities"], axis=1), 1, err_msg=str(body)
                )
        assert "Warning" not in (log := server.log.read_text()[-900:]), (body, log)
    assert trained > 100
