import json
import struct

import numpy as np
import pytest

from tests.server import expect
from tests.support import customers, problem, records

LENGTH = "Inference-Header-Content-Length"


def infer(server, inputs, binary=None, path="/v2/models/default/infer", **fields):
    head = json.dumps({"inputs": inputs, **fields}).encode()
    return server.http.post(
        path, content=head + (binary or b""), headers={LENGTH: str(len(head))} if binary else {}
    )


def tensor(name, shape, datatype, data=None, size=None):
    return {"name": name, "shape": shape, "datatype": datatype} | (
        {"data": data} if size is None else {"parameters": {"binary_data_size": size}}
    )


def test_a_matrix_flat_nested_or_binary(server):
    x, y = problem(50, 3, 3)
    server.train(x, y)
    expected = server.predict(x)
    for data in (x.tolist(), x.ravel().tolist()):
        reply = expect(
            infer(server, [tensor("input-0", [50, 3], "FP64", data)], id="abc", unknown=1), 200
        )
        assert (reply["id"], reply["model_name"], reply["model_version"]) == ("abc", "default", "1")
        labels, shares = reply["outputs"]
        assert (labels["datatype"], labels["data"], shares["shape"]) == (
            "INT64",
            expected["predictions"],
            [50, 3],
        )
        assert shares["data"] == np.ravel(expected["probabilities"]).tolist()
    outputs = [{"name": "probabilities", "parameters": {"binary_data": True}}]
    response = infer(
        server,
        [tensor("features", [50, 3], "FP32", size=600)],
        x.astype("<f4").tobytes(),
        "/v2/models/default/versions/1/infer",
        outputs=outputs,
    )
    shares = np.frombuffer(response.content[int(response.headers[LENGTH]) :], "<f8")
    np.testing.assert_allclose(shares.reshape(50, 3), expected["probabilities"], atol=1e-6)


def test_a_tensor_per_named_column(server):
    frame = customers()
    server.train(records(frame), target="left")
    rows = records(frame[:20])
    plans = b"".join(struct.pack("<I", len(row["plan"])) + row["plan"].encode() for row in rows)
    inputs = [
        tensor(name, [20, 1], kind, [row[name] for row in rows])
        for name, kind in (("city", "BYTES"), ("age", "FP64"), ("spend", "FP64"))
    ]
    response = infer(server, [*inputs, tensor("plan", [20], "BYTES", size=len(plans))], plans)
    labels, shares = expect(response, 200)["outputs"]
    assert labels["data"] == server.predict(rows)["predictions"]
    np.testing.assert_allclose(shares["data"], server.probabilities(rows).ravel())
    metadata = server.http.get("/v2/models/default").json()
    assert [(i["name"], i["datatype"]) for i in metadata["inputs"]] == [
        ("age", "FP64"),
        ("spend", "FP64"),
        ("plan", "BYTES"),
        ("city", "BYTES"),
    ]
    assert [
        server.http.get(f"/v2/models/{name}/ready").status_code for name in ("default", "other")
    ] == [200, 404]


@pytest.mark.parametrize(
    ("inputs", "binary"),
    [
        ([], None),
        ([tensor("f", [2, 2], "FP64", [1, 2, 3])], None),
        ([tensor("f", [2, 2], "FP64", [[1], [2, 3, 4]])], None),
        ([tensor("f", [1, 3], "FP64", [1, 2, 3])], None),
        ([tensor("f", [1, 2], "FP99", [1, 2])], None),
        ([tensor("f", [1, 2], "FP64", size=16)], b"short"),
        ([tensor("f", [1, 2], "FP64", size=16)], bytes(20)),
        ([tensor("f", [1, 2], "FP64", size=16)], struct.pack("<2d", np.inf, 1)),
        ([tensor("f", [1, 2], "BYTES", size=5)], b"\xff\xff\xff\xffa"),
        ([tensor("column_1", [2], "FP64", [1, 2]), tensor("column_2", [1], "FP64", [1])], None),
    ],
)
def test_bad_tensors_get_the_protocols_error(server, inputs, binary):
    server.train(*problem(20, 2))
    assert list(expect(infer(server, inputs, binary), 422)) == ["error"]
