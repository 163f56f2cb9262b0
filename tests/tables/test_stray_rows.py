"""Rows that are not data, and rows that only look so."""

import numpy as np
import pandas as pd
import pytest

from tests.support import kinds, notes, records, refused, saved
from tests.tables.exports import (
    BODY,
    CLEAN,
    HEADER,
    ROWS,
    assert_clean,
    frame_of,
    in_every_format,
    messages,
    renewals,
    text_of,
)


def sums(rows, *rest):
    return [sum(row[0] for row in rows), round(sum(row[1] for row in rows), 2), *rest]


QUESTIONS = ["How old are you?", "What did you spend, roughly?", "Which plan?", "Did you renew?"]
IMPORT_IDS = [f'{{"ImportId":"QID{n}"}}' for n in range(4)]
NORTH, SOUTH = BODY[:25], BODY[25:]
EXPORTS = {
    "repeated header": [*NORTH, HEADER, *SOUTH],
    "header in capitals, twice": [
        *BODY[:9],
        HEADER,
        *BODY[9:50],
        [*map(str.upper, HEADER)],
        *BODY[50:],
    ],
    "section title": [*NORTH, ["Southern stores", None, None, None], HEADER, *SOUTH],
    "title of two cells": [*NORTH, ["Region:", "South", None, None], HEADER, *SOUTH],
    "a title among the labels": [*NORTH, [None, None, None, "South"], *SOUTH],
    "questions that repeat a name": [[*QUESTIONS[:3], "renewed"], *BODY],
    "Qualtrics": [QUESTIONS, IMPORT_IDS, *BODY],
    "Qualtrics twice": [QUESTIONS, IMPORT_IDS, *NORTH, HEADER, QUESTIONS, IMPORT_IDS, *SOUTH],
    "SurveyMonkey": [["Open-Ended Response"] * 2 + ["Response"] * 2, *BODY],
    "descriptions": [["Alter in Jahren", "Umsatz", "Tarif", "Verlängert"], *BODY],
    "total": [*BODY, sums(BODY, None, "Total")],
    "total on top": [sums(BODY, None, "合计"), *BODY],
    "total in an unknown word": [*NORTH, sums(BODY, None, "Cyfanswm"), *SOUTH],
    "total among numbers": [*BODY, ["Gesamt", sums(BODY)[1], None, 40]],
    "total and mean": [*BODY, sums(BODY, None, "Sum"), [48.1, 47.2, None, "Average"]],
    "subtotals": [
        *NORTH,
        sums(NORTH, None, "Subtotal"),
        *SOUTH,
        sums(SOUTH, None, "Subtotal"),
        sums(BODY, None, "Grand total"),
    ],
}


@in_every_format
@pytest.mark.parametrize("rows", EXPORTS.values(), ids=EXPORTS)
def test_stray_rows_are_passed_over_and_counted(server, rows, send):
    if send is records and rows is EXPORTS["total among numbers"]:
        rows = [*rows[:-1], [*rows[-1][:-1], None]]
    model = assert_clean(server, send(frame_of(rows)))
    counts = [int(word) for word in messages(model, "stray_rows").split() if word.isdigit()]
    assert sum(counts) == len(rows) - ROWS


@pytest.mark.parametrize(
    "lines",
    [
        [*NORTH, [], ["Southern stores"], HEADER, *SOUTH],
        [*NORTH, ["Southern stores", " first quarter"], ["Year:", 2026], [], HEADER, *SOUTH],
        [*NORTH, ["Southern stores"], *SOUTH, [], ["Source: the till"]],
    ],
)
@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 2, 1, 0]])
def test_short_title_lines_are_passed_over_in_training_alone(server, lines, order):
    lines = [[row[j] for j in order] if len(row) == 4 else row for row in [HEADER, *lines]]
    if order[0] and lines[26] == ["Southern stores"]:  # among text, only its place marks a title
        lines.insert(26, [])
    assert "title" in messages(assert_clean(server, text_of(lines)), "stray_rows")
    refused(server.send("/predict", text_of(lines)), "ragged_rows", "line 2")


@pytest.mark.parametrize("short", [[54], [54, 46.5], ["x", 46.5]])
def test_a_row_that_is_cut_short_is_no_title(server, short):
    data = text_of([HEADER, *NORTH, [], ["South"], HEADER, *SOUTH, short, HEADER, *NORTH])
    refused(server.send("/train", data, target="renewed"), "ragged_rows", "line 65")


def test_a_header_that_comes_again_in_another_order_is_refused(server):
    data = text_of([HEADER, *NORTH, *(row[::-1] for row in [HEADER, *SOUTH])])
    refused(server.send("/train", data, target="renewed"), "stray_row", "line 27", "another order")


