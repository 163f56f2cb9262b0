"""Public tables, untouched, against what a careful scikit-learn pipeline makes of them."""

import json

import numpy as np
import pytest

from tests.support import REAL_DATA, by_term, kinds, notes, refused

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


@pytest.mark.parametrize(
    "name",
    [
        *("repeated-header.csv", "section-title.csv", "survey-rows.csv", "sub-header.csv"),
        *("totals-row.csv", "row-counter.csv", "pandas-index.parquet", "compact-date.csv"),
        *("label-dot.csv", "label-gap.csv", "spaces.txt", "records.json", "records.jsonl"),
        *("two-sheets.xlsx", "negation.csv", "sentinel.csv"),
    ],
)
def test_a_messy_export_gives_the_clean_model(server, real, name):
    clean = real("messy/sentinel-clean.csv" if name == "sentinel.csv" else "messy/clean.csv")
    expected = by_term(server.train(clean, target="renewed", model="clean"))
    assert by_term(server.train(real(f"messy/{name}"), target="renewed")) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["zip.csv", "masked-zip.csv"])
def test_zip_codes_are_a_category(server, real, name):
    assert kinds(server.train(real(f"messy/{name}"), target="renewed"))["zip"] == "category"


def test_adult_keeps_its_top_code_and_evaluates_its_test_file(server, real):
    assert "guessed_marker" not in notes(server.train(real("adult.csv"), target="column_15"))
    evaluated = server.send("/models/default/evaluate", real("adult-test.csv")).json()
    assert evaluated["accuracy"] == pytest.approx(0.85, abs=0.01)


def test_zeros_in_pima_are_gaps_column_by_column(server, real):
    reply = server.send("/train", real("pima.csv"), target="column_9", missing_values="0")
    refused(reply, "ambiguous_marker", "column_2=0")
    model = server.train(real("pima.csv"), target="column_9", missing_values="column_2=0")
    assert (notes(model, "missing_values"), model["training"]["rows"]) == (["column_2"], 768)
