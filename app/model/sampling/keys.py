"""A key for each cell of a column, equal wherever two cells spell the same value."""

from typing import cast

import numpy as np
import orjson

from app.core.arrays import Ints, Mask
from app.core.keys import text_keys
from app.tables.cells import spelling
from app.tables.markers import Markers
from app.tables.schema.levels import markers_as_levels
from app.tables.table import Table

_VALUES_TO_JUDGE_NA = 300


def column_keys(table: Table, position: int) -> Ints:
    """Letter case and spaces do not count, and the number 12 is the text 12."""
    if not table.rows:
        return np.zeros(0, np.uint64)
    if position in table.words:
        values, codes = table.column(position)
        plain = set(map(type, values)) == {str}
        return keys_of_texts(cast(list[str], values) if plain else list(map(spelling, values)))[
            codes
        ]
    cells = np.ascontiguousarray(table.cells[:, position])
    written = orjson.dumps(cells, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] + b","
    return text_keys(written.replace(b".0,", b",").replace(b",", b"\0"))


def gaps_among(keys: Ints, table: Table, position: int, markers: Markers) -> Mask:
    texts = {*markers.texts, "null"}
    if "NA" in markers_as_levels(table.words.get(position, [])[:_VALUES_TO_JUDGE_NA], markers):
        texts.discard("na")
    return np.isin(keys, keys_of_texts(list(texts)))


def keys_of_texts(texts: list[str]) -> Ints:
    joined = "\0".join(texts)
    if joined.count("\0") >= len(texts):
        joined = "\0".join(text.replace("\0", "") for text in texts)
    return text_keys(f"{joined}\0".replace(" ", "").casefold().encode(errors="replace"))
