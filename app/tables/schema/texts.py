"""A column that is read as text."""

from typing import Any

import numpy as np

from app.limits import MAX_TEXT_LENGTH
from app.tables.cells import spelling
from app.tables.markers import Markers
from app.tables.table import Table


def texts_of(table: Table, position: int, markers: Markers) -> Any:
    """An array of each row's text. A gap is an empty one."""
    values, codes = table.column(position)
    rows = codes.tolist()
    texts = [""] * len(values)
    for code in set(rows):
        value = values[code]
        text = value if isinstance(value, str) else spelling(value)
        if len(text) > MAX_TEXT_LENGTH:
            problem = f"has {len(text):,} characters; the limit for a text is {MAX_TEXT_LENGTH:,}."
            raise table.cell_error("text_too_long", rows.index(code), position, problem)
        if not markers.hide(value):
            texts[code] = text
    return np.array(texts, object).take(codes)
