"""The media types that are read, and the choice of a reply's by the Accept header."""

import re
from functools import lru_cache

JSON = "application/json"
JSON_LINES = ("application/x-ndjson", "application/jsonl")
FORM = "multipart/form-data"
FILE_TYPES = (
    "text/csv",
    "text/tab-separated-values",
    "application/vnd.apache.parquet",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
)

_CHARSET = re.compile(rb'charset="?([\w.-]+)', re.IGNORECASE)
_WEIGHT = re.compile(rb";q=([01]?\.\d+|[01])")


@lru_cache(maxsize=64)
def media_type(header: bytes) -> tuple[str, str | None]:
    """A Content-Type's bare type, and for text any charset."""
    kind = header.partition(b";")[0].strip().lower().decode("latin-1")
    charset = _CHARSET.search(header) if kind.startswith("text/") else None
    return kind, charset[1].decode() if charset else None


@lru_cache(maxsize=64)
def wants_csv(accept: bytes) -> bool:
    """By weight, then by the more exact range, then by order. All else being equal, JSON."""
    ranges = b"".join(accept.lower().split()).split(b",")
    csv = _rank(ranges, (b"text/csv", b"text/*", b"*/*"))
    return csv[0] > 0 and csv > _rank(ranges, (b"application/json", b"application/*", b"*/*"))


def _rank(ranges: list[bytes], names: tuple[bytes, ...]) -> tuple[float, int, int]:
    """Of a type, by the most exact of its `names` that the header has."""
    for vagueness, name in enumerate(names):
        for place, entry in enumerate(ranges):
            if entry.partition(b";")[0] == name:
                weight = _WEIGHT.search(entry)
                return float(weight[1]) if weight else 1.0, -vagueness, -place
    return 0.0, 0, 0
