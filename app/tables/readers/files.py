"""Opening a file by what it holds, whatever it is called."""

from collections.abc import Collection

from app.errors import BadInputError
from app.options import ReadOptions
from app.tables.readers.delimited import open_delimited
from app.tables.readers.opened import File, Opened
from app.tables.readers.parquet import open_parquet
from app.tables.readers.workbook import open_workbook


def open_file(file: File, expected: Collection[str], options: ReadOptions) -> Opened:
    """`expected` are column names that the caller or the model uses."""
    with file.open() as stream:
        start = stream.read(8)
    if start.startswith(b"PAR1") or file.name.lower().endswith(".parquet"):
        return open_parquet(file, options)
    if start.startswith(b"PK\x03\x04"):
        return open_workbook(file, expected, options)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        detail = "The file is an old or a password-protected workbook. Save it as xlsx or CSV."
        raise BadInputError("unreadable_file", detail)
    return open_delimited(file, expected, options)
