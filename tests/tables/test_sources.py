"""Exports read through `source`: in memory, as a stream, and as the parts of a folder."""

import pytest

from tests.server import Server
from tests.tables.exports import CLEAN, FORMATS, assert_clean, frame_of
from tests.tables.test_stray_rows import EXPORTS

SUFFIXES = {"CSV": "csv", "xlsx": "xlsx", "Parquet": "parquet", "JSON Lines": "jsonl"}


@pytest.fixture(scope="module", params=[1_024, 0], ids=["in memory", "streamed"])
def reader(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    with Server(folder, data_dir=folder, memory_budget_mb=request.param) as server:
        yield server


def store(reader, name, frame, kind):
    data, path = FORMATS[kind](frame), reader.folder / f"{name}.{SUFFIXES[kind]}"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path.name


@pytest.mark.parametrize("kind", SUFFIXES)
@pytest.mark.parametrize("export", ["section title", "Qualtrics twice", "subtotals"])
def test_stray_rows_are_passed_over(reader, export, kind):
    assert_clean(reader, None, source=store(reader, "table", frame_of(EXPORTS[export]), kind))


@pytest.mark.parametrize("kind", ["CSV", "Parquet", "JSON Lines"])
def test_the_parts_of_a_folder_are_judged_as_one_table(reader, kind):
    clean = CLEAN.sort_values("plan", ignore_index=True).assign(zip=["30309", "10027"] * 30)
    marked = clean.assign(zip=clean.zip.astype(int), No=range(1, 61))
    marked.loc[[0, 59], "spend"], clean.loc[[0, 59], "spend"] = -99, None
    for plan, rows in marked.groupby("plan"):
        store(reader, f"{SUFFIXES[kind]}/plan={plan}/part", rows.drop(columns="plan"), kind)
    assert_clean(reader, None, clean, source=SUFFIXES[kind])
