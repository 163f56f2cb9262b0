"""From typed columns to the design."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.blocks import Floats, Ints, Layout
from app.errors import BadInputError, quote
from app.tables.schema.feature import Feature
from app.tables.schema.schema import Inputs, Schema


@dataclass(frozen=True)
class Encoder:
    schema: Schema
    origins: Floats
    units: Floats
    """A number is encoded as (x - origin) / unit, which tames extreme offsets and sizes."""
    fills: Floats

    def layout(self, classes: int) -> Layout:
        levels = tuple(span.stop - span.start for span in self.schema.spans)
        return Layout(len(self.units) + len(self._gaps), classes, levels, tuple(self._gaps))

    @cached_property
    def _gaps(self) -> list[int]:
        return [index for index, feature in enumerate(self.schema.numbers) if feature.gaps]

    def encode(self, inputs: Inputs, reach: float = np.inf) -> tuple[Floats, Ints]:
        numbers, tame = inputs.numbers, inputs.tame
        if self.origins.any() or (self.units != 1).any():
            with np.errstate(over="ignore", invalid="ignore"):
                numbers, tame = (numbers - self.origins) / self.units, False
        if not tame:
            numbers = np.nan_to_num(np.where(np.isnan(numbers), self.fills, numbers), copy=False)
            if reach < np.inf:
                numbers /= np.maximum(np.abs(numbers).max(axis=1, keepdims=True) / reach, 1.0)
        if self._gaps:
            numbers = np.hstack([numbers, np.isnan(inputs.numbers[:, self._gaps])])
        return numbers, inputs.codes + numbers.shape[1]


def learn_encoder(schema: Schema, centre: bool, standardize: bool) -> Encoder:
    pairs = [_conversion(feature, centre, standardize) for feature in schema.numbers]
    origins, units = np.reshape(pairs, (-1, 2)).T
    return Encoder(schema, origins, units, np.zeros(len(pairs)))


def _conversion(feature: Feature, centre: bool, standardize: bool) -> tuple[float, float]:
    low, high = feature.low or 0.0, feature.high or 0.0
    middle, reach = low / 2 + high / 2, high / 2 - low / 2
    origin = middle if centre and 0 < reach < 1e-4 * abs(middle) else 0.0
    size = max(abs(low - origin), abs(high - origin))
    if not standardize and size > 1e120:
        detail = (
            f"Column {quote(feature.name)} is too large to fit as it is. Leave `standardize` on."
        )
        raise BadInputError("overflow", detail)
    extreme = standardize and size and not 1e-6 < size < 1e9
    return origin, math.ldexp(0.5, math.frexp(size)[1]) if extreme else 1.0
