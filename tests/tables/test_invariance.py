"""The order of the rows, their split into parts and a row's batch change no type and no score."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.sources import InMemory
from app.errors import BadInputError
from app.options import TrainOptions
from app.tables.names import named
from app.tables.readers.opened import Opened
from app.tables.schema.feature import Feature
from app.tables.schema.learn import learn
from app.tables.schema.schema import Schema
from app.tables.table import from_columns
from tests.support import notes
from tests.tables.exports import text_of

ROWS = 6_000
COLUMNS = {
    "amount": lambda r: r.normal(size=ROWS).round(3),
    "marked": lambda r: np.where(r.random(ROWS) < 0.001, -999, r.integers(0, 90, ROWS)),
    "sorted_codes": lambda r: [f"c{n}" for n in np.sort(r.integers(0, r.integers(9, 9_000), ROWS))],
    "pairs": lambda r: [f"p{n // 2}" for n in range(ROWS)],
    "store_id": lambda r: r.integers(0, r.integers(2, 9_000), ROWS),
    "No": lambda r: np.arange(ROWS) // r.integers(1, 3),
    "late_words": lambda r: [*r.integers(0, 4, ROWS - 90).tolist(), *["3+"] * 90],
    "half_codes": lambda r: [f"V{n}" if n % 3 == 0 else str(n) for n in r.integers(0, 3_000, ROWS)],
    "late_commas": lambda r: [*["1.250"] * (ROWS - 9), *["2,5"] * 9],
    "day": lambda r: 20240100 + r.integers(1, 32, ROWS),
}


def schema_of(columns, parts):
    header = named(tuple(columns))
    tables = [
        from_columns(header, [[column[row] for row in rows] for column in columns.values()])
        for rows in parts
    ]
    opened = Opened(header, ROWS, lambda _: [])
    return learn(opened, lambda _: InMemory(tables), TrainOptions(target="y")).schema


@settings(max_examples=12)
@given(st.integers(0, 2**32), st.integers(2, 9))
def test_order_and_parts_change_no_feature(seed, count):
    random = np.random.default_rng(seed)
    columns = {name: np.array(make(random), object).tolist() for name, make in COLUMNS.items()}
    columns["y"] = random.integers(0, 2, ROWS).tolist()
    whole = schema_of(columns, [range(ROWS)])
    assert whole.features[-2].high == 1250
    cuts = np.sort(random.integers(1, ROWS, count))
    for order in (np.arange(ROWS), random.permutation(ROWS)):
        assert schema_of(columns, [rows for rows in np.split(order, cuts) if len(rows)]) == whole


NUMBERS = ["1.234", "1,234", "2,5", "2.5", "1.234,5", "1,234.5", "7", "0,125"]
BATCHES = {
    "JSON": lambda cells: [{"x": cell, "k": "a"} for cell in cells],
    **{
        separator: lambda cells, s=separator: f"x{s}k\n" + "".join(f'"{c}"{s}a\n' for c in cells)
        for separator in ",;\t"
    },
}


@pytest.mark.parametrize(
    "training",
    ["x,y\n1,0\n900,1\n", "x,y\n1.5,0\n900,1\n", "x;y\n1,5;0\n900;1\n", "x;y\n1.5;0\n900;1\n"],
)
@pytest.mark.parametrize("send", BATCHES.values(), ids=BATCHES)
def test_a_batch_never_votes_on_the_decimal_mark(server, training, send):
    server.train(training, target="y")
    for cell in NUMBERS[:2]:
        replies = (server.send("/predict", send([cell, other]), scores=True) for other in NUMBERS)
        scores = {reply.json()["scores"][0][0] for reply in replies if reply.status_code != 422}
        assert len(scores) <= 1
    assert server.predict(send(["2,5"])) == server.predict(send(["2.5"]))


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("cells", [["1.234", "2,5", "1,125"], ["1,234", "2.5", "1.125"]])
def test_a_model_scores_numbers_as_its_training_file_wrote_them(server, separator, cells):
    rows = (f'"{cell}"{separator}{n % 2}\n' for n, cell in enumerate(cells))
    server.train(f"x{separator}y\n" + "".join(rows), target="y")
    for cell, meant in zip(cells, (1234, 2.5, 1.125), strict=True):
        assert server.predict(BATCHES[separator]([cell])) == server.predict([[meant]])


def test_late_decimal_commas_settle_the_rows_before_them(server):
    data = text_of([["x", "y"], *[["1.250", 0], ["3.000", 1]] * 90_000, *[["2,5", 1]] * 9])
    assert server.train(data, target="y")["features"][0]["mean"] == pytest.approx(2125, rel=1e-3)


def test_every_level_of_training_is_known_when_it_is_scored(server):
    shops = [f"s{n}" for n in (*range(25_000), *[0, 1] * 9_000)]
    data = text_of([["shop", "y"], *([shop, n % 2] for n, shop in enumerate(shops))])
    server.train(data, target="y", validation_fraction=0)
    assert notes(server.predict(data)) == []


def test_a_schema_without_the_newer_fields_reads_rows_as_they_were_sent():
    features = (Feature("x", "number"), Feature("b", "category", levels=("false", "true")))
    schema = Schema.from_data(Schema(features, 3, (0, 1)).to_data())
    header = named(("x", "b"))
    inputs = schema.read(from_columns(header, [["1.234", "2,5", "30%", -999], ["yes", "."] * 2]))
    assert inputs.numbers[:, 0].tolist() == [1234, 2.5, 0.3, -999]
    assert inputs.oddities.unseen == {"b": 4}
    with pytest.raises(BadInputError):
        schema.read(from_columns(header, [[True], [True]]))
