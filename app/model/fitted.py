"""The fitted model, which never changes, and scoring a table with it."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from app.core.blocks import Floats, Ints, Layout, scores_of
from app.errors import counted, quote
from app.notes import Note
from app.options import conflict
from app.tables.cells import spelling
from app.tables.schema.encoder import Design, Encoder
from app.tables.schema.labels import Classes
from app.tables.table import Markers, Table


@dataclass
class Oddities:
    """Cells that had to be filled in, by feature."""

    gaps: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def __add__(self, other: "Oddities") -> "Oddities":
        examples = other.examples | self.examples
        return Oddities(self.gaps + other.gaps, self.unseen + other.unseen, examples)

    def notes(self) -> list[Note]:
        gaps = [
            Note("missing_values", f"{quote(name)} is missing in {counted(count, 'row')}.", name)
            for name, count in self.gaps.items()
        ]
        return gaps + [
            Note(
                "unseen_level",
                f"{quote(name)} has a level that training did not, such as "
                f"{quote(self.examples[name])}, in {counted(count, 'row')}. "
                "It gets the column's average effect.",
                name,
            )
            for name, count in self.unseen.items()
        ]


@dataclass(slots=True)
class Scored:
    design: Design
    scores: Floats
    oddities: Oddities | None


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
    decimal_comma: bool = False
    """Whether training's file had decimal commas."""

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

    def markers(self, extra: tuple[str, ...]) -> Markers:
        return Markers(self.encoder.missing_values + extra) if extra else self.encoder.markers

    def score(self, table: Table, markers: Markers) -> Scored:
        design = self.encoder.encode(table, markers, reach=self._reach)
        numbers, codes, step = design.numbers, design.codes, self.layout.piece_rows
        if len(numbers) <= step:
            scores = scores_of(self.coefficients, numbers, codes)
        else:
            runs = (slice(start, start + step) for start in range(0, len(numbers), step))
            scores = np.hstack(
                [scores_of(self.coefficients, numbers[r], codes[:, r]) for r in runs]
            )
        odd = design.gaps is not None or design.unseen
        return Scored(design, scores, self._oddities(table, design, markers) if odd else None)

    def _oddities(self, table: Table, design: Design, markers: Markers) -> Oddities:
        found = Oddities()
        if design.gaps is not None:
            for index in np.flatnonzero(design.gaps).tolist():
                found.gaps[self.encoder.numbers[index].name] = int(design.gaps[index])
        for index in sorted(design.unseen):
            feature, unseen = self.encoder.categories[index], self.layout.categories[index].stop - 1
            rows: Ints = np.flatnonzero(design.codes[index] >= unseen - feature.gaps)
            values, codes = table.column(design.places.categories[index])
            for code, count in Counter(codes[rows].tolist()).items():
                if markers.hide(values[code]):
                    found.gaps[feature.name] += count
                else:
                    found.unseen[feature.name] += count
                    found.examples.setdefault(feature.name, spelling(values[code]))
        return found
