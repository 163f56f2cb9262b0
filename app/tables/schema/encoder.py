"""The one encoder: it turns a table into a design for training, scoring and explaining alike."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from app.core.blocks import Floats, Ints, Layout
from app.tables.cells import Cell
from app.tables.names import Header
from app.tables.schema.feature import Feature
from app.tables.schema.levels import Vocabulary
from app.tables.schema.places import Places, locate, places_of
from app.tables.table import Markers, Table, refuse_infinity

_NO_CODES = np.zeros((0, 0), np.int32)


@dataclass(slots=True)
class Design:
    numbers: Floats
    codes: Ints
    places: Places
    gaps: Ints | None
    """How many gaps each number feature had, if any did."""
    unseen: Collection[int]
    """The categories that hold an unseen level or a gap."""


@dataclass(frozen=True)
class Encoder:
    features: tuple[Feature, ...]
    """Every column of the training table, less target and weight."""
    width: int
    positions: tuple[int, ...]
    """How many columns that table had, and where the features were."""
    missing_values: tuple[str, ...] = ()
    case_sensitive: bool = False

    @cached_property
    def numbers(self) -> list[Feature]:
        return [feature for feature in self.features if feature.kind == "number"]

    @cached_property
    def categories(self) -> list[Feature]:
        return [feature for feature in self.features if feature.kind == "category"]

    @cached_property
    def used(self) -> list[Feature]:
        return self.numbers + self.categories

    @cached_property
    def markers(self) -> Markers:
        return Markers(self.missing_values)

    def layout(self, classes: int) -> Layout:
        levels = tuple(len(feature.terms) + 1 for feature in self.categories)
        return Layout(len(self.numbers) + len(self._gaps), classes, levels, tuple(self._gaps))

    def encode(
        self,
        table: Table,
        markers: Markers | None = None,
        *,
        reach: float = np.inf,
        training: bool = False,
    ) -> Design:
        """Rows with numbers beyond `reach` are scaled down to it, so that scores stay finite."""
        markers = markers or self.markers
        places = self._training_places if training else self.locate(table.header)
        if table.absent and not training:
            self._refuse_absent(table, places)
        numbers, gaps = self._numbers(table, places, markers, reach)
        if not places.categories:
            return Design(numbers, _NO_CODES.reshape(0, len(numbers)), places, gaps, ())
        codes, unseen = self._codes(table, places.categories, markers, training)
        return Design(numbers, codes, places, gaps, unseen)

    @cached_property
    def locate(self) -> Callable[[Header], Places]:
        return lru_cache(maxsize=16)(partial(locate, self.features, self.width, self.positions))

    @cached_property
    def _training_places(self) -> Places:
        return places_of(self.features, self.positions)

    @cached_property
    def _gaps(self) -> list[int]:
        return [index for index, feature in enumerate(self.numbers) if feature.gaps]

    @cached_property
    def _conversion(self) -> Floats | None:
        """Origins and units, unless no feature needs them."""
        needed = any(feature.origin or feature.unit != 1 for feature in self.numbers)
        return np.array([(f.origin, f.unit) for f in self.numbers]).T if needed else None

    @cached_property
    def _fills(self) -> Floats:
        return np.array([feature.fill for feature in self.numbers])

    @cached_property
    def _lookups(self) -> list["_Lookup"]:
        spans = self.layout(2).categories
        return [
            _Lookup(feature, span, self.case_sensitive)
            for feature, span in zip(self.categories, spans, strict=True)
        ]

    def _numbers(
        self, table: Table, places: Places, markers: Markers, reach: float
    ) -> tuple[Floats, Ints | None]:
        raw = numbers = table.numbers(places.selector, markers)
        if self._conversion is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                numbers = (raw - self._conversion[0]) / self._conversion[1]
        flat, gaps = numbers.ravel("K"), None
        if not np.vdot(flat, flat) < 1e300:  # one test for gaps and for huge numbers
            refuse_infinity(table, raw, places.numbers)
            gaps = np.isnan(numbers)
            numbers = np.nan_to_num(np.where(gaps, self._fills, numbers), copy=False)
            if reach < np.inf:
                numbers /= np.maximum(np.abs(numbers).max(axis=1, keepdims=True) / reach, 1.0)
        if self._gaps:
            count = numbers.shape[1]
            flagged = np.zeros((len(numbers), count + len(self._gaps)), order="F")
            flagged[:, :count] = numbers
            if gaps is not None:
                flagged[:, count:] = gaps[:, self._gaps]
            numbers = flagged
        return numbers, None if gaps is None else gaps.sum(axis=0)

    def _codes(
        self, table: Table, positions: list[int], markers: Markers, training: bool
    ) -> tuple[Ints, set[int]]:
        # All categories share one list of design columns, so one lookup encodes them all.
        codes, starts, unseen = table.cells.T.take(positions, axis=0), [], set()
        columns: list[int] = []
        for index, (position, lookup) in enumerate(zip(positions, self._lookups, strict=True)):
            values = None if table.faults else table.words.get(position)
            if values is None:
                values, codes[index] = table.column(position)
            starts.append(len(columns))
            for value in values:
                column = None if markers.own else lookup.exact.get(value)
                if column is None:
                    column = lookup.find(value, markers, training)
                    if column >= lookup.missing:
                        unseen.add(index)
                columns.append(column)
        places = np.add(codes.T, starts, dtype=np.intp, casting="unsafe", order="C")
        return np.array(columns, np.int32).take(places).T, unseen

    def _refuse_absent(self, table: Table, places: Places) -> None:
        for position in (*places.numbers, *places.categories):
            if table.absent and position in table.absent:
                problem = "is absent. Every row needs every used feature; null says missing."
                raise table.cell_error("missing_column", table.absent[position], position, problem)


class _Lookup:
    """From one category's cells to its design columns."""

    def __init__(self, feature: Feature, span: slice, case_sensitive: bool) -> None:
        own = [(level, span.start + index) for index, level in enumerate(feature.levels)]
        self.other: int = span.start + len(own)
        self.unseen: int = span.stop - 1
        self.missing: int = self.unseen - feature.gaps
        pooled = [(level, self.other) for level in feature.pooled]
        self.vocabulary = Vocabulary(own + pooled, case_sensitive)
        self.exact = self.vocabulary.exact

    def find(self, cell: Cell, markers: Markers, training: bool) -> int:
        column = self.vocabulary.find(cell)
        if markers.hide(cell) and (
            column is None or str(cell).strip() != "NA" or "na" in markers.own
        ):
            return self.missing
        if column is None:  # in training, only a level too rare to have been listed
            return self.other if training else self.unseen
        return column
