"""One table, however it is sent or saved."""

import csv
import gzip
import io
import json
import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.server import expect
from tests.support import (
    BASE_ENDS,
    BASE_X,
    BASE_Y,
    by_term,
    customers,
    kinds,
    notes,
    records,
    refused,
    saved,
)

FRAME = customers(80)
CLEAN = saved(FRAME, "csv").decode()
ROWS = list(csv.reader(io.StringIO(CLEAN)))
shared_server = settings(
    max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


def written(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def respelt(column, change):
    return [
        ROWS[0],
        *([change(c) if j == column and c else c for j, c in enumerate(row)] for row in ROWS[1:]),
    ]


def german(text):
    return f"{float(text):,.2f}".translate(str.maketrans(",.", ".,"))


def workbook(**sheets):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine="openpyxl") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
            writer.sheets[name]["A1"] = "Quarterly export"
    return buffer.getvalue()


SAVED = {
    "tabs": written(ROWS, delimiter="\t"),
    "pipes": written(ROWS, delimiter="|"),
    "semicolons and decimal commas": saved(FRAME, "csv", sep=";", decimal=","),
    "quoted decimal commas": saved(FRAME, "csv", decimal=","),
    "thousands, German": written(
        [[c.removesuffix(".0") for c in row] for row in respelt(2, german)], delimiter=";"
    ),
    "thousands and currency": written(respelt(2, lambda text: f"${float(text):,.2f}")),
    "all quoted": written(ROWS, quoting=csv.QUOTE_ALL),
    "spaces before quotes": "\n".join(", ".join(f'"{cell}"' for cell in row) for row in ROWS),
    "spaces around cells": written([[f" {cell} " for cell in row] for row in ROWS]),
    "CRLF": written(ROWS, lineterminator="\r\n"),
    "CR": written(ROWS, lineterminator="\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "separate accents": unicodedata.normalize("NFD", CLEAN),
    "title": "Customers, 2026\n\n" + CLEAN,
    "padded title": "Customers,,,,,\nRows:,80,,,,\n,,,,,\n" + CLEAN,
    "group names": "who,who,money,what,where,outcome\n" + CLEAN,
    "group names that repeat the target": "who,who,money,what,where,left\n" + CLEAN,
    "sep line": "sep=;\n" + written(ROWS, delimiter=";"),
    "empty rows": written([*ROWS[:9], [], [" "], [""] * 6, *ROWS[9:], [""] * 6, []]),
    "trailing separators": written([[*row, ""] for row in ROWS]),
    "trailing separators below the header": written([ROWS[0], *([*row, ""] for row in ROWS[1:])]),
    "row numbers": saved(FRAME, "csv", index=True),
    "row numbers without a header cell": saved(FRAME, "csv", index=True, index_label=False),
    "upper-case names": written([[name.upper() for name in ROWS[0]], *ROWS[1:]]),
    "a level in another case": CLEAN.replace("basic", "BASIC", 2).replace("yes", "Yes", 1),
    "reversed columns": written([row[::-1] for row in ROWS]),
    "missing markers": written(
        [
            [c or ["NA", "N/A", "?", "null", "#N/A", "NaN", " "][i % 7] for c in row]
            for i, row in enumerate(ROWS)
        ]
    ),
    "gzip": gzip.compress(CLEAN.encode()),
    "Parquet": saved(FRAME, "parquet"),
    "Parquet categories": saved(
        FRAME.astype({"plan": "category", "left": "category", "age": "Int32"}),
        "parquet",
        row_group_size=7,
    ),
    "xlsx under a title": workbook(only=FRAME),
}


@pytest.mark.parametrize("how", SAVED)
def test_every_way_of_saving_gives_the_clean_result(server, how):
    clean = server.train(CLEAN, target="left")
    expected = server.probabilities(CLEAN)
    np.testing.assert_allclose(server.probabilities(SAVED[how]), expected, atol=1e-12)
    model = server.train(SAVED[how], target="left")
    assert model["metrics"]["validation"]["log_loss"] == pytest.approx(
        clean["metrics"]["validation"]["log_loss"]
    )
    np.testing.assert_allclose(server.probabilities(CLEAN), expected, atol=1e-9)


@st.composite
def tables(draw):
    rows = draw(st.integers(12, 30))
    numbers = st.floats(-1e6, 1e6).map(lambda v: round(v, 4)) | st.integers(-5, 5) | st.none()
    words = st.sampled_from(
        ["red", "dark, green", 'say "hi"', "two\nlines", "007", "None", "é", None]
    )
    columns = draw(
        st.lists(st.sampled_from([numbers, words, st.booleans()]), min_size=1, max_size=4)
    )
    frame = pd.DataFrame(
        {f"c{j}": draw(st.lists(c, min_size=rows, max_size=rows)) for j, c in enumerate(columns)}
    )
    labels = draw(st.sampled_from([[0, 1], [False, True], ["cat", "dog", "eel"]]))
    return frame.assign(y=np.resize(labels, rows))


@shared_server
@given(tables())
def test_all_formats_give_one_model_and_a_row_scores_alike_alone(server, frame):
    first = server.train(records(frame), target="y")
    expected = server.probabilities(records(frame))
    for kind in ("csv", "parquet", "excel"):
        model = server.train(saved(frame, kind), target="y")
        assert (kinds(model), model["classes"]) == (kinds(first), first["classes"])
        np.testing.assert_allclose(server.probabilities(saved(frame, kind)), expected, atol=1e-6)
    for row in range(3):
        alone = frame[row : row + 1]
        for data in (
            records(alone),
            saved(alone, "csv"),
            saved(alone, "parquet"),
            [list(records(alone)[0].values())[:-1]],
        ):
            np.testing.assert_allclose(
                server.probabilities(data, **({"header": True} if type(data) is bytes else {})),
                expected[[row]],
                atol=1e-6,
            )


def test_uploads_take_options_as_fields_and_may_be_gzipped_or_json(server):
    expected = by_term(server.train(CLEAN, target="left", ignore=["age", "plan"]))
    files = {
        "a.csv": CLEAN,
        "a.csv.gz": gzip.compress(CLEAN.encode()),
        "a.xlsx": saved(FRAME, "excel"),
        "a.json": json.dumps({"features": records(FRAME)}),
    }
    for name, content in files.items():
        response = server.http.post(
            "/train?target=left",
            files={"file": (name, content)},
            data={"ignore": ["age", "plan"], "seed": ""},
        )
        assert by_term(expect(response, 201)) == pytest.approx(expected)
    refused(server.http.post("/train?target=left", files={"data": CLEAN}), "no_file", "`file`")


@pytest.mark.parametrize(
    ("text", "target"), [("x,y\n{}", "y"), ("{}", "column_2"), ("0,1\n{}", "1")]
)
def test_counting_numbers_are_a_feature_with_any_header(server, text, target):
    data = text.format("".join(f"{x},{y}\n" for (x,), y in zip(BASE_X, BASE_Y, strict=True)))
    assert server.train(data, target=target)["training"]["rows"] == 8
    assert server.probabilities(data)[[0, -1], 1] == pytest.approx(BASE_ENDS, abs=1e-6)


def test_a_header_of_counting_numbers_is_a_header_or_a_question(server):
    x = np.random.default_rng(0).random((20, 3))
    server.train(x, np.arange(20) % 2)
    np.testing.assert_allclose(
        server.probabilities(saved(pd.DataFrame(x), "csv")), server.probabilities(x)
    )
    refused(server.send("/predict", "0,1,2\n3,4,5\n"), "ambiguous_header", "`header`")
    assert len(server.probabilities("0,1,2\n3,4,5\n", header=False)) == 2


def test_feature_names_name_list_rows_and_files_without_a_header(server):
    server.train(
        [[x, y] for (x,), y in zip(BASE_X, BASE_Y, strict=True)],
        feature_names=["dose", "ill"],
        target="ill",
    )
    for data, options in [
        ([{"Dose ": 1}], {}),
        ([[1]], {}),
        ("1\n", {}),
        ("1,0\n", {}),
        ("9,1\n", {"feature_names": ["other", "dose"]}),
    ]:
        assert server.probabilities(data, **options)[0, 1] == pytest.approx(BASE_ENDS[0], abs=1e-6)
    refused(server.send("/predict", [[1, 2, 3]]), "wrong_column_count", "'dose'")


def test_several_sheets_need_a_choice(server):
    book = workbook(first=FRAME[:40], second=FRAME)
    refused(server.send("/train", book, target="left"), "ambiguous_sheet", "'first', 'second'")
    assert server.train(book, target="left", sheet="Second")["training"]["rows"] == 80


@pytest.mark.parametrize(
    ("data", "code", "words"),
    [
        ("a,b,y\n1,2,0\n\n3,4,5,1\n5,6,1\n7,8,0\n", "ragged_rows", ["line 4", "4 cells"]),
        ("a,b,y\n1,2,0\n3,1\n5,6,1\n7,8,0\n", "ragged_rows", ["line 3", "2 cells"]),
        ("a,y\n1,5,0\n2,5,1\n3,5,0\n", "ragged_rows", ["line 2"]),
        ('y,a\n0,x\n1,"open\n0,x\n1,z\n', "unreadable_file", ["line 3", "quote"]),
        ('a,b,y\nx,u,0\n",u,1\nz,v,0\n",v,1\n', "unreadable_file", ["line 3", "quote"]),
        ("a,y\n" + "".join(f"1,{n}.5\n" for n in range(9)) + "2,abc\n", "continuous_labels", []),
        ("a,y\n" + "".join(f"{n} kg,{n % 2}\n" for n in range(30)), "not_a_number", ["'0 kg'"]),
        ("a,a,y\n1,2,0\n3,4,1\n", "duplicate_column", ["'a'"]),
        ("a;y\n1.234;0\n2.345;1\n", "ambiguous_number", ["'1.234'", "`decimal`"]),
        ('a,y\n"1,234",0\n"2,345",1\n', "ambiguous_number", ["'1,234'"]),
        ("a,b\n1,0\n2,1\n", "unknown_column", ["'y'", "'a', 'b'"]),
        ("", "no_rows", []),
        ("a,y\n", "no_rows", []),
        (b"PAR1 and then nothing", "unreadable_file", ["Parquet"]),
        (b"PK\x03\x04 and then nothing", "unreadable_file", ["xlsx"]),
        (bytes(range(256)) * 20, "unreadable_file", []),
        (gzip.compress(CLEAN.encode())[:-20], "unreadable_body", ["cut short"]),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_an_unreadable_file_is_refused_with_the_place(server, data, code, words):
    refused(server.send("/train", data, target="y"), code, *words)


def test_the_decimal_option_settles_an_ambiguous_file(server):
    for mark, mean in (("point", 1.5), ("comma", 1500)):
        assert (
            server.train("a;y\n1.000;0\n2.000;1\n", target="y", decimal=mark)["features"][0]["mean"]
            == mean
        )


def test_a_large_file_is_one_table_across_its_blocks(server):
    rows = 520_000
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": random.random(rows).round(6),
            "kids": random.integers(0, 3, rows).astype(str),
            "y": random.integers(0, 2, rows),
        }
    )
    frame.loc[rows - 5 :, "kids"] = "3+"
    model = server.train(saved(frame, "csv"), target="y")
    assert model["features"][1]["levels"] == ["0", "1", "2", "3+"]
    reply = server.predict(saved(frame, "csv"), keep=["kids"], scores=True)
    assert reply["kept"]["kids"] == frame.kids.tolist()
    np.testing.assert_allclose(
        reply["probabilities"][-9:], server.probabilities(records(frame[-9:]))
    )
    frame = frame.astype({"x": str})
    frame.loc[499_999, "x"] = "oops"
    refused(
        server.send("/train", saved(frame, "csv"), target="y"),
        "not_a_number",
        "Row 500000",
        "'x'",
        "'oops'",
        "missing_values",
    )
    assert notes(
        server.train(saved(frame, "csv"), target="y", missing_values="oops"), "missing_values"
    ) == ["x"]


@pytest.mark.parametrize(
    ("levels", "encoding"),
    [
        (["≥65", "Łódź", "€5 off"], "utf-8"),
        (["£ sterling", "São Paulo", "España"], "cp1252"),
        (["Москва", "Казань", "Пермь"], "cp1251"),
        (["東京", "おおさか", "なごや"], "cp932"),
    ],
)
def test_text_comes_through_its_encoding(server, levels, encoding):
    text = "c,y\n" + "a,0\nb,1\n" * 40_000 + "".join(f"{level},1\n" for level in levels * 9)
    told = {} if encoding in ("utf-8", "cp1252") else {"encoding": encoding}
    model = server.train(text.encode(encoding), target="y", **told)
    assert set(model["features"][0]["levels"]) == {"a", "b", *levels}
    assert ("guessed_encoding" in notes(model)) == (encoding == "cp1252")


def test_a_declared_charset_is_believed(server):
    data, kind = "c,y\nŁ,0\nb,1\n".encode("cp1250"), {"Content-Type": "text/csv; charset=cp1250"}
    assert expect(server.send("/train", data, kind, target="y"), 201)["features"][0]["levels"] == [
        "b",
        "Ł",
    ]


def test_a_model_remembers_decimal_commas_for_files_that_cannot_tell(server):
    server.train("x;y\n500,5;0\n900;0\n1.200;1\n1.500;0\n2.000;1\n", target="y")
    expected = server.probabilities([[1200]])
    for data in ("x\n1.200", "x\tk\n1.200\ta", "x;k\n1.200;a", "x\n1200,0", "x,k\n1200.0,a"):
        np.testing.assert_array_equal(server.probabilities(data), expected)


def test_a_file_of_one_column_keeps_its_commas_and_its_gaps(server):
    server.train([{"x": x} for (x,) in BASE_X], BASE_Y)
    expected = server.probabilities([[1.5], [None], [7.5]])
    book = saved(pd.DataFrame({"x": [1.5, "#N/A", 7.5]}), "excel")
    for data in ("x\n1,5\n\n7,5\n\n\n", 'x\n1.5\n""\n7.5\n', book):
        np.testing.assert_array_equal(server.probabilities(data), expected)
    refused(
        server.send("/predict", saved(pd.DataFrame({"x": [1, "#DIV/0!"]}), "excel")),
        "not_a_number",
        "#DIV/0!",
    )
