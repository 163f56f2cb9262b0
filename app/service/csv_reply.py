"""Predictions as CSV, a line per input row, in which no text can run as a formula."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.core.arrays import Floats
from app.model.fitted import Model
from app.notes import Note, codes_of
from app.options import PredictOptions
from app.registry.store import Loaded
from app.service.answers import Answers
from app.service.calls import Chunk, Reply
from app.service.json_reply import dumps
from app.tables.schema.labels import label_text

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"\s*[+-][0-9]*[.,]?[0-9]+([.,][0-9]+)*([eE][+-]?[0-9]+)?%?\s*")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


@dataclass(slots=True)
class CsvWriter:
    loaded: Loaded
    options: PredictOptions

    def write_rows(self, answers: Answers) -> list[bytes]:
        model, options = self.loaded.model, self.options
        labels = np.array([cell(label) for label in model.classes.values], object)
        columns = [[cell(value) for value in column] for column in answers.kept.values()]
        columns += [labels[answers.decisions].tolist(), _numbers(answers.probabilities)]
        if answers.intervals is not None:
            columns += map(_numbers, answers.intervals)
        if options.scores:
            columns.append(_numbers(answers.scores))
        for place in range(_reasons(model, options)):
            rows = (row["contributions"][place : place + 1] for row in answers.explanations or ())
            columns.append(
                [f"{cell(r[0]['feature'])},{r[0]['contribution']}" if r else "," for r in rows]
            )
        return [("\n".join(map(",".join, zip(*columns, strict=True))) + "\n").encode()]

    def finish(self, shares: Sequence[Sequence[Chunk]], notes: list[Note]) -> Reply:
        model, options = self.loaded.model, self.options
        classes = list(map(label_text, model.classes.values))
        names = [*dict.fromkeys(options.keep), "prediction", *(f"probability_{v}" for v in classes)]
        if options.intervals:
            names += [f"probability_{v}_{end}" for end in ("low", "high") for v in classes]
        if options.scores:
            names += ["score"] if len(classes) == 2 else [f"score_{v}" for v in classes]
        for place in range(1, _reasons(model, options) + 1):
            names += [f"reason_{place}", f"contribution_{place}"]
        headers = {"Logitd-Version": str(self.loaded.version)}
        if notes:
            headers["Logitd-Notes"] = codes_of(notes)
        head = (",".join(map(cell, names)) + "\n").encode()
        return Reply([head, *shares[0]], "text/csv", headers)


def cell(value: object) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else dumps(value).decode()
    if text.isalnum():
        return text
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _numbers(values: Floats) -> list[str]:
    """Each row's numbers with commas between them; JSON's writer is the fastest that is exact."""
    return dumps(np.ascontiguousarray(values.T))[2:-2].decode().split("],[")


def _reasons(model: Model, options: PredictOptions) -> int:
    return min(options.explain, len(model.terms.drivers))
