"""Naming the columns behind separation and collinearity."""

import numpy as np

from app.core.arrays import Floats
from app.core.blocks import Block
from app.core.design import Layout
from app.core.sources import Source
from app.errors import BadInputError, listing
from app.model.fit import Fit
from app.notes import Note
from app.terms.contrasts import Contrasts

_INVOLVED = 1e-3
"""A column with less than this share of the direction's largest entry is there by rounding."""
_MOST_SEARCHED = 200


def separation_error(
    blocks: Source[Block], layout: Layout, contrasts: Contrasts, direction: Floats
) -> BadInputError:
    """`direction` is one in which the estimates run to infinity."""
    sizes = np.abs(direction).max(axis=0)
    ranked = sorted((t for t in contrasts.shown if t.feature), key=lambda t: -sizes[t.column])
    involved = [t for t in ranked if sizes[t.column] > _INVOLVED * sizes[ranked[0].column]]
    dense = [term for term in involved if term.column < layout.dense][:_MOST_SEARCHED]
    ranges = _ranges(blocks, layout.classes, [term.column for term in dense])
    alone = [term for term, *ends in zip(dense, *ranges, strict=True) if _are_apart(*ends)]
    by_class = blocks.sum(lambda block: _weights_by_class(block, layout.classes))
    lacks_a_class = (by_class.max(axis=0) > 0) & (by_class.min(axis=0) == 0)
    lacks_a_class[: layout.dense] = False
    alone += [t for t in (*contrasts.shown, *contrasts.references) if lacks_a_class[t.column]]
    names = [term.name for term in alone or involved]
    cause = (
        f"{listing(names)} alone"
        if alone or len(names) == 1
        else f"a combination of {listing(names)}"
    )
    detail = (
        f"The classes are separated, wholly or in part, by {cause}, so some estimates would be "
        "infinite. Set `regularization` above 0, use `firth` with two classes, or `ignore` it."
    )
    features = dict.fromkeys(term.feature or "" for term in alone or involved)
    return BadInputError("separation", detail, [(["features", f], "Separates.") for f in features])


def collinearity_notes(fit: Fit, contrasts: Contrasts) -> list[Note]:
    dropped: dict[str | None, list[str]] = {}
    for named in contrasts.named(np.flatnonzero(~fit.scaling.free[contrasts.columns])):
        dropped.setdefault(named.feature, []).append(named.name)
    return [
        Note(
            "collinear",
            f"{listing(names)} adds nothing to the terms before it and has no estimate.",
            feature,
        )
        for feature, names in dropped.items()
    ]


def _ranges(blocks: Source[Block], classes: int, columns: list[int]) -> tuple[Floats, Floats]:
    """The lowest and the highest value of these dense columns in each class."""

    def extremes(block: Block) -> Floats:
        lowest = np.full((2, len(columns), classes), np.inf)
        for index, values in enumerate(block.design.dense.values[:, columns].T):
            np.minimum.at(lowest[0, index], block.rows.labels, values)
            np.minimum.at(lowest[1, index], block.rows.labels, -values)
        return lowest

    lows, negated_highs = np.min(list(blocks.each(extremes)), axis=0)
    return lows, -negated_highs


def _are_apart(lows: Floats, highs: Floats) -> bool:
    """Whether some classes' ranges lie wholly above the others', though they may touch."""
    order = np.lexsort((highs, lows))
    return bool((lows[order][1:] >= np.maximum.accumulate(highs[order])[:-1]).any())


def _weights_by_class(block: Block, classes: int) -> Floats:
    """(class, design column)"""
    members = block.rows.labels == np.arange(classes)[:, None]
    return block.design.transposed_times(members * block.rows.weights)
