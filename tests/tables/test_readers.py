"""What Parquet files, workbooks, JSON files and spaced text hold beyond plain cells."""

import io
import json
import re
import uuid
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fsspec.spec import AbstractBufferedFile

from app.core.sources import Streamed
from app.errors import BadInputError
from app.options import ReadOptions
from app.tables.readers.files import open_file
from app.tables.readers.opened import File, Projection
from tests.support import kinds, notes, records, refused, saved
from tests.tables.exports import BODY, CLEAN, HEADER, ROWS, assert_clean, messages, text_of

CSV = text_of([HEADER, *BODY])
TEXTS = {
    "spaces": CSV.replace(",", " "),
    "spaces and decimal commas": CSV.replace(",", " ").replace(".", ","),
    "lined up": CLEAN.to_string(index=False),
    "R's write.table": saved(CLEAN, "csv", sep=" ", quoting=2, index=True, index_label=False),
    "a list": json.dumps(records(CLEAN), indent=2),
    "a list in UTF-16": json.dumps(records(CLEAN)).encode("utf-16"),
    "a wrapped list": json.dumps({"count": ROWS, "data": records(CLEAN)}),
    "lines": "\ufeff" + "\r\n".join(map(json.dumps, records(CLEAN))) + "\r\n\r\n",
}


@pytest.mark.parametrize("data", TEXTS.values(), ids=TEXTS)
def test_spaced_text_and_json_files(server, data):
    assert_clean(server, data)
    np.testing.assert_allclose(server.probabilities(data), server.probabilities(CSV))


def test_spaces_in_cells_and_brackets_in_names_mislead_nothing(server):
    data = "[full name],y\n" + "Ann Lee,0\nBo Chen,1\n" * 5
    assert server.train(data, target="y")["features"][0]["levels"] == ["Ann Lee", "Bo Chen"]
    assert server.predict("[full name]\nAnn Lee\nBo Chen\n")["predictions"] == [0, 1]
    refused(server.send("/train", data + "Cy Twombly\n", target="y"), "ragged_rows", "line 12")


def test_arff_is_named(server):
    data = "% a remark\n\n@RELATION r\n@attribute x numeric\n@attribute y {a,b}\n@data\n1,a\n2,b\n"
    refused(server.send("/train", data, target="y"), "unreadable_file", "ARFF", "CSV")


def parquet(frame=CLEAN, options=None, **columns):
    table = pa.Table.from_pandas(frame, preserve_index=False)
    for name, column in columns.items():
        table = table.append_column(name, column)
    buffer = io.BytesIO()
    pq.write_table(table, buffer, **options or {})
    return buffer.getvalue()


@pytest.mark.parametrize("name", [None, "__null_dask_index__"])
@pytest.mark.parametrize("index", [np.arange(ROWS) % 20, np.resize(["a", "b"], ROWS)])
def test_an_index_without_a_name_is_not_used(server, name, index):
    assert_clean(server, saved(CLEAN.set_axis(pd.Index(index, name=name)), "parquet", index=True))


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 125, 2), pd.Index(np.arange(ROWS) % 9)])
def test_a_named_index_is_a_column(server, index):
    data = saved(CLEAN.set_axis(index.rename("dose")), "parquet", index=None, row_group_size=25)
    assert_clean(server, data, CLEAN.assign(dose=index))


def test_a_dictionary_of_integers_is_a_category(server):
    data = parquet(ward=pa.array(np.arange(ROWS) % 3).dictionary_encode())
    assert server.train(data, target="renewed")["features"][-1]["levels"] == ["0", "1", "2"]


def test_a_duration_is_the_same_in_any_unit(server):
    seconds = np.arange(ROWS) % 13
    assert_clean(
        server,
        parquet(wait=pa.array(seconds * 1000, pa.duration("ms"))),
        CLEAN.assign(wait=seconds),
    )
    np.testing.assert_allclose(
        server.probabilities(parquet(wait=pa.array(seconds * 10**9, pa.duration("ns")))),
        server.probabilities(records(CLEAN.assign(wait=seconds))),
    )


