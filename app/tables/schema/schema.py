"""The schema: it reads a table as typed columns, for training, scoring and explaining alike."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache, partial
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.sources import Part
from app.errors import BadInputError
from app.tables.cells import Cell, fold, spelling
from app.tables.markers import ColumnMarkers, Markers, split_markers
from app.tables.names import Header
from app.tables.numbers import Mark, Notation
from app.tables.readers.opened import Opened, Projection
from app.tables.schema.amounts import Range, respell
from app.tables.schema.feature import Feature
from app.tables.schema.levels import LIKE_MARKERS, Vocabulary, truth
from app.tables.schema.moments import with_seconds
from app.tables.schema.oddities import Oddities
from app.tables.schema.places import Places, locate, places_of
from app.tables.schema.strays import refuse_strays
from app.tables.schema.texts import texts_of
from app.tables.table import Table, refuse_infinity

_NO_CODES = np.zeros((0, 0), np.int32)


@dataclass(slots=True)
class Inputs:
    """Rows as the schema's types."""

    numbers: Floats
    """(rows, number features): finite, or NaN for a gap. It may be a view of the table."""
    codes: Ints
    """(category features, rows), stored by row. `Schema.spans` has each category's codes."""
    tame: bool = False
    """True only if no number is a gap, or so large that a sum of squares overflows."""
    oddities: Oddities | None = None
    texts: Any = None
    """(rows, text features), where there are such."""


