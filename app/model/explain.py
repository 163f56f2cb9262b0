"""Exact explanations: how far each column moves a row's score from the average training row's."""

from itertools import pairwise
from typing import Any

import numpy as np

from app.core.arrays import Floats, Ints
from app.model.fitted import Model, Scored, columns_of
from app.tables.table import Table


def explain(
    model: Model,
    table: Table,
    scored: Scored,
    decisions: Ints,
    *,
    most: int,
    direction: str | None,
) -> list[dict[str, Any]]:
    binary = model.layout.outputs == 1
    outputs = decisions * (not binary)
    design = model.terms.encode(columns_of(scored.inputs))
    bases, moves = model.average_scores[outputs], model.contributions(design, outputs)
    pushes = np.abs(moves) if direction is None else moves if direction == "up" else -moves
    rows = np.arange(len(moves))[:, None]
    top = (-pushes).argsort(axis=1, kind="stable")[:, :most]
    shown = pushes[rows, top] > (0 if direction else -1)
    moves = moves[rows, top]
    rests = scored.scores[outputs, rows[:, 0]] - bases - (moves * shown).sum(axis=1)

    names = [":".join(names) for names in model.terms.drivers]
    values = _values(model, model.schema.shown(table, scored.inputs), top)
    reasons = [
        {"feature": names[index], "value": value, "contribution": move}
        for index, value, move in zip(
            *(a[shown].tolist() for a in (top, values, moves)), strict=True
        )
    ]
    if model.schema.texts:
        _add_words(model, scored, outputs, reasons, shown.nonzero()[0], top[shown])
    labels = model.labels[outputs + binary].tolist()
    spans = pairwise([0, *shown.sum(axis=1).cumsum().tolist()])
    return [
        {"class": label, "base": base, "contributions": reasons[start:stop], "rest": rest}
        for label, base, (start, stop), rest in zip(
            labels, bases.tolist(), spans, rests.tolist(), strict=True
        )
    ]


def _add_words(
    model: Model,
    scored: Scored,
    outputs: Ints,
    reasons: list[dict[str, Any]],
    rows: Ints,
    drivers: Ints,
) -> None:
    """`rows` and `drivers` say what each of the reasons is about."""
    terms = model.terms
    for term, span, owner in zip(terms.members, terms.spans, terms.owners, strict=True):
        if term.is_text and len(own := np.flatnonzero(drivers == owner)):
            cells = scored.inputs.texts[rows[own], model.schema.texts.index(term.features[0])]
            found = term.words_behind(cells, model.coefficients[:, span], outputs[rows[own]])
            for index, words in zip(own.tolist(), found, strict=True):
                reasons[index]["words"] = words


def _values(model: Model, by_feature: Floats, drivers: Ints) -> Floats:
    """What each row holds in the given drivers' columns. A pair has a list of two."""
    rows, used = np.arange(len(drivers))[:, None], by_feature.shape[1]
    if len(model.terms.drivers) == used:
        return np.asarray(by_feature[rows, drivers])
    places = {feature.name: index for index, feature in enumerate(model.schema.used)}
    columns = [[places[name] for name in names] for names in model.terms.drivers]
    values: Floats = by_feature[rows, np.minimum(drivers, used - 1)].astype(object)
    for row, place in np.argwhere(drivers >= used).tolist():
        values[row, place] = by_feature[row, columns[drivers[row, place]]].tolist()
    return values