@pytest.mark.parametrize("kind", [pa.float32(), pa.decimal128(12, 2), pa.decimal128(38, 18)])
@pytest.mark.parametrize("told", [{"categorical": ["c"]}, {"numeric": ["c"]}])
def test_narrow_floats_and_decimals_are_the_values_meant(server, kind, told):
    texts = np.resize(["0", "0.1", "250.3", "-9.9", "-7"], ROWS)
    column = (
        pa.array(list(map(Decimal, texts))).cast(kind)
        if kind != pa.float32()
        else pa.array(texts).cast(kind)
    )
    clean = records(CLEAN.assign(c=[None if "-" in text else float(text) for text in texts]))
    server.train(clean, target="renewed", model="clean", **told)
    server.train(parquet(c=column), target="renewed", missing_values=["-9.9", "c=-7"], **told)
    expected = server.probabilities(clean, model="clean")
    for data in (clean, parquet(c=column)):
        np.testing.assert_allclose(server.probabilities(data), expected, atol=1e-6)


@pytest.mark.parametrize("kind", [pa.uuid(), pa.binary(16)])
def test_a_uuid_is_an_identifier_that_can_be_kept(server, kind):
    keys = [uuid.UUID(int=2**127 + n) for n in range(ROWS)]
    data = parquet(key=pa.array([key.bytes for key in keys], pa.binary(16)).cast(kind))
    assert_clean(server, data)
    assert server.predict(data, keep="key")["kept"]["key"] == list(map(str, keys))


def test_int96_times_are_kept_past_the_range_of_nanoseconds(server):
    times = pa.array(np.resize(np.array(["9999-12-31", "1500-01-02"], "M8[us]"), ROWS))
    data = parquet(options={"use_deprecated_int96_timestamps": True}, until=times)
    assert_clean(server, data)
    kept = server.predict(data, keep="until")["kept"]["until"]
    assert [text[:10] for text in kept[:2]] == ["9999-12-31", "1500-01-02"]


def test_decimal_applies_to_text_in_parquet(server):
    data = parquet(CLEAN.assign(spend=[f"{n}.{n:03}" for n in CLEAN.age]))
    assert_clean(server, data, CLEAN.assign(spend=CLEAN.age * 1001), decimal="comma")


def test_a_page_whose_checksum_fails_is_refused(server):
    data = parquet(
        options={"write_page_checksum": True, "compression": None, "write_statistics": False}
    )
    damaged = data.replace(CLEAN.spend[7].tobytes(), np.float64(7.25).tobytes())
    refused(server.send("/train", damaged, target="renewed"), "unreadable_file", "checksum")


def book(change=lambda sheet: None, **others):
    workbook = openpyxl.Workbook()
    for name, rows in {**others, "data": [HEADER, *BODY]}.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    change(sheet)
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "other",
    [
        [["Exported on Monday"]],
        [["column", "meaning"], *([name, f"what {name} means"] for name in HEADER)],
        [["plan", "price"], ["basic", "=1+1"]],
    ],
)
def test_the_sheet_with_the_columns_is_chosen(server, other):
    data = book(notes=other)
    assert "'data'" in messages(assert_clean(server, data), "chosen_sheet")
    np.testing.assert_allclose(server.probabilities(data), server.probabilities(CSV))


@pytest.mark.parametrize("cell", ["XFD1048576", "B900000", "XFD3"])
def test_a_far_stray_cell_is_passed_over(server, cell):
    data = book(lambda sheet: sheet.__setitem__(cell, "x"))
    assert cell in messages(assert_clean(server, data), "stray_cells")


def test_many_far_cells_are_refused(server):
    def scatter(sheet):
        for n in range(1, 30):
            sheet.cell(30_000 * n, 500 * n, "x")

    refused(server.send("/train", book(scatter), target="renewed"), "unreadable_file", "scattered")


