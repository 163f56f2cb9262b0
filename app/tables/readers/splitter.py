"""Splitting a piece of delimited text into Arrow columns."""

from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from app.tables.numbers import has_leading_zeros
from app.tables.readers.arrow import as_matrix, start_with_fractions

_FEW_COLUMNS = 1 / 8
"""This share, as whole numbers, costs less as text than a look through every byte does."""


@dataclass(frozen=True)
class Splitter:
    """Cells come as text, but Arrow is faster at numbers. So columns that began with plain numbers
    come as floats, from every piece in which that loses nothing: no word, no inf, no code like 007.
    """

    separator: str
    width: int
    fractional: frozenset[int]
    whole: frozenset[int]

    def split(self, piece: str) -> list[pa.RecordBatch]:
        data, floats = piece.encode(), self.fractional
        if data.startswith(BOM_UTF8):  # Arrow drops one
            data = BOM_UTF8 + data
        padded = cache(partial(has_leading_zeros, data))
        if len(self.whole) > _FEW_COLUMNS * self.width and not padded():
            floats |= self.whole
        if floats:
            with suppress(pa.ArrowInvalid):
                batches = self._read(data, floats)
                if not any(self._lost_text(batch, floats, padded) for batch in batches):
                    return batches
        return self._read(data, frozenset())

    def _lost_text(
        self, batch: pa.RecordBatch, floats: frozenset[int], padded: Callable[[], bool]
    ) -> bool:
        numbers = as_matrix(batch.select([*self.fractional, *(floats - self.fractional)]))
        if np.isinf(numbers).any():
            return True
        return not start_with_fractions(numbers[:, : len(self.fractional)]) and padded()

    def _read(self, data: bytes, floats: frozenset[int]) -> list[pa.RecordBatch]:
        types = {str(j): pa.float64() if j in floats else pa.string() for j in range(self.width)}
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(
                column_names=list(types), block_size=len(data) + 1, use_threads=False
            ),
            arrow_csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=self.width > 1,
                invalid_row_handler=self._judge,
            ),
            arrow_csv.ConvertOptions(
                column_types=types, null_values=[""], strings_can_be_null=True, check_utf8=False
            ),
        )
        return list(table.to_batches())

    def _judge(self, row: arrow_csv.InvalidRow) -> str:
        return "error" if row.text.strip(f' \t"\x1a{self.separator}') else "skip"
