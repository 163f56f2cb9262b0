"""Train, predict, evaluate and draw, from each format. scripts/lowest runs it on old libraries."""

import gzip
import re

import numpy as np
import orjson
import pytest

from app.api.media import FILE_TYPES
from tests.server import expect
from tests.support import BASE_X, BASE_Y, customers, records, reference, saved

FRAME = customers(gaps=False)[["age", "spend", "left"]]
CSV, TSV, PARQUET, XLSX = FILE_TYPES
LINES = b"".join(orjson.dumps(row) + b"\n" for row in records(FRAME))
BODIES = {
    "csv": (CSV, saved(FRAME, "csv")),
    "csv.gz": (CSV, gzip.compress(saved(FRAME, "csv"))),
    "cp1252.csv": (CSV, ("Données exportées\n" + FRAME.to_csv(index=False)).encode("cp1252")),
    "tsv": (TSV, saved(FRAME, "csv", sep="\t")),
    "parquet": (PARQUET, saved(FRAME, "parquet")),
    "xlsx": (XLSX, saved(FRAME, "excel")),
    "json": ("application/json", orjson.dumps({"features": records(FRAME)})),
    "list.json": ("application/json", orjson.dumps(records(FRAME))),
    "jsonl": ("application/x-ndjson", LINES),
}


@pytest.mark.parametrize("suffix", BODIES)
def test_the_main_job(server, suffix):
    kind, body = BODIES[suffix]
    x, headers = FRAME[["age", "spend"]], {"Content-Type": kind}
    expected = reference(x, FRAME.left).predict_proba(x)
    expect(server.send("/train", body, headers, target="left"), 201)
    for response in (
        server.send("/predict", body, headers),
        server.http.post("/predict", files={"file": (f"rows.{suffix}", body)}),
    ):
        np.testing.assert_allclose(expect(response, 200)["probabilities"], expected, atol=2e-5)
    judged = expect(server.send("/models/default/evaluate", body, headers), 200)
    assert judged["accuracy"] == pytest.approx(
        np.mean((expected[:, 1] > 0.5) == (FRAME.left == "yes"))
    )


def test_one_json_line_is_one_row(server):
    server.train(records(FRAME), target="left")
    line = server.send("/predict", LINES.splitlines()[0], {"Content-Type": "application/x-ndjson"})
    assert expect(line, 200) == server.predict(records(FRAME[:1]))


def test_the_plots_the_docs_and_the_metrics(server):
    server.train(BASE_X, BASE_Y, model="watched")
    server.predict([[1], [1e9], [-1e9]], model="watched")
    for path in ("/models/watched/versions/1/plots/roc", "/docs", "/openapi.json", "/"):
        assert server.http.get(path).is_success
    series = r'logitd_out_of_range_values_total\{model="watched",version="1"\} (\S+)'
    assert re.findall(series, server.http.get("/metrics").text) == ["2.0"]
