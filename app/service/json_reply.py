"""Predictions as JSON, written straight from arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import orjson

from app.notes import Note
from app.options import PredictOptions
from app.registry.store import Loaded
from app.service.answers import Answers
from app.service.calls import Chunk, Reply


def dumps(value: object) -> bytes:
    return orjson.dumps(value, str, orjson.OPT_SERIALIZE_NUMPY)


def items(values: object) -> bytes:
    """A list as JSON, without its brackets."""
    if isinstance(values, np.ndarray):
        values = values.tolist() if values.dtype.hasobject else np.ascontiguousarray(values)
    return dumps(values)[1:-1]


def member(lead: bytes, shares: Sequence[Chunk]) -> list[Chunk]:
    """`lead`, and then one list of the items in all the shares."""
    chunks: list[Chunk] = [b","] * (2 * len(shares) + 1)
    chunks[0], chunks[1::2], chunks[-1] = lead + b"[", shares, b"]"
    return chunks


@dataclass(slots=True)
class JsonWriter:
    loaded: Loaded
    options: PredictOptions

    def write_rows(self, answers: Answers) -> list[bytes]:
        lists = [items(self.loaded.model.labels[answers.decisions]), items(answers.probabilities.T)]
        if self.options.scores:
            lists.append(items(answers.scores.T))
        if self.options.explain:
            lists.append(items(answers.explanations))
        lists += map(items, answers.kept.values())
        return lists

    def finish(self, shares: Sequence[Sequence[Chunk]], notes: list[Note]) -> Reply:
        name, version, model = self.loaded
        leads = [b',"predictions":', b',"probabilities":']
        if self.options.scores:
            leads.append(b',"scores":')
        if self.options.explain:
            leads.append(b',"explanations":')
        for place, column in enumerate(dict.fromkeys(self.options.keep)):
            leads.append((b"," if place else b',"kept":{') + dumps(column) + b":")
        head = {"model": name, "version": version, "classes": model.classes.values}
        chunks: list[Chunk] = [dumps(head)[:-1]]
        for lead, own in zip(leads, shares, strict=True):
            chunks += member(lead, own)
        chunks.append(b'%b,"notes":%b}' % (b"}" if self.options.keep else b"", dumps(notes)))
        return Reply(chunks)