def with_results(data, result):
    """As programs other than openpyxl store a formula."""
    copy = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as archive, zipfile.ZipFile(copy, "w") as changed:
        for path in archive.namelist():
            changed.writestr(path, re.sub(rb"<v ?/>|<v></v>", result, archive.read(path)))
    return copy.getvalue()


def test_formulas_need_their_results(server):
    def add_formulas(sheet):
        sheet["E1"] = "double"
        for row in range(2, ROWS + 2):
            sheet[f"E{row}"] = f"=A{row}*2"
        sheet.insert_cols(1)

    data = book(add_formulas)
    for unready in (data, with_results(data, b"<v>0</v>")):
        refused(
            server.send("/train", unready, target="renewed"), "unreadable_file", "calculated", "F2"
        )
        assert_clean(server, unready, ignore="double")
    assert_clean(server, with_results(data, b"<v>4</v>"))


def test_a_sheets_line_is_named_under_a_title(server):
    def repeat_header(sheet):
        sheet.append(HEADER)
        sheet.insert_rows(1, 3)

    assert_clean(server, book(repeat_header))
    refused(server.send("/predict", book(repeat_header)), "stray_row", "Row 61, in line 65,")


class Remote(AbstractBufferedFile):
    """A file as fsspec serves it from an object store."""

    def __init__(self, data):
        self.data = data
        super().__init__(None, "remote", size=len(data), block_size=1 << 20)

    def _fetch_range(self, start, end):
        return self.data[start:end]


def read(data, order=None, **file):
    opened = open_file(File(lambda: Remote(data), len(data), **file), [], ReadOptions())
    positions = range(len(opened.header.names))
    parts = opened.parts(Projection(opened.header, order or positions))
    tables = Streamed(parts).load().blocks
    columns = [
        [c.values[code] for t in tables for c in [t.column(j)] for code in c.codes]
        for j in positions
    ]
    return opened.header.names, len(parts), columns


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_large_file_is_cut_into_parts_between_its_rows(ending):
    remarks = [f'é {n},\n"quoted"' for n in range(2_000)]
    rows = [["A title"], ["remark", "x"], *([remark, n] for n, remark in enumerate(remarks))]
    data = "".join(text_of([row])[:-1] + ending for row in rows).encode("utf-8-sig")
    _, count, columns = read(data, part_bytes=5_000)
    assert count > 8
    assert columns == read(data)[2] == [remarks, list(range(2_000))]


def test_a_fault_in_a_later_part_is_named_by_its_line():
    with pytest.raises(BadInputError, match="line 3002"):
        read(b"a,b\n" + b"1,2\n" * 3_000 + b"1,2,3\n1,2\n", part_bytes=1_000)


@pytest.mark.parametrize(
    "data", [b"a,b\n1,x\n", b'{"a": 1, "b": "x"}', parquet(pd.DataFrame({"a": [1], "b": ["x"]}))]
)
def test_a_path_gives_columns_that_the_file_lacks(data):
    constants = (("country", "de"), ("a", "7"), ("year", "2024"), ("zip", "007"), ("gap", ""))
    names, _, columns = read(data, [5, 4, 3, 2, 1, 0], constants=constants)
    assert names == ("a", "b", "country", "year", "zip", "gap")
    assert columns == [[None], ["007"], [2024], ["de"], ["x"], [1]]


def test_a_workbook_of_one_sheet_has_no_such_notes(server):
    model = server.train(book(), target="renewed")
    assert {"chosen_sheet", "stray_cells"}.isdisjoint(notes(model))
    assert kinds(model) == {"age": "number", "spend": "number", "plan": "category"}


def test_one_column_of_two_words_is_not_split(server):
    server.train([["New York"], ["San Jose"]] * 3, [0, 1] * 3)
    assert server.predict("San Jose\nNew York\nSan Jose\n", header=False)["predictions"] == [
        1,
        0,
        1,
    ]
