"""Predictions as JSON, written straight from arrays."""

from typing import Any

import numpy as np
import orjson

from app.model.fitted import Model
from app.notes import Note
from app.options import PredictOptions
from app.registry.store import Loaded
from app.service.answers import Answers


def dumps(value: object) -> bytes:
    return orjson.dumps(value, str, orjson.OPT_SERIALIZE_NUMPY)


def write_rows(model: Model, answers: Answers, options: PredictOptions, *, alone: bool) -> Any:
    """One table's share of each field. Unless it is the only table, it is written at once."""
    labels = model.labels[answers.decisions]
    fields: dict[str, Any] = {
        "predictions": labels.tolist() if labels.dtype.hasobject else labels,
        "probabilities": np.ascontiguousarray(answers.probabilities.T),
    }
    if options.scores:
        fields["scores"] = np.ascontiguousarray(answers.scores.T)
    if answers.explanations is not None:
        fields["explanations"] = answers.explanations
    if options.keep:
        fields["kept"] = answers.kept
    return fields if alone else _written(fields)


def write(
    loaded: Loaded, _: PredictOptions, pieces: list[Any], notes: list[Note]
) -> tuple[list[bytes], str, None]:
    head = {"model": loaded.name, "version": loaded.version, "classes": loaded.model.classes.values}
    if len(pieces) == 1 and not isinstance(pieces[0]["predictions"], bytes):
        return [dumps({**head, **pieces[0], "notes": notes})], "application/json", None
    pieces = [p if isinstance(p["predictions"], bytes) else _written(p) for p in pieces]
    chunks = [dumps(head)[:-1], b",", *_joined(pieces), b',"notes":', dumps(notes), b"}"]
    return chunks, "application/json", None


def _written(fields: dict[str, Any]) -> dict[str, Any]:
    """Each list as JSON without its brackets."""
    return {
        name: _written(value) if isinstance(value, dict) else dumps(value)[1:-1]
        for name, value in fields.items()
    }


def _joined(pieces: list[dict[str, Any]]) -> list[bytes]:
    chunks = []
    for name, first in pieces[0].items():
        shares = [piece[name] for piece in pieces if piece[name]]
        if isinstance(first, dict):
            chunks += [dumps(name), b":{", *_joined(shares), b"}", b","]
        else:
            chunks += [
                dumps(name),
                b":[",
                *[c for share in shares for c in (b",", share)][1:],
                b"]",
                b",",
            ]
    return chunks[:-1]
