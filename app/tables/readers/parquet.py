"""Parquet files, a few row groups to a part."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import accumulate, groupby

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from app.core.sources import Part, even_share
from app.limits import MB, check_body
from app.options import ReadOptions
from app.tables.numbers import Notation
from app.tables.readers.arrow import to_table
from app.tables.readers.opened import File, Opened, Projection
from app.tables.readers.parquet_metadata import RangeIndex, describe_columns
from app.tables.table import Provenance, Table, rows_per_table

PART_CELLS = 1 << 23
"""64 MB of floats: a task long enough that scheduling it costs little."""


def open_parquet(file: File, options: ReadOptions) -> Opened:
    with _reading(file) as parquet:
        metadata, schema = parquet.metadata, parquet.schema_arrow
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        header, ranges = describe_columns(schema, metadata.metadata or {})
    names, notation = header.names, Notation.from_option(options.decimal)
    if options.feature_names:
        header = header.renamed(options.feature_names)
    if file.max_unpacked:
        size = max(sum(group.total_byte_size for group in groups), metadata.num_rows * len(names))
        check_body(size, file.max_unpacked, "What the Parquet file unpacks to")
    starts = list(accumulate((group.num_rows for group in groups), initial=0))

    def parts(projection: Projection) -> list[Part[Table]]:
        runs = groupby(range(len(groups)), lambda index: starts[index] * len(names) // PART_CELLS)
        indices = [list(run) for _, run in runs]
        read = partial(_read, file, projection, notation, ranges)
        return [partial(read, run, starts[run[0]]) for run in indices]

    return Opened(header, metadata.num_rows, parts)


def _read(
    file: File,
    projection: Projection,
    notation: Notation,
    ranges: list[RangeIndex],
    groups: list[int],
    row: int,
) -> Iterator[Callable[[], Table]]:
    with _reading(file) as parquet:
        rows = sum(parquet.metadata.row_group(group).num_rows for group in groups)
        most = rows_per_table(len(projection.order))
        for stored in parquet.iter_batches(even_share(rows, most), groups):
            batch, provenance = stored, Provenance(file.name, projection.part, row)
            for index in ranges:
                values = index.start + index.step * np.arange(row, row + len(batch))
                batch = batch.append_column(index.name, pa.array(values))
            yield partial(to_table, batch, projection, notation, provenance, typed=True)
            row += batch.num_rows


@contextmanager
def _reading(file: File) -> Iterator[pq.ParquetFile]:
    try:
        with pa.OSFile(file.path) if file.path else file.open() as stream:
            yield pq.ParquetFile(
                stream,
                buffer_size=MB // 16,  # a large row group is read page by page, not all at once
                pre_buffer=False,
                page_checksum_verification=True,
                coerce_int96_timestamp_unit="us",  # nanoseconds wrap around after the year 2262
            )
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise file.unreadable(error, "Parquet") from None