@dataclass(frozen=True)
class Schema:
    features: tuple[Feature, ...]
    """Every column of the training table, less target and weight."""
    width: int
    positions: tuple[int, ...]
    """How many columns that table had, and where the features were."""
    missing_values: tuple[str, ...] = ()
    case_sensitive: bool = False
    decimal_comma: bool = False
    """Whether training's file had decimal commas. `decimal_marks` takes its place where set."""
    # The default of each field below is what a model stored by 0.1.1 goes by.
    other_names: tuple[str, ...] = ()
    """Of the target and the weight."""
    column_markers: ColumnMarkers = ()
    dot_is_gap: bool = False
    decimal_marks: tuple[Mark | None, Mark | None] | None = None
    """The one that training's cells showed, and the usual one in its format."""
    drops_full_stops: bool = False
    """Whether a cell such as "male." is the level "male"."""
    refuses_strays: bool = False
    """Whether a repeated header or a row of totals is refused, rather than scored."""
    seconds: bool = False
    """Whether durations are seconds, rather than counts of each file's own unit."""

    def to_data(self) -> dict[str, Any]:
        """As values that JSON can hold. Those at their defaults are left out."""
        return _changed(self) | {"features": list(map(_changed, self.features))}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        features = [Feature(**_frozen(feature)) for feature in data["features"]]
        return cls(**_frozen(data | {"features": features}))

    @cached_property
    def numbers(self) -> list[Feature]:
        """With the dates, which are read as seconds."""
        return [feature for feature in self.features if feature.kind in ("number", "date")]

    @cached_property
    def dates(self) -> list[Feature]:
        return [feature for feature in self.features if feature.kind == "date"]

    @cached_property
    def texts(self) -> list[Feature]:
        return [feature for feature in self.features if feature.kind == "text"]

    @cached_property
    def categories(self) -> list[Feature]:
        return [feature for feature in self.features if feature.kind == "category"]

    @cached_property
    def used(self) -> list[Feature]:
        return self.numbers + self.categories + self.texts

    @cached_property
    def spans(self) -> list[slice]:
        """Each category's codes. They are numbered through, so that one look-up serves all."""
        sizes = (len(feature.coded_levels) + 1 for feature in self.categories)
        return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]

    @cached_property
    def markers(self) -> Markers:
        return Markers(self.missing_values, self.column_markers, dot=self.dot_is_gap)

    def markers_with(self, extra: tuple[str, ...]) -> Markers:
        """`extra` is a call's own `missing_values`."""
        if not extra:
            return self.markers
        names = (*(feature.name for feature in self.features), *self.other_names)
        bare, by_column = split_markers(extra, Header(tuple(dict.fromkeys(names))))
        return Markers(
            self.missing_values + bare, self.column_markers + by_column, dot=self.dot_is_gap
        )

    @cached_property
    def notation(self) -> Notation:
        if self.decimal_marks:
            return Notation(*self.decimal_marks, binding=True)
        return Notation("comma" if self.decimal_comma else None, "comma")

    def parts(
        self, opened: Opened, also: Collection[int | None], sent: Collection[int]
    ) -> list[Part[Table]]:
        """Rows to score, with only the used columns and `also` read, and those as their types."""
        header = opened.header
        places, everything = self.locate(header), range(len(header.names))
        text = frozenset((*places.categories, *places.texts, *places.dates))
        skip = frozenset(everything).difference(places.numbers, text, also)
        return opened.parts(
            Projection(
                header, everything, skip, text, frozenset(sent), self.notation, seconds=self.seconds
            )
        )

    def read(
        self, table: Table, markers: Markers | None = None, *, training: bool = False
    ) -> Inputs:
        markers = markers or self.markers
        if training:
            return self._read(table, self.training_places, markers, training)
        places = self.locate(table.header)
        if table.absent:
            self._refuse_absent(table, places)
        try:
            inputs = self._read(table, places, markers, training)
        except BadInputError:
            self._refuse_strays(table, places)
            raise
        # A stray row always brings a new level, a gap or a far number, so others pay nothing.
        if inputs.oddities:
            self._refuse_strays(table, places)
        return inputs

    def _read(self, table: Table, places: Places, markers: Markers, training: bool) -> Inputs:
        spelt = with_seconds(table, places.dates, markers) if places.dates else table
        if spelt.words and not spelt.words.keys().isdisjoint(places.numbers):
            spelt = respell(
                spelt if training else spelt.after(self.notation), self.numbers, places.numbers
            )
        numbers = spelt.numbers(places.selector, markers, self._number_names)
        tame = self._range.tame_in_training if training else self._range.holds(numbers)
        if not tame and not training:  # training's survey has done so
            refuse_infinity(table, numbers, places.numbers)
        codes, unseen = _NO_CODES.reshape(0, len(numbers)), set[int]()
        if places.categories:
            codes, unseen = self._codes(table, places.categories, markers)
        inputs = Inputs(numbers, codes, tame)
        if places.texts:
            inputs.texts = np.empty((table.rows, len(places.texts)), object)
            for index, (feature, position) in enumerate(zip(self.texts, places.texts, strict=True)):
                inputs.texts[:, index] = texts_of(table, position, markers.of(feature.name))
        if (unseen or not tame) and not training:
            inputs.oddities = self._oddities(table, inputs, unseen, markers)
        return inputs

    def shown(self, table: Table, inputs: Inputs) -> Floats:
        """(rows, used features) as an explanation shows them. A number's gap is NaN."""
        numbers, places = inputs.numbers, self.locate(table.header)
        if len(self.used) == numbers.shape[1] and not places.dates:
            return numbers
        values = np.empty((table.rows, len(self.used)), object)
        values[:, : numbers.shape[1]] = numbers
        worded = enumerate((*places.categories, *places.texts), numbers.shape[1])
        for index, position in (*worded, *((places.numbers.index(j), j) for j in places.dates)):
            levels, codes = table.column(position)
            spelt = [spelling(level) or None for level in levels]
            values[:, index] = np.array(spelt, object)[codes]
        return values

    @cached_property
    def locate(self) -> Callable[[Header], Places]:
        return lru_cache(maxsize=16)(partial(locate, self.features, self.width, self.positions))

    @cached_property
    def training_places(self) -> Places:
        return places_of(self.features, self.positions)

    @cached_property
    def _lookups(self) -> list["_Lookup"]:
        return [
            _Lookup(feature, span, self.case_sensitive, self.drops_full_stops)
            for feature, span in zip(self.categories, self.spans, strict=True)
        ]

    @cached_property
    def _number_names(self) -> list[str]:
        return [feature.name for feature in self.numbers]

    @cached_property
    def _range(self) -> Range:
        return Range(self.numbers)

    def _refuse_strays(self, table: Table, places: Places) -> None:
        if self.refuses_strays and table.rows > 1:
            lookups = dict(zip(places.categories, self._lookups, strict=True))
            refuse_strays(table, lambda j, cell: j in lookups and lookups[j].knows(cell))

    def _oddities(
        self, table: Table, inputs: Inputs, odd_categories: set[int], markers: Markers
    ) -> Oddities:
        found, gaps = Oddities(), np.isnan(inputs.numbers).sum(axis=0)
        for index in np.flatnonzero(gaps).tolist():
            found.gaps[self.numbers[index].name] = int(gaps[index])
        far = self._range.count_outside(inputs.numbers)
        for index in np.flatnonzero(far).tolist():
            found.out_of_range[self.numbers[index].name] = int(far[index])
        for index in sorted(odd_categories):
            feature, unseen = self.categories[index], self.spans[index].stop - 1
            rows = np.flatnonzero(inputs.codes[index] >= unseen - feature.gaps)
            values, codes = table.column(self.locate(table.header).categories[index])
            for code, count in Counter(codes[rows].tolist()).items():
                if markers.of(feature.name).hide(values[code]):
                    found.gaps[feature.name] += count
                else:
                    found.unseen[feature.name] += count
                    found.examples.setdefault(feature.name, spelling(values[code]))
        return found

    def _codes(self, table: Table, positions: list[int], markers: Markers) -> tuple[Ints, set[int]]:
        # All categories share one list of codes, so one lookup encodes them all.
        codes, starts, unseen = table.cells.T.take(positions, axis=0), [], set()
        columns: list[int] = []
        for index, (position, lookup) in enumerate(zip(positions, self._lookups, strict=True)):
            values = None if table.faults else table.words.get(position)
            if values is None:
                values, codes[index] = table.column(position)
            starts.append(len(columns))
            own = markers.by_column.get(lookup.name, markers)
            for value in values:
                column = None if own.own else lookup.exact.get(value)
                if column is None:
                    column = lookup.find(value, own)
                    if column >= lookup.missing:
                        unseen.add(index)
                columns.append(column)
        places = np.add(codes.T, starts, dtype=np.intp, casting="unsafe", order="C")
        return np.array(columns, np.int32).take(places).T, unseen

    def _refuse_absent(self, table: Table, places: Places) -> None:
        for position in (*places.numbers, *places.categories, *places.texts):
            if table.absent and position in table.absent:
                problem = "is absent. Every row needs every used feature; null says missing."
                raise table.cell_error("missing_column", table.absent[position], position, problem)


