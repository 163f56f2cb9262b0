"""One version as one file: a joblib dump of built-in values, then the SHA-256 of that dump.

docs/operations.md states the format. A change to it raises FORMAT and adds a migration.
"""

import hashlib
import io
import pickle
from typing import Any, NamedTuple, NoReturn

import numpy as np
import orjson

from app.model.estimates import CoefficientTable, Estimates
from app.model.fitted import Model
from app.registry import format_1
from app.tables.schema.labels import Classes
from app.tables.schema.schema import Schema
from app.terms.terms import Terms

FORMAT = 2

_DIGEST_SIZE = 32
_MODEL_VALUES = (
    "intercept",
    "one_vs_rest",
    "threshold",
    "target",
    "group",
    "weight_kind",
    "trials",
)
_MODEL_ARRAYS = ("coefficients", "averages", "shares", "margin")


class Stored(NamedTuple):
    """Scoring needs only `model`. The rest is neither parsed nor kept by a worker that scores."""

    model: Model
    created_at: str
    estimates: Estimates
    findings: bytes
    curves: bytes
    """Both are JSON: a `Report` and a `CurveReport`."""

    @property
    def report(self) -> bytes:
        """The findings with the coefficient table, as JSON."""
        table = CoefficientTable(self.model, self.estimates)
        rows = orjson.dumps(table.rows(table.described()))
        return b"".join([self.findings[:-1], b',"coefficients":', rows, b"}"])


class DamagedError(Exception):
    """The bytes are not a model that this release can open."""


def dump(stored: Stored) -> bytes:
    import joblib  # noqa: PLC0415 - slow to import, and only training writes

    model = stored.model
    values = {name: getattr(model, name) for name in _MODEL_VALUES} | {
        "schema": model.schema.to_data(),
        "terms": model.terms.to_data(),
        "classes": model.classes.values,
    }
    arrays = {name: getattr(model, name) for name in _MODEL_ARRAYS}
    arrays["estimates"], arrays["inference"], arrays["rows"] = stored.estimates
    contents = {
        "format": FORMAT,
        "created_at": stored.created_at,
        "model": orjson.dumps(values),
        "arrays": {
            name: (array.shape, array.astype("<f8").tobytes())
            for name, array in arrays.items()
            if array is not None
        },
        "report": stored.findings,
        "curves": stored.curves,
    }
    buffer = io.BytesIO()
    joblib.dump(contents, buffer, protocol=5)
    return buffer.getvalue() + hashlib.sha256(buffer.getvalue()).digest()


def load(data: bytes) -> Stored:
    if hashlib.sha256(memoryview(data)[:-_DIGEST_SIZE]).digest() != data[-_DIGEST_SIZE:]:
        raise DamagedError("its checksum does not match")
    try:
        contents = _ValuesOnly(io.BytesIO(data)).load()
        if contents["format"] > FORMAT:
            raise DamagedError(f"it has format {contents['format']}, from a later release")
        return _stored(format_1.migrate(contents) if contents["format"] == 1 else contents)
    except (pickle.UnpicklingError, EOFError, LookupError, TypeError, ValueError):
        raise DamagedError("it is not a logitd model") from None


class _ValuesOnly(pickle.Unpickler):
    """A pickle runs code only through names that it looks up, and here none is found."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError


def _stored(contents: dict[str, Any]) -> Stored:
    values = orjson.loads(contents["model"])
    arrays: dict[str, Any] = {
        name: np.frombuffer(data, "<f8").reshape(shape)
        for name, (shape, data) in contents["arrays"].items()
    }
    schema = Schema.from_data(values["schema"])
    model = Model(
        Terms.from_data(schema, values["terms"]),
        Classes(tuple(values["classes"]), schema.case_sensitive),
        **{name: (values | arrays).get(name) for name in (*_MODEL_ARRAYS, *_MODEL_VALUES)},
    )
    estimates = Estimates(arrays["estimates"], arrays.get("inference"), arrays.get("rows"))
    return Stored(model, contents["created_at"], estimates, contents["report"], contents["curves"])
