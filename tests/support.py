"""Small data sets and checks that many tests share."""

import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import ThreadpoolController

from app.core.sources import InMemory
from app.model.training import train
from app.options import TrainOptions
from app.tables.names import named
from app.tables.readers.opened import Opened
from app.tables.table import from_columns

ROOT = Path(__file__).parent.parent
REAL_DATA = Path(os.environ.get("LOGITD_TEST_DATA", ROOT.parent / "shared" / "data"))
ROUNDS = int(os.environ.get("LOGITD_TEST_ROUNDS", "1"))

_THREADS = ThreadpoolController()

BASE_X = [[x] for x in range(1, 9)]
BASE_Y = [0, 0, 1, 0, 1, 0, 1, 1]
BASE_ENDS = [0.236616, 0.763384]
ENDLESS = {
    "features": BASE_X,
    "labels": BASE_Y,
    "solver": "sgd",
    "batch_size": 1,
    "epochs": 100_000,
    "folds": 4,
}
"""A training that takes far longer than any test waits."""


def problem(rows, columns, classes=2, seed=0, correlation=0.0):
    random = np.random.default_rng(seed)
    x = np.sqrt(1 - correlation) * random.standard_normal((rows, columns))
    x += np.sqrt(correlation) * random.standard_normal((rows, 1))
    scores = x @ random.standard_normal((columns, classes)) / np.sqrt(columns)
    y = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    return x * random.uniform(0.5, 20, columns) + random.normal(0, 5, columns), y


def customers(rows=300, seed=0, gaps=True):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "customer_id": [f"C{number:06}" for number in range(rows)],
            "age": random.integers(18, 80, rows).astype(float),
            "spend": random.gamma(2, 900, rows).round(2),
            "plan": random.choice(["basic", "plus", "pro, yearly"], rows),
            "city": random.choice(["Zürich", "Málaga", "Besançon", "Köln"], rows),
        }
    )
    score = (frame.age - 50) / 20 - frame.spend / 2000 + (frame.plan == "basic")
    frame["left"] = np.where(score + random.logistic(size=rows) > 0, "yes", "no")
    if gaps:
        frame.loc[random.random(rows) < 0.1, "age"] = np.nan
        frame.loc[random.random(rows) < 0.1, "city"] = None
    return frame


def train_here(frame, max_memory=1 << 62, **options):
    """A training in this process, for simulations that repeat it many times."""
    columns = [c.to_numpy(float) if c.dtype.kind in "fi" else c.tolist() for _, c in frame.items()]
    table = from_columns(named(tuple(frame)), columns)
    opened = Opened(table.header, table.rows, lambda _: [])
    with _THREADS.limit(limits=1):
        return train(
            opened,
            lambda _: InMemory([table]),
            TrainOptions(**{"target": "y", **options}),
            max_memory=max_memory,
        )


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def saved(frame, kind, **options):
    buffer = io.BytesIO()
    getattr(frame, f"to_{kind}")(buffer, **{"index": False, **options})
    return buffer.getvalue()


def converged(**options):
    return LogisticRegression(
        **{"solver": "newton-cholesky", "tol": 1e-12, "max_iter": 1000, **options}
    )


def reference(x, y, **options):
    return make_pipeline(StandardScaler(), converged(**options)).fit(x, y)


def by_term(description, key="estimate", of_class=None):
    rows = description["coefficients"]
    return {row["term"]: row[key] for row in rows if of_class in (None, row["class"])}


def notes(reply, code=None):
    """The notes' codes, or the columns of those with this code."""
    return [n["column" if code else "code"] for n in reply["notes"] if code in (None, n["code"])]


def kinds(description):
    return {feature["name"]: feature["type"] for feature in description["features"]}


def refused(response, code, *words, status=422):
    error = response.json()
    assert (response.status_code, error.get("code")) == (status, code), response.text[:500]
    assert set(error) == {"code", "detail", "errors"}
    assert len(response.content) < 6_000
    for word in words:
        assert word in error["detail"], error["detail"]
    return error
