"""Opening a file by what it holds, whatever it is called."""

import re
from collections.abc import Collection

from app.errors import BadInputError
from app.options import ReadOptions
from app.tables.readers.constants import with_constants
from app.tables.readers.delimited import open_delimited
from app.tables.readers.dialect import scan, text_start
from app.tables.readers.json_file import open_json
from app.tables.readers.opened import File, Opened
from app.tables.readers.parquet import open_parquet
from app.tables.readers.workbook import open_workbook

_JSON = re.compile(r'\s*(\[\s*[\[{]|\{\s*"[^"]*"\s*:)')
_ARFF = re.compile(r"(%.*\n|\s)*+@relation\s", re.IGNORECASE)


def open_file(file: File, expected: Collection[str], options: ReadOptions) -> Opened:
    """`expected` are column names that the caller or the model uses."""
    given = dict(file.constants)
    opened = _open(file, [name for name in expected if name not in given], options)
    return with_constants(opened, given) if given else opened


def _open(file: File, expected: Collection[str], options: ReadOptions) -> Opened:
    with file.open() as stream:
        start = stream.read(8)
    if start.startswith(b"PAR1") or file.name.lower().endswith(".parquet"):
        return open_parquet(file, options)
    if start.startswith(b"PK\x03\x04"):
        return open_workbook(file, expected, options)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        detail = "The file is an old or a password-protected workbook. Save it as xlsx or CSV."
        raise BadInputError("unreadable_file", detail)
    found = scan(file, options.encoding)
    text = text_start(file, found.encoding)
    if _JSON.match(text):
        return open_json(file, found.encoding, options)
    if _ARFF.match(text):
        raise file.unreadable(
            "it is ARFF. Convert it to CSV: in Weka, open it and save it as CSV, or keep the "
            "lines below @data under a header of the @attribute names."
        )
    return open_delimited(file, found, expected, options)