@pytest.mark.parametrize(
    "top", [[QUESTIONS, IMPORT_IDS], [["Response"] * 4], [list("wxyz")], [HEADER]]
)
def test_in_a_table_of_text_they_become_no_class_and_no_level(server, top):
    clean = CLEAN.assign(age=np.where(CLEAN.age > 40, "old", "young"), spend=CLEAN.plan[::-1].array)
    assert_clean(server, text_of([HEADER, *top, *clean.to_numpy().tolist()]), clean)


def test_the_total_of_a_file_of_many_pieces(server):
    frame = renewals(90_000)
    rows = frame.to_numpy().tolist()
    for word in ("Total", "Cyfanswm"):
        model = server.train(text_of([HEADER, *rows, sums(rows, None, word)]), target="renewed")
        assert (model["classes"], model["training"]["rows"]) == (["no", "yes"], len(rows))


def test_a_total_of_numbers_alone(server):
    clean = CLEAN.drop(columns="plan").assign(renewed=(CLEAN.renewed == "yes") * 1)
    assert_clean(server, saved(pd.concat([clean, clean.sum().to_frame().T]), "csv"), clean)


LOOK_ALIKES = {
    "Total as a level": CLEAN.assign(plan=np.resize(["Partial", "Total", "None"], ROWS)),
    "Total as a class": CLEAN.assign(renewed=np.resize(["Partial", "Partial", "Total"], ROWS)),
    "Total once, last": CLEAN.assign(plan=[*CLEAN.plan[:-1], "Total"]),
    "Average as a class": CLEAN[["age", "spend"]].assign(
        renewed=np.resize(["Good", "Poor", "Average"], ROWS)
    ),
    "an outlier": CLEAN.assign(age=[*CLEAN.age[:-1], 9_000], spend=[*CLEAN.spend[:-1], 90_000]),
    "a rare first level": CLEAN.assign(plan=["trial?", *CLEAN.plan[1:]]),
    "a first row of gaps": frame_of([[None, "NA", "trial", "yes"], *BODY[1:]]),
    "levels named as their columns": pd.DataFrame(
        {
            "smoker": np.resize(["smoker", "non-smoker"], ROWS),
            "renewed": np.resize(["renewed", "renewed", "lapsed"], ROWS),
        }
    ),
    "questions as data": pd.DataFrame(
        {
            "plan": CLEAN.plan,
            "asked": [f"Is it {n}?" for n in range(ROWS)],
            "renewed": CLEAN.renewed,
        }
    ),
}


@pytest.mark.parametrize("frame", LOOK_ALIKES.values(), ids=LOOK_ALIKES)
def test_rows_that_only_look_stray_are_kept(server, frame):
    data = saved(frame, "csv")
    assert server.train(data, target="renewed")["training"]["rows"] == ROWS
    assert len(server.predict(data)["predictions"]) == ROWS


def test_a_stray_word_in_the_first_row_is_still_named(server):
    data = text_of([HEADER, ["old", "much", "team", "yes"], *BODY])
    refused(server.send("/train", data, target="renewed"), "not_a_number", "Row 1,")


@in_every_format
@pytest.mark.parametrize(
    ("name", "row"), [("repeated header", 26), ("total", 61), ("Qualtrics", 1), ("subtotals", 26)]
)
def test_at_scoring_they_are_refused_by_line(server, send, name, row):
    assert_clean(server, records(CLEAN))
    data = send(frame_of(EXPORTS[name]))
    error = refused(server.send("/predict", data), "stray_row")
    assert error["detail"].startswith(f"Row {row}")
    assert "line" not in error["detail"] or f"line {row + 1}," in error["detail"]
    evaluated = server.send("/models/default/evaluate", data).json()
    assert "stray_rows" in notes(evaluated)


def test_new_levels_and_gaps_are_scored_in_any_row(server):
    model = assert_clean(server, records(CLEAN))
    odd = {"age": None, "spend": None, "plan": "gold"}
    batch = server.probabilities([odd, *records(CLEAN[list(kinds(model))]), odd])
    np.testing.assert_allclose(batch[[0, -1]], server.probabilities([odd, odd]))


def test_a_name_with_such_a_word_in_it_is_scored(server):
    assert_clean(server, records(CLEAN))
    rows = [{"name": f"Shop {n}", "age": None, "spend": 20 + n, "plan": "team"} for n in range(9)]
    last = {"name": "Total Gym", "age": 30, "spend": 50, "plan": "plus"}
    for count in (2, 9):
        assert len(server.predict([*rows[:count], last])["predictions"]) == count + 1
