"""Average marginal effects, with standard errors by the delta method.

For each effect and class, a block gives the summed change in probability and that sum's gradient
in the design's coefficients.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats
from app.core.blocks import Block, Columns
from app.core.design import Design
from app.core.loss import class_probabilities
from app.core.sources import InMemory, Source, total
from app.core.validation.units import number_rows, thinned
from app.model.description import MarginalEffect
from app.model.fitted import Model
from app.terms.terms import Terms

ALL_ROWS_UP_TO = 1_500_000
"""Rows × levels. Each level is another pass, so without a formula a larger table gives a sample."""
_FEWEST_ROWS = 10_000
MOST_WORK = 2e10
"""Rows × effects × outputs² × a row's entries, past which there are no marginal effects."""
_STEP = 6e-6
"""Of a central difference, as a share of the value. It balances rounding against bending."""
_CHUNK_CELLS = 1 << 17

Sums = tuple[Floats, Floats]
"""(effects, classes shown) and (effects, classes shown, outputs, width)."""


def marginal_effects(
    model: Model,
    root: Floats,
    blocks: Source[Block],
    rows: int,
    formula: bool,
) -> list[MarginalEffect] | None:
    """`root` is that of the covariance of the model's coefficients."""
    terms, layout, schema = model.terms, model.layout, model.schema
    held = {f.name for term in terms.members if not term.fixed for f in term.features}
    numbers = [j for j, feature in enumerate(schema.numbers) if feature.name in held]
    names = [schema.numbers[j].name for j in numbers]
    levels = [
        (j, level) for j, f in enumerate(schema.categories) for level in range(len(f.coded_levels))
    ]
    if rows * len(levels) > ALL_ROWS_UP_TO and not formula:
        rows = max(ALL_ROWS_UP_TO // len(levels), _FEWEST_ROWS)
        blocks = InMemory(thinned(number_rows(blocks, layout.classes), rows))
    work = rows * (len(numbers) + len(levels)) * layout.outputs**2 * layout.row_work
    if work > MOST_WORK or not work:
        return None if work else []
    changes = _Changes(
        terms,
        layout.fixed,
        model.coefficients,
        numbers,
        _slopes(terms, names, layout.dense),
        levels,
    )
    size = max(_CHUNK_CELLS // (max(len(numbers), 8) * layout.outputs**2), 256)
    weight, (values, gradients) = blocks.sum(
        lambda block: (block.rows.weights.sum(), total(map(changes.of, block.chunks(size))))
    )

    pairs: list[tuple[str, int, int | None]] = [
        (name, index, None) for index, name in enumerate(names)
    ]
    summaries, first = terms.summaries(), len(names)
    for feature in schema.categories:
        own = feature.coded_levels
        reference = own.index(summaries.get(feature.name, {}).get("reference") or own[0])
        pairs += [
            (f"{feature.name}={level}", first + i, first + reference)
            for i, level in enumerate(own)
            if i != reference
        ]
        first += len(own)
    flat, found = root.reshape(len(root), -1), []
    for shown, label in enumerate(model.classes.values[-layout.outputs :]):
        for name, index, against in pairs:
            value, gradient = (
                own[index, shown] - (0 if against is None else own[against, shown])
                for own in (values, gradients)
            )
            figures = np.array([value, np.linalg.norm(flat @ gradient.ravel())]) / weight
            estimate, error = figures.tolist() if np.isfinite(figures).all() else (None, None)
            found.append(
                MarginalEffect(of_class=label, term=name, estimate=estimate, std_error=error)
            )
    return found


def _slopes(terms: Terms, names: Sequence[str], width: int) -> dict[int, Floats]:
    """By effect: how the dense columns change with the raw one, where all rows agree on that."""
    places = {name: index for index, name in enumerate(names)}
    slopes = {index: np.zeros(width) for index in places.values()}
    for term, span in zip(terms.members, terms.spans, strict=True):
        for index in (places[f.name] for f in term.features if f.name in places and not term.fixed):
            if term.slope is None:
                slopes.pop(index, None)
            elif index in slopes:
                slopes[index][span] = term.slope
    return slopes


class _Changes(NamedTuple):
    terms: Terms
    offsets: tuple[int, ...]
    coefficients: Floats
    numbers: list[int]
    slopes: dict[int, Floats]
    levels: list[tuple[int, int]]

    def of(self, block: Block) -> Sums:
        columns, weights = block.columns, block.rows.weights
        assert columns is not None
        with np.errstate(all="ignore"):
            parts = [self._of_numbers(columns, weights)] if self.numbers else []
            parts += (self._at_level(columns, weights, *level) for level in self.levels)
        values, gradients = map(np.concatenate, zip(*parts, strict=True))
        return values, gradients

    def _probabilities(self, design: Design) -> Floats:
        """Of two classes, only the positive one's."""
        return class_probabilities(design.times(self.coefficients))[-len(self.coefficients) :]

    def _of_numbers(self, columns: Columns, weights: Floats) -> Sums:
        design = self.terms.encode(columns)
        p, k, dense = self._probabilities(design), len(self.coefficients), design.dense.width
        slopes = [
            self.slopes[index][None] if index in self.slopes else self._differences(columns, column)
            for index, column in enumerate(self.numbers)
        ]
        rates = np.empty((len(slopes), k, max(map(len, slopes))))  # of the scores
        for rate, own in zip(rates, slopes, strict=True):
            rate[:] = self.coefficients[:, :dense] @ own.T
        moves = (rates - (rates * p).sum(axis=1, keepdims=True)) * (p * weights)
        # How each move changes with each score, and how each probability does.
        bends = moves[:, :, None] * (np.eye(k)[:, :, None] - p) - p[:, None] * moves[:, None]
        leans = (p[:, None] * (np.eye(k)[:, :, None] - p) * weights).reshape(k * k, -1)
        gradients = design.transposed_times(bends.reshape(-1, len(weights))).reshape(
            len(slopes), k, k, -1
        )
        summed = leans.sum(axis=1, keepdims=True)
        for gradient, own in zip(gradients, slopes, strict=True):
            gradient[..., :dense] += ((summed if len(own) == 1 else leans) @ own).reshape(k, k, -1)
        return moves.sum(axis=2), gradients

    def _differences(self, columns: Columns, column: int) -> Floats:
        """(rows, dense columns): their slopes in a raw column. An offset is held as it is."""
        feature, values = self.terms.schema.numbers[column], columns.numbers[:, column]
        spread = (feature.high or 0.0) - (feature.low or 0.0)
        steps = _STEP * np.where(values == 0, spread, np.minimum(np.abs(values), spread))
        numbers, ends = columns.numbers.copy("K"), []
        for side in (values + steps, values - steps):
            numbers[:, column] = side
            ends.append(np.array(self.terms.encode(columns._replace(numbers=numbers)).dense.values))
        slopes: Floats = (ends[0] - ends[1]) / ((values + steps) - (values - steps))[:, None]
        slopes[np.isnan(values)] = slopes[:, self.offsets] = 0.0
        return slopes

    def _at_level(self, columns: Columns, weights: Floats, column: int, level: int) -> Sums:
        codes = columns.codes.copy()
        codes[:, column] = self.terms.schema.spans[column].start + level
        design = self.terms.encode(columns._replace(codes=codes))
        p, k = self._probabilities(design), len(self.coefficients)
        leans = p[:, None] * (np.eye(k)[:, :, None] - p) * weights
        return (p @ weights)[None], design.transposed_times(leans.reshape(k * k, -1)).reshape(
            1, k, k, -1
        )
