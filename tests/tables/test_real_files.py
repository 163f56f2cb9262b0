"""Public tables, untouched, against what a careful scikit-learn pipeline makes of them."""

import json

import numpy as np
import pytest

from tests.support import REAL_DATA, kinds

INDEX = REAL_DATA / "expected.json"
EXPECTED = json.loads(INDEX.read_text()) if INDEX.exists() else [{"file": "absent"}]
SPECTRUM = sorted(path.stem for path in REAL_DATA.glob("csv-spectrum/csvs/*.csv")) or ["absent"]
LIKE_NUMBERS = {"Pclass", "rank", "cid", "SEX", "EDUCATION", "MARRIAGE", "test", "Sample Number"}


@pytest.mark.parametrize("expected", EXPECTED, ids=lambda expected: expected["file"])
def test_a_file_trains_with_only_its_target_and_scores_itself(server, real, expected):
    data, target = real(expected["file"]), expected["target"]
    model = server.train(data, target=target)
    assert model["training"]["rows"] == expected["rows"]
    assert sorted(map(str, model["classes"])) == expected["classes"]
    read = {name: kind for name, kind in kinds(model).items() if name not in LIKE_NUMBERS}
    for kind, names in (("number", expected["numbers"]), ("category", expected["categories"])):
        assert {name for name in read if read[name] == kind} == set(names) - LIKE_NUMBERS

    predictions = server.predict(data)["predictions"]
    assert len(predictions) == expected["rows"] + 29 * (expected["file"] == "weather.csv")
    evaluated = server.send("/models/default/evaluate", data).json()
    assert evaluated["log_loss"] == pytest.approx(model["metrics"]["train"]["log_loss"])

    def cross_validated(**options):
        seeds = range(10 if expected["rows"] < 2_000 else 1)
        runs = [server.train(data, target=target, folds=5, seed=seed, **options) for seed in seeds]
        return np.mean([run["metrics"]["validation"]["log_loss"] for run in runs])

    loss, figure = cross_validated(), expected["cv_log_loss"]
    assert loss <= figure + max(0.05 * figure, 0.01)
    # Codes that look like numbers can score better as numbers; read alike, the figures agree.
    if codes := sorted(LIKE_NUMBERS & set(expected["categories"])):
        loss = cross_validated(categorical=codes)
    assert loss == pytest.approx(figure, rel=0.05, abs=0.01)


@pytest.mark.parametrize("name", SPECTRUM)
def test_csv_spectrum(server, real, name):
    expected = json.loads(real(f"csv-spectrum/json/{name}.json"))
    first = next(iter(expected[0]))
    server.train([{first: "x"}, {first: "y"}], [0, 1])
    kept = server.predict(real(f"csv-spectrum/csvs/{name}.csv"), keep=list(expected[0]))["kept"]
    assert kept == {column: [row[column] or None for row in expected] for column in expected[0]}
