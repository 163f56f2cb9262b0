"""Predictions as JSON, written straight from arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import orjson

from app.notes import Note
from app.options import PredictOptions
from app.registry.store import Loaded
from app.service.answers import Answers
from app.service.calls import Chunk, Reply

_GAP = orjson.Fragment(b"[\0]")
"""Stands for a long list. JSON itself never holds this byte."""


def dumps(value: object) -> bytes:
    return orjson.dumps(value, str, orjson.OPT_SERIALIZE_NUMPY)


def items(values: Any) -> bytes:
    """A list or an array as JSON, without its brackets."""
    if type(values) is np.ndarray:
        values = values.tolist() if values.dtype.hasobject else np.ascontiguousarray(values)
    return orjson.dumps(values, str, orjson.OPT_SERIALIZE_NUMPY)[1:-1]


def with_commas(shares: Sequence[Chunk]) -> Sequence[Chunk]:
    return shares if len(shares) == 1 else [c for share in shares for c in (b",", share)][1:]


@dataclass(slots=True)
class JsonWriter:
    loaded: Loaded
    options: PredictOptions

    def write_rows(self, answers: Answers) -> list[bytes]:
        lists = [items(self.loaded.model.labels[answers.decisions]), items(answers.probabilities.T)]
        if answers.intervals is not None:
            lists += (items(end.T) for end in answers.intervals)
        if self.options.scores:
            lists.append(items(answers.scores.T))
        if self.options.explain:
            lists.append(items(answers.explanations))
        lists += map(items, answers.kept.values())
        return lists

    def finish(self, shares: Sequence[Sequence[Chunk]], notes: list[Note]) -> Reply:
        name, version, model = self.loaded
        head = {"model": name, "version": version, "classes": model.classes.values}
        options = self.options
        joints = _joints(options.intervals, options.scores, bool(options.explain), options.keep)
        chunks: list[Chunk] = [dumps(head)[:-1], joints[0]]
        for place, own in enumerate(shares, 1):
            chunks += (*with_commas(own), joints[place])
        chunks.append(dumps(notes) + b"}")
        return Reply(chunks)


@lru_cache(maxsize=16)
def _joints(ends: bool, scores: bool, explanations: bool, keep: tuple[str, ...]) -> list[bytes]:
    """The reply's text before, between and after its long lists, up to the notes."""
    names = ["predictions", "probabilities", *["probabilities_low", "probabilities_high"] * ends]
    names += [*["scores"] * scores, *["explanations"] * explanations]
    fields: dict[str, Any] = dict.fromkeys(names, _GAP)
    if keep:
        fields["kept"] = dict.fromkeys(keep, _GAP)
    return (b"," + dumps(fields)[1:-1] + b',"notes":').split(b"\0")
