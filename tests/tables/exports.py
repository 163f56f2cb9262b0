"""One clean table, and ways to send it and what is made of it."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from tests.support import by_term, records, saved

ROWS = 60


def renewals(rows=ROWS, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.integers(18, 80, rows),
            "spend": random.uniform(5, 90, rows).round(2),
            "plan": random.choice(["basic", "plus", "team"], rows),
        }
    )
    score = (frame.age - 35) / 20 + random.logistic(size=rows)
    return frame.assign(renewed=np.where(score > 0, "yes", "no"))


CLEAN = renewals()
HEADER, BODY = list(CLEAN), CLEAN.to_numpy().tolist()


def text_of(rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def as_parquet(frame):
    """A column that mixes numbers and words can only be stored as text."""
    mixed = [name for name in frame if frame[name].dropna().map(type).nunique() > 1]
    return saved(frame.astype(dict.fromkeys(mixed, "string")), "parquet")


FORMATS = {
    "CSV": lambda frame: saved(frame, "csv"),
    "xlsx": lambda frame: saved(frame, "excel"),
    "Parquet": as_parquet,
    "JSON": records,
    "JSON Lines": lambda frame: "\n".join(map(json.dumps, records(frame))),
}
in_every_format = pytest.mark.parametrize("send", FORMATS.values(), ids=FORMATS)


def frame_of(rows, header=HEADER):
    return pd.DataFrame(rows, columns=header, dtype=object)


def assert_clean(server, data, clean=CLEAN, **options):
    """The model's description, once it has proved to be the clean table's."""
    expected = server.train(records(clean), target="renewed", model="clean")
    model = server.train(data, target="renewed", promote=True, **options)
    assert model["classes"] == expected["classes"]
    assert model["training"]["rows"] == expected["training"]["rows"]
    assert by_term(model) == pytest.approx(by_term(expected), abs=1e-6)
    return model


def messages(reply, code):
    return " ".join(note["message"] for note in reply["notes"] if note["code"] == code)
