"""A kind of term that the product has never heard of is trained, stored, scored and explained."""

from dataclasses import dataclass

import numpy as np
import orjson
import pandas as pd
import pytest

from app.core.pieces import Coded
from app.model.explain import explain
from app.registry import format as file_format
from app.tables.names import named
from app.tables.table import from_columns
from app.terms.kinds import KINDS
from app.terms.term import Contrast, Term, positions
from tests.support import converged, train_here


@dataclass(frozen=True)
class Step(Term):
    """An effect for each side of the middle of a number's range."""

    kind = "step"
    width = 2
    penalty = 4.0

    middle: float

    @classmethod
    def propose(cls, schema, coding):
        return [cls((feature,), (feature.low + feature.high) / 2) for feature in schema.numbers]

    @classmethod
    def encoder(cls, terms, schema):
        chosen, middles = positions(terms, schema.numbers), [term.middle for term in terms]
        starts = 2 * np.arange(len(terms), dtype=np.int32)
        return lambda columns: Coded(
            starts + (columns.numbers[:, chosen] > middles), 2 * len(terms)
        )

    def contrasts(self):
        return [Contrast("low", 0, against=0), Contrast("high", 1, against=0)]


@pytest.fixture
def with_steps():
    KINDS.append(Step)
    yield
    KINDS.remove(Step)


def test_a_new_kind_needs_only_its_class_and_a_place_in_the_list(with_steps):
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (300, 2))
    high = x > (x.min(axis=0) + x.max(axis=0)) / 2
    y = (3 * high[:, 0] - 1.5 + x[:, 1] + random.logistic(size=300) > 0) * 1
    trained = train_here(pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": y}))
    texts = (part.model_dump_json().encode() for part in (trained.report, trained.curves))
    stored = file_format.Stored(trained.model, "", trained.estimates, *texts)
    stored = file_format.load(file_format.dump(stored))

    # Four times the penalty is the same as columns of half the size.
    design = np.hstack([(x - x.mean(axis=0)) / x.std(axis=0), high / 2, ~high / 2])
    expected = converged().fit(design, y)
    table = from_columns(named(("a", "b")), list(x.T))
    scored = stored.model.score(table, stored.model.schema.markers)
    np.testing.assert_allclose(scored.scores[0], expected.decision_function(design), atol=1e-5)

    rows = {row["term"]: row["estimate"] for row in orjson.loads(stored.report)["coefficients"]}
    assert list(rows) == ["(intercept)", "a", "a=high", "b", "b=high"]
    assert rows["a=high"] == pytest.approx(
        (expected.coef_[0, 2] - expected.coef_[0, 4]) / 2, abs=1e-5
    )
    reasons = explain(stored.model, table, scored, y, most=2, direction=None)
    of_a = design[:, ::2] @ expected.coef_[0, ::2]
    found = [c["contribution"] for r in reasons for c in r["contributions"] if c["feature"] == "a"]
    np.testing.assert_allclose(found, of_a - of_a.mean(), atol=1e-5)
