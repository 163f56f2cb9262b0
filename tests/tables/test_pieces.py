"""A text file reads alike wherever it is cut into pieces."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.tables.readers.pieces import pieces
from tests.support import kinds, notes, refused


def rows_of(text):
    return list(csv.reader(io.StringIO(text, newline="")))


@settings(max_examples=1_500)
@given(st.text('a,"\n\r ', max_size=40), st.integers(1, 8))
def test_pieces_end_between_the_rows_that_a_csv_reader_finds(text, size):
    found = list(pieces(io.StringIO(text, newline=""), ",", size))
    assert "".join(found) == text
    assert [row for piece in found for row in rows_of(piece)] == rows_of(text)


def test_a_piece_ends_as_soon_as_its_row_does():
    rows = ['"a,",5" disk\n', '"b\n","\n"\n', '"",""""\r', "c,d\r\n"]
    assert list(pieces(io.StringIO("".join(rows), newline=""), ",", 1)) == rows


def test_cells_of_many_lines_come_through_a_file_of_many_pieces(server):
    remarks = [f'line {n},\n"quoted"\n' * 5 for n in range(30_000)]
    text = io.StringIO()
    rows = ([remark, n % 7 + 0.5, n % 2] for n, remark in enumerate(remarks))
    csv.writer(text).writerows([["remark", "x", "y"], *rows])
    assert server.train(text.getvalue(), target="y")["training"]["rows"] == len(remarks)
    assert server.predict(text.getvalue(), keep="remark")["kept"]["remark"] == remarks


def late(first, cell):
    """A column that shows what it is only long after the rows that the reader goes by."""
    return "x,y\n" + f"{first},0\n2,1\n" * 300 + f"{cell},1\n" * 30


@pytest.mark.parametrize("cell", ["007", '"007"', " 007"])
def test_late_leading_zeros_are_kept(server, cell):
    (feature,) = server.train(late(1, cell), target="y")["features"]
    assert feature["levels"] == ["1", "2", "007"]


@pytest.mark.parametrize("word", ["Infinity", "1e999", "none"])
def test_a_late_word_among_numbers_is_named_and_may_be_a_marker(server, word):
    data = late(1.5, word)
    refused(server.send("/train", data, target="y"), "not_a_number", "Row 601", repr(word))
    model = server.train(data, target="y", missing_values=word)
    assert (kinds(model), notes(model, "missing_values")) == ({"x": "number"}, ["x"])
    np.testing.assert_allclose(model["features"][0]["mean"], 1.75)


def test_kept_numbers_keep_their_spelling(server):
    server.train(late(1.5, 3), target="y")
    assert server.predict("x\n1.50\n2e0\n", keep="x")["kept"] == {"x": ["1.50", "2e0"]}


def test_leading_zeros_are_kept_in_a_later_piece_of_a_column_that_began_with_a_fraction(server):
    data = "x,y\n1.5,0\n" + "1,0\n2,1\n" * 150_000 + "007,1\n" * 9
    assert server.train(data, target="y")["features"][0]["levels"] == ["1", "1.5", "2", "007"]


def test_codes_keep_their_spelling_when_only_a_later_piece_shows_them_to_be_codes(server):
    data = "code,y\n" + "250.10,0\n042,1\n" * 80_000 + "V45.81,1\n" * 9
    assert server.train(data, target="y")["features"][0]["levels"] == ["042", "250.10", "V45.81"]


def test_blank_lines_of_one_column_are_gaps_until_the_data_ends_in_any_piece(server):
    server.train([{"x": 1}, {"x": 2}], [0, 1])
    reply = server.predict("x\n1\n" + "\n" * 700_000 + "2\n" + "\n" * 900_000)
    assert len(reply["predictions"]) == 700_002


def test_a_byte_order_mark_inside_the_file_is_read_alike_in_every_piece(server):
    data = "c,y\n" + "\ufeffu,0\n\ufeffv,1\n" * 90_000
    assert len(server.train(data, target="y")["features"][0]["levels"]) == 2


def test_bytes_that_do_not_fit_the_encoding_matter_only_in_the_rows(server):
    rows = b"c,y\na,0\nb,1\n"
    assert server.train(b"Caf\xe9\n" + rows, target="y", encoding="utf-8")["training"]["rows"] == 2
    for data, encoding in ((rows + b"\xe9,1\n", "utf-8"), (rows, "utf-16"), (rows, "idna")):
        reply = server.send("/train", data, target="y", encoding=encoding)
        refused(reply, "unreadable_file", "`encoding`")


def test_a_late_line_past_the_limit_is_refused_and_not_cut_in_two(server):
    server.train([{"c": "a"}, {"c": "b"}], [0, 1])
    data = "c\n" + "a\nb\n" * 500 + "x" * (22 << 20) + "\n"
    refused(server.send("/predict", data), "unreadable_file", "16 MB")
