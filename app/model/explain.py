"""Exact explanations: how far each column moves a row's score from the average training row's."""

import math
from typing import Any

import numpy as np

from app.core.blocks import Floats, Ints
from app.model.fitted import Model, Scored
from app.tables.cells import spelling
from app.tables.table import Markers, Table


def explain(
    model: Model,
    table: Table,
    scored: Scored,
    decisions: Ints,
    markers: Markers,
    *,
    most: int,
    direction: str | None,
) -> list[dict[str, Any]]:
    binary = model.layout.outputs == 1
    outputs = np.zeros_like(decisions) if binary else decisions
    bases, moves = _contributions(model, scored, outputs)
    pushes = {"up": moves, "down": -moves, None: np.abs(moves)}[direction]
    rows = np.arange(len(moves))[:, None]
    top = np.argsort(-pushes, axis=1, kind="stable")[:, :most]
    shown = pushes[rows, top] > (0 if direction else -1)
    moves = moves[rows, top]
    rests = scored.scores[outputs, rows[:, 0]] - bases - (moves * shown).sum(axis=1)

    names = [feature.name for feature in model.encoder.used]
    values = _values(table, scored, markers, set(top.ravel().tolist()))
    labels = model.labels[np.ones_like(decisions) if binary else decisions]
    columns = (labels, bases, top, moves, shown.sum(axis=1), rests)
    return [
        {
            "class": label,
            "base": base,
            "contributions": [
                {"feature": names[j], "value": values[j][row], "contribution": move}
                for j, move in zip(features[:count], sizes, strict=False)
            ],
            "rest": rest,
        }
        for row, (label, base, features, sizes, count, rest) in enumerate(
            zip(*(column.tolist() for column in columns), strict=True)
        )
    ]


def _contributions(model: Model, scored: Scored, outputs: Ints) -> tuple[Floats, Floats]:
    """Each row's base, and its (rows, used features) contributions, for the given outputs."""
    layout, design, coefficients = model.layout, scored.design, model.coefficients
    slopes = coefficients[:, : layout.numbers]
    # The coefficient of a category's unseen level is its average effect.
    usual = coefficients[:, [levels.stop - 1 for levels in layout.categories]]
    bases = coefficients[:, -1] + slopes @ model.averages + usual.sum(axis=1)
    moves = (design.numbers - model.averages) * slopes[outputs]
    if layout.gaps:
        moves[:, layout.gaps] += moves[:, layout.flags]
    effects = coefficients[outputs, design.codes].T - usual[outputs]
    return bases[outputs], np.hstack([moves[:, : layout.flags.start], effects])


def _values(
    table: Table, scored: Scored, markers: Markers, wanted: set[int]
) -> dict[int, list[Any]]:
    places, found = scored.design.places, {}
    for index in wanted:
        if index < len(places.numbers):
            numbers = table.numbers([places.numbers[index]], markers)[:, 0].tolist()
            found[index] = [None if math.isnan(number) else number for number in numbers]
        else:
            values, codes = table.column(places.categories[index - len(places.numbers)])
            levels = [spelling(value) or None for value in values]
            found[index] = [levels[code] for code in codes.tolist()]
    return found
