"""Categories of many levels, and their crosses."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import OneHotEncoder

from tests.support import converged, records, train_here


@pytest.mark.parametrize(("classes", "ratio"), [(2, 0), (3, 0), (2, 1)])
def test_every_level_is_fitted_and_the_strongest_are_described(server, classes, ratio):
    random = np.random.default_rng(0)
    codes = random.integers([2_500, 30], size=(8_000, 2))
    scores = 2 * random.normal(size=(2_500, classes))[codes].sum(axis=1)
    frame = pd.DataFrame(codes, columns=["a", "b"]).map("k{}".format)
    design = OneHotEncoder().fit_transform(frame)
    frame["y"] = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    model = server.train(
        records(frame), target="y", regularization=0.7, l1_ratio=ratio, promote=True
    )
    found = server.probabilities(records(frame))
    if ratio:
        pulls = np.abs(design.T @ (found[:, 1] - frame.y))
        assert pulls.max() == pytest.approx(0.7, abs=1e-4)
    else:
        peer = converged(C=1 / 0.7, solver="newton-cg").fit(design, frame.y)
        np.testing.assert_allclose(found, peer.predict_proba(design), atol=1e-5)

    path = f"/models/default/versions/{model['version']}/coefficients?feature=a&limit=10000"
    rows = server.http.get(path).json()["coefficients"]
    assert len(rows) == (frame.a.nunique() - 1) * (classes - 1)
    assert (model["features"][0]["size"], len(model["features"][0]["levels"])) == (
        frame.a.nunique(),
        1_000,
    )
    described = [row for row in model["coefficients"] if row["feature"] == "a"]
    assert len(described) == 50
    if classes == 2:
        assert abs(described[0]["estimate"]) == max(abs(row["estimate"]) for row in rows)


def test_flexible_crosses_large_categories_beside_a_curve(server):
    random = np.random.default_rng(0)
    shop, item, x = (
        random.integers(150, size=9_000),
        random.integers(4, size=9_000),
        random.normal(size=9_000),
    )
    table = 2 * random.normal(size=(150, 4))
    truth = (table - table.mean(axis=1, keepdims=True))[shop, item] + x**2 - 1
    frame = pd.DataFrame({"shop": shop, "item": item, "x": x})
    frame["y"] = (truth + random.logistic(size=9_000) > 0) * 1
    options = {"categorical": ["shop", "item"], "flexible": True, "promote": True}
    model = server.train(records(frame[:7_000]), target="y", **options)
    found = roc_auc_score(frame.y[7_000:], server.probabilities(records(frame[7_000:]))[:, 1])
    assert found > roc_auc_score(frame.y[7_000:], truth[7_000:]) - 0.05
    assert {driver["term"] for driver in model["drivers"][:2]} == {"shop:item", "x"}
    path = f"/models/default/versions/{model['version']}/plots/effect?term=shop:item"
    assert server.http.get(path).status_code == 200
    reply = server.http.post("/predict?explain=4", json=[{"shop": "new", "item": 1, "x": 0}]).json()
    assert reply["explanations"][0]["rest"] == pytest.approx(0, abs=0.2)


def test_access_requests(real):
    frame = pd.read_csv(io.BytesIO(real("amazon-access.csv"))).rename(columns={"ACTION": "y"})
    held = train_here(frame, categorical=list(frame)[1:]).report.metrics.validation
    assert held.roc_auc > 0.84
