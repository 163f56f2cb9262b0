"""One version as one file: a joblib dump of built-in values, then the SHA-256 of that dump.

docs/operations.md states the format. A change to it raises FORMAT and adds a migration here.
"""

import hashlib
import io
import pickle
from typing import Any, NamedTuple, NoReturn

import numpy as np
import orjson

from app.model.fitted import Model
from app.tables.schema.labels import Classes
from app.tables.schema.schema import Schema
from app.terms.encoder import Encoder

FORMAT = 2

_DIGEST_SIZE = 32


class Stored(NamedTuple):
    model: Model
    created_at: str
    report: bytes
    curves: bytes
    """Both are JSON."""


class DamagedError(Exception):
    """The bytes are not a model that this release can open."""


def dump(stored: Stored) -> bytes:
    import joblib  # noqa: PLC0415 - slow to import, and only training writes

    model = stored.model
    settings = {
        "schema": model.schema.to_data(),
        "numbers": np.array(
            [model.encoder.origins, model.encoder.units, model.encoder.fills]
        ).tolist(),
        "classes": model.classes.values,
        "one_vs_rest": model.one_vs_rest,
        "threshold": model.threshold,
        "target": model.target,
    }
    contents = {
        "format": FORMAT,
        "created_at": stored.created_at,
        "settings": orjson.dumps(settings),
        "coefficients": model.coefficients.astype("<f8").tobytes(),
        "averages": model.averages.astype("<f8").tobytes(),
        "report": stored.report,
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
        return Stored(
            _model(contents), contents["created_at"], contents["report"], contents["curves"]
        )
    except (pickle.UnpicklingError, EOFError, LookupError, TypeError, ValueError):
        raise DamagedError("it is not a logitd model") from None


class _ValuesOnly(pickle.Unpickler):
    """A pickle runs code only through names that it looks up, and here none is found."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError


def _model(contents: dict[str, Any]) -> Model:
    settings = orjson.loads(contents["settings"])
    if contents["format"] == 1:
        old = settings["encoder"]
        numbers = [[f.pop(key) for key in ("origin", "unit", "fill")] for f in old["features"]]
        numbers = [
            n for n, f in zip(numbers, old["features"], strict=True) if f["kind"] == "number"
        ]
        settings["numbers"] = np.reshape(numbers, (-1, 3)).T
        settings["schema"] = old | {"decimal_comma": settings["decimal_comma"]}
    encoder = Encoder(Schema.from_data(settings["schema"]), *np.array(settings["numbers"]))
    classes = Classes(tuple(settings["classes"]), encoder.schema.case_sensitive)
    layout = encoder.layout(len(classes.values))
    return Model(
        encoder,
        classes,
        np.frombuffer(contents["coefficients"], "<f8").reshape(layout.outputs, layout.width),
        np.frombuffer(contents["averages"], "<f8").reshape(layout.numbers),
        settings["one_vs_rest"],
        settings["threshold"],
        settings["target"],
    )