class _Lookup:
    """From one category's cells to its codes."""

    def __init__(
        self, feature: Feature, span: slice, case_sensitive: bool, drops_full_stops: bool
    ) -> None:
        own = [(level, span.start + index) for index, level in enumerate(feature.levels)]
        self.other: int = span.start + len(own)
        self.unseen: int = span.stop - 1
        self.missing: int = self.unseen - feature.gaps
        pooled = [(level, self.other) for level in feature.pooled]
        self.vocabulary = Vocabulary(own + pooled, case_sensitive)
        self.drops_full_stops = drops_full_stops
        self.name, self.exact = feature.name, self.vocabulary.exact
        self.truths = {truth(level): code for level, code in own} if feature.binary else {}

    def knows(self, cell: Cell) -> bool:
        return self.vocabulary.find(cell) is not None

    def find(self, cell: Cell, markers: Markers) -> int:
        code, text = self.vocabulary.find(cell), str(cell).strip()
        is_level = code is not None and text in LIKE_MARKERS and fold(text) not in markers.own
        if markers.hide(cell) and not is_level:
            return self.missing
        if code is None and self.drops_full_stops and text.endswith("."):
            code = self.vocabulary.find(text[:-1])
        if code is None and self.truths:
            code = self.truths.get(truth(cell))
        return self.unseen if code is None else code


def _changed(record: Schema | Feature) -> dict[str, Any]:
    values = ((field, getattr(record, field.name)) for field in fields(record))
    return {field.name: value for field, value in values if value != field.default}


def _frozen(values: dict[str, Any]) -> dict[str, Any]:
    return {name: _as_tuples(value) for name, value in values.items()}


def _as_tuples(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    return tuple(map(_as_tuples, value) if value and isinstance(value[0], list) else value)
