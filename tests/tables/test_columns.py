"""What a column means, in training and ever after."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.tables.numbers import Notation, readings, to_number
from tests.support import BASE_X, BASE_Y, by_term, customers, kinds, notes, records, refused, saved

ROWS = 60


def with_column(values, name="c"):
    frame = pd.DataFrame(
        {
            name: (list(values) * ROWS)[:ROWS],
            "x": np.arange(ROWS) % 7,
            "y": np.arange(ROWS) // 2 % 2,
        }
    )
    return saved(frame, "csv")


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("c", [1, 2, 3, 4], "number"),
        ("c", range(ROWS), "number"),
        ("paid", range(ROWS), "number"),
        ("store_id", [1, 2, 3], ["1", "2", "3"]),
        ("c", ["12%", "7.5%"], "number"),
        ("c", ["01", "02", "10"], ["01", "02", "10"]),
        ("c", [1, 2, 3, "3+"], ["1", "2", "3", "3+"]),
        ("c", ["None", "Some", "NA"], ["None", "Some", "(missing)"]),
        ("c", ["NA", "EU", "AS"], ["AS", "EU", "NA"]),
        ("c", ["Yes", "yes", "Yes", " YES ", "No", "No", "no"], ["No", "Yes"]),
        ("c", ["250.1", "250.10", "V45", "E8"], ["250.1", "250.10", "E8", "V45"]),
        ("c", [f"£{n}.50" for n in range(ROWS)], "number"),
        ("Unnamed: 0", range(7, 7 * ROWS + 1, 7), "unused"),
        ("c", ["TRUE", "FALSE"], ["FALSE", "TRUE"]),
        ("OrderId", range(1000, 1000 + ROWS), "unused"),
        ("", range(ROWS, 0, -1), "unused"),
        ("c", [f"note number {i}" for i in range(ROWS)], "unused"),
        ("c", ["2024-01-05", "2024-02-06"], "unused"),
        ("c", ["5/1/24 10:30", "6/2/24 9:05 PM"], "unused"),
        ("c", ["Jan 5, 2024", "6 February 2024", "07.03.2024"], "unused"),
        ("c", ["same"], "unused"),
        ("c", ["", "NA"], "unused"),
    ],
)
def test_a_columns_kind(server, name, values, expected):
    model = server.train(with_column(values, name), target="y")
    feature = model["features"][0]
    assert (feature["levels"] or feature["type"]) == expected
    assert (feature["name"] in notes(model, "unused_column")) == (expected == "unused")


def test_options_overrule_the_reading(server):
    assert server.train(with_column([1, 2, 10]), target="y", categorical="C")["features"][0][
        "levels"
    ] == ["1", "2", "10"]
    assert (
        server.train(with_column(["01", "03"]), target="y", numeric="c")["features"][0]["mean"] == 2
    )
    assert kinds(server.train(with_column([1, 2]), target="y", columns="x")) == {
        "c": "unused",
        "x": "number",
    }
    assert (
        server.train(with_column([1, 3, -999]), target="y", missing_values="-999")["features"][0][
            "mean"
        ]
        == 2
    )
    np.testing.assert_array_equal(
        server.probabilities([[-999, 1]]), server.probabilities([[None, 1]])
    )
    refused(
        server.send("/train", with_column([1, 2]), target="y", numeric="c", categorical="c"),
        "conflicting_options",
        "numeric",
        "categorical",
    )


@pytest.mark.parametrize(
    "values",
    [[*range(40), "abc"], [0, 1, 2] * 19 + ["abc"], [1.5, 2.5, 3.5, "abc"], [*range(40), "inf"]],
)
def test_a_stray_word_never_changes_a_columns_type(server, values):
    refused(
        server.send("/train", with_column(values), target="y"),
        "not_a_number",
        f"Row {len(values)},",
        "'c'",
        repr(values[-1]),
        "categorical",
    )


def test_short_codes_that_differ_by_case_need_a_decision(server):
    data = with_column(["AA", "Aa", "aa", "AA"])
    refused(server.send("/train", data, target="y"), "ambiguous_case", "case_sensitive")
    assert kinds(server.train(data, target="y", case_sensitive=False))["c"] == "unused"
    assert server.train(data, target="y", case_sensitive=True)["features"][0]["levels"] == [
        "AA",
        "Aa",
        "aa",
    ]
    assert notes(server.predict([["aA", 1]]), "unseen_level") == ["c"]


def test_a_cell_is_read_as_the_models_type(server):
    frame = pd.DataFrame(
        {
            "n": np.arange(ROWS) % 5,
            "code": np.arange(ROWS) % 3,
            "zip": ["02134", "10001", "2134", "10001"] * 15,
            "region": ["NA", "EU"] * 30,
        }
    )
    server.train(records(frame), np.arange(ROWS) % 8 > 4, categorical=["code"])
    row = {"n": 3, "code": 2, "zip": "02134", "region": "NA"}
    expected = server.predict([row])
    assert expected["notes"] == []
    for data in (
        [{"REGION ": " NA", "Zip": "02134", "code": "2", "n": "3", "extra": {"deep": []}}],
        [row | {"n": 3.0, "code": 2.0}],
        "zip,code,n,region\n02134,2.0,3.0,NA\n",
        saved(pd.DataFrame([row | {"code": 2.0}]), "parquet"),
    ):
        assert server.predict(data) == expected
    assert server.predict([row | {"zip": 2134}])["probabilities"] != expected["probabilities"]
    refused(server.send("/predict", [row | {"n": "three"}]), "not_a_number", "'three'")
    refused(
        server.send("/predict", [row, {"n": 1, "code": 1, "region": "EU"}]),
        "missing_column",
        "Row 2",
        "'zip'",
    )
    refused(server.send("/predict", [{"n": 1}]), "missing_column", "'code', 'zip', 'region'")


def test_unseen_levels_and_new_gaps_get_the_average_effect(server):
    frame = customers(gaps=False)
    server.train(records(frame), target="left")
    row = records(frame)[0]

    def scores(rows):
        return np.ravel(server.predict(rows, scores=True)["scores"])

    for name, odd, code in (
        ("plan", "gold", "unseen_level"),
        ("plan", None, "missing_values"),
        ("age", None, "missing_values"),
    ):
        average = scores([row | {name: value} for value in frame[name]]).mean()
        assert scores([row | {name: odd}]) == pytest.approx(average)
        assert notes(server.predict([row | {name: odd}]), code) == [name]


def test_an_absent_key_is_a_gap_in_training(server):
    rows = records(customers())
    sparse = [{name: value for name, value in row.items() if value is not None} for row in rows]
    assert by_term(server.train(sparse, target="left")) == pytest.approx(
        by_term(server.train(rows, target="left")), abs=1e-6
    )


@pytest.mark.parametrize(
    "pair", [(1, 2), (-1, 1), (False, True), ("no", "yes"), ("2", "10"), (0.0, 1.0)]
)
def test_any_two_labels_give_the_same_model_and_come_back_as_sent(server, pair):
    expected = by_term(server.train(BASE_X, BASE_Y))
    model = server.train(BASE_X, [pair[y] for y in BASE_Y], promote=True)
    assert by_term(model) == pytest.approx(expected)
    predictions = server.predict([[1], [8]])["predictions"]
    assert predictions == model["classes"] == list(pair)
    assert type(predictions[0]) is (
        int if pair[0] == 0.0 and pair[0] is not False else type(pair[0])
    )


def test_the_positive_label_is_the_rarer_text_and_then_stays(server):
    assert server.train(BASE_X, ["ill"] * 3 + ["well"] * 5)["classes"] == ["well", "ill"]
    assert server.train(BASE_X, ["ill"] * 5 + ["well"] * 3)["classes"] == ["well", "ill"]
    model = server.train(BASE_X, BASE_Y, positive_label=0)
    assert (model["classes"], notes(model)) == ([1, 0], ["changed_classes"])
    assert by_term(model)["column_1"] < 0


@pytest.mark.parametrize(
    ("labels", "code"),
    [
        ([1] * 8, "one_class"),
        ([0.37, 1.82] * 4, "continuous_labels"),
        ([0, "a"] * 4, "mixed_labels"),
        ([True, 0] * 4, "mixed_labels"),
        ([0, 1], "wrong_length"),
        ("abcdefgh", "wrong_length"),
        ([[0], [1]] * 4, "nested_value"),
        ([None] * 8, "no_rows"),
    ],
)
def test_unusable_labels_are_refused(server, labels, code):
    refused(server.send("/train", BASE_X, labels=labels), code)


def test_rows_with_no_label_are_skipped_and_counted(server):
    model = server.train([*BASE_X, [99], [98]], [*BASE_Y, None, "NA"])
    assert "2 rows" in model["notes"][0]["message"]
    assert by_term(model) == by_term(server.train(BASE_X, BASE_Y))
    assert server.train(BASE_X, ["NA", "EU"] * 4)["training"]["rows"] == 8


@given(
    st.integers(-(10**12), 10**12),
    st.integers(1, 2),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "${}", "{} €"]),
)
def test_a_dressed_number_reads_as_the_number_meant(scaled, places, marks, dress):
    value = scaled / 10**places
    text = dress.format(f"{value:,.{places}f}".translate(str.maketrans(",.", marks)))
    assert to_number(text, Notation("point" if marks[1] == "." else "comma")) == value
    assert to_number(text, Notation(usual="comma")) == value


@given(st.text("0123456789.,-+e%$() '", max_size=9))
def test_no_text_breaks_the_number_reader(text):
    point = readings(text).get("point")
    try:
        plain = float(text)
    except ValueError:
        return
    assert point == (plain if np.isfinite(plain) else None)


def test_percentages_and_brackets():
    assert [to_number(text, Notation("point")) for text in ("12%", "(5.5)", "−3")] == [
        0.12,
        -5.5,
        -3,
    ]
