"""A data folder in a bucket of moto's S3 server, which these tests start on loopback."""

import gzip
import json
import os
import subprocess
import sys

import boto3
import pytest

from tests.cluster import LocalDask
from tests.server import Server, answers, free_port, wait_for
from tests.support import by_term, customers, notes, refused, saved

FRAME = customers(900)
KEYS = {"AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing"}


@pytest.fixture(scope="module")
def endpoint():
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as moto:
        try:
            wait_for(lambda: answers(f"http://127.0.0.1:{port}/moto-api/"))
            yield f"http://127.0.0.1:{port}"
        finally:
            moto.kill()


@pytest.fixture
def s3(endpoint, monkeypatch):
    """Leaves every process one address to ask, and no credentials but made-up ones."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "FSSPEC_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    files = ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG", "FSSPEC_CONFIG_DIR")
    variables = KEYS | dict.fromkeys(files, os.devnull)
    variables |= dict.fromkeys(("AWS_ENDPOINT_URL", "FSSPEC_S3_ENDPOINT_URL"), endpoint)
    variables |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_DEFAULT_REGION": "us-east-1"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    client = boto3.client("s3", endpoint_url=endpoint)
    yield client
    client.close()


def fill(s3, bucket, files):
    s3.create_bucket(Bucket=bucket)
    for name, data in files.items():
        s3.put_object(Bucket=bucket, Key=f"tables/{name}", Body=data)
    return f"s3://{bucket}/tables"


def test_each_training_reads_the_bucket_as_it_is_then(server, s3, tmp_path):
    url = fill(s3, "growing", {"t/": b"", "t/1.csv": saved(FRAME[:300], "csv")})
    with Server(tmp_path, data_dir=url) as reader:
        for source in ("t", "t/*", "t/1.csv"):
            assert reader.train(source=source, target="left")["training"]["rows"] == 300
        more = {
            "t/1.csv": saved(FRAME[:500], "csv"),
            "t/2.parquet": saved(FRAME[500:700], "parquet"),
            "t/3.csv.gz": gzip.compress(saved(FRAME[700:], "csv")),
        }
        fill(s3, "growing", more)
        posted = server.train(saved(FRAME, "csv"), target="left")
        for source in ("t", "t/*"):
            model = reader.train(source=source, target="left")
            assert by_term(model) == pytest.approx(by_term(posted), abs=1e-4)
            assert "skipped_files" not in notes(model)
        refused(reader.send("/train", source="absent", target="left"), "unknown_source")


def test_a_clusters_workers_see_a_changed_file(s3, tmp_path):
    url = "s3://changing/tables"
    with (
        LocalDask(tmp_path, workers=1) as dask,
        Server(tmp_path, data_dir=url, dask_scheduler=dask.address) as reader,
    ):
        for rows in (300, 900):
            fill(s3, "changing", {"1.csv": saved(FRAME[:rows], "csv")})
            assert reader.train(source=".", target="left")["training"]["rows"] == rows


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("no credentials", "credentials"),
        ("anonymous", "PermissionError"),
        ("refused", "PermissionError"),
        ("no such store", "nonesuch"),
    ],
)
def test_a_store_that_cannot_be_read_says_why(s3, tmp_path, monkeypatch, fault, words):
    bucket = fault.replace(" ", "-")
    url = fill(s3, bucket, {"t/1.csv": saved(FRAME, "csv")})
    if fault == "refused":
        rule = {"Effect": "Deny", "Principal": "*", "Action": "s3:GetObject"}
        policy = {"Statement": [rule | {"Resource": f"arn:aws:s3:::{bucket}/*"}]}
        s3.put_bucket_policy(Bucket=bucket, Policy=json.dumps(policy))
    elif fault == "no such store":
        url = "nonesuch://tables"
    else:
        for name in KEYS:
            monkeypatch.delenv(name)
        if fault == "anonymous":
            monkeypatch.setenv("FSSPEC_S3", '{"anon": true}')
    with Server(tmp_path, data_dir=url) as reader:
        for source in ("t", "t/1.csv", "t/*.csv"):
            response = reader.send("/train", source=source, target="left")
            refused(response, "source_unavailable", "LOGITD_DATA_DIR", words, status=503)
