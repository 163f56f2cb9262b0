"""The fitted model, which never changes, and scoring a table with it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from app.core.blocks import Floats, Ints, Layout, scores_of
from app.options import conflict
from app.tables.schema.labels import Classes
from app.tables.schema.schema import Inputs, Schema
from app.tables.table import Markers, Table
from app.terms.encoder import Encoder

_BYTES_PER_LEVEL = 400


@dataclass(slots=True)
class Scored:
    inputs: Inputs
    numbers: Floats
    codes: Ints
    scores: Floats


@dataclass(frozen=True, eq=False)
class Model:
    encoder: Encoder
    classes: Classes
    coefficients: Floats
    """Of the encoder's design; a softmax's sum to 0 over the classes."""
    averages: Floats
    """The training mean of each of the design's number columns."""
    one_vs_rest: bool
    threshold: float | None
    target: str | None

    @cached_property
    def schema(self) -> Schema:
        return self.encoder.schema

    @property
    def size(self) -> int:
        """Roughly how many bytes it takes when loaded."""
        levels = sum(1 + len(f.levels) + len(f.pooled) for f in self.schema.features)
        return self.coefficients.nbytes + _BYTES_PER_LEVEL * (levels + 20)

    @cached_property
    def layout(self) -> Layout:
        return self.encoder.layout(len(self.classes.values))

    @cached_property
    def labels(self) -> Any:
        """The classes as an array, to be indexed by decisions."""
        values = self.classes.values
        return np.array(values, object if isinstance(values[0], str) else None)

    @cached_property
    def average_effects(self) -> Floats:
        """(outputs, categories): it is the coefficient of each category's unseen level."""
        return self.coefficients[:, [levels.stop - 1 for levels in self.layout.categories]]

    @cached_property
    def average_scores(self) -> Floats:
        """The average training row's."""
        numbers = self.coefficients[:, : self.layout.numbers] @ self.averages
        scores: Floats = self.coefficients[:, -1] + numbers + self.average_effects.sum(axis=1)
        return scores

    @cached_property
    def _reach(self) -> float:
        return 1e306 / max(float(np.abs(self.coefficients).sum(axis=1).max()), 1.0)

    def threshold_for(self, asked: float | None) -> float | None:
        if asked is None:
            return self.threshold
        if self.threshold is None:
            raise conflict("threshold", "model", "A threshold applies to two classes only.")
        return asked

    def score(self, table: Table, markers: Markers) -> Scored:
        inputs, step = self.schema.read(table, markers), self.layout.piece_rows
        numbers, codes = self.encoder.encode(inputs, self._reach)
        if len(numbers) <= step:
            scores = scores_of(self.coefficients, numbers, codes)
        else:
            runs = (slice(start, start + step) for start in range(0, len(numbers), step))
            scores = np.hstack(
                [scores_of(self.coefficients, numbers[r], codes[:, r]) for r in runs]
            )
        return Scored(inputs, numbers, codes, scores)
