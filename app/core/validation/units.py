"""Numbering the units that a split deals out: rows, each of a row's counts, or groups.

A unit's number is its place within its class, in the table's order or that of the groups' keys. So
no split depends on where blocks begin, or on where they are stored.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.blocks import Block, Rows
from app.core.sources import Source

BUCKETS = 1 << 18
"""Groups are dealt out by this many values of their keys, which bounds the memory. Two groups that
share a value merely stay together."""


class Numbered(NamedTuple):
    blocks: Source[Block]
    sizes: Ints
    """How many units each class has."""


def number_rows(source: Source[Block], classes: int, *, counts: bool = False) -> Numbered:
    """With `counts`, a row of weight 3 is three units in a row, and has the first one's place."""

    def by_class(rows: Rows) -> Ints:
        return np.bincount(rows.labels, rows.weights if counts else None, classes).astype(np.int64)

    before, sizes = {}, np.zeros(classes, np.int64)
    for seed, own in source.each(lambda block: (block.seed, by_class(block.rows))):
        before[seed], sizes = sizes, sizes + own

    def number(block: Block) -> Block:
        labels, own = block.rows.labels, by_class(block.rows)
        order = np.argsort(labels.astype(np.int16), kind="stable")
        places = np.empty(block.size, np.int64)
        if counts:
            units = block.rows.weights[order].astype(np.int64)
            places[order] = units.cumsum() - units
        else:
            places[order] = np.arange(block.size)
        places += (before[block.seed] - own.cumsum() + own).take(labels)
        return block.carrying(strata=labels, places=places)

    return Numbered(source.map(number), sizes)


def number_groups(source: Source[Block], class_rows: Floats) -> tuple[Numbered, Ints]:
    """A group counts toward its rarest class. Also gives the number of groups that hold each."""
    classes = len(class_rows)

    ranks = class_rows.argsort(kind="stable")  # from the rarest class
    rank_of = ranks.argsort()

    def cells(block: Block) -> Ints:
        return _distinct(_buckets(block) * classes + rank_of.take(block.rows.labels))

    found = reduce(lambda a, b: _distinct(np.concatenate([a, b])), source.each(cells))
    buckets, labels = found // classes, ranks.take(found % classes)
    first = np.flatnonzero(np.diff(buckets, prepend=-1))
    strata = labels[first].astype(np.int16)
    sizes = np.bincount(strata, minlength=classes)
    order = strata.argsort(kind="stable")
    stratum_of, place_of = np.zeros(BUCKETS, np.int16), np.zeros(BUCKETS, np.int32)
    stratum_of[buckets[first]] = strata
    place_of[buckets[first[order]]] = np.arange(len(order)) - (sizes.cumsum() - sizes).repeat(sizes)

    def number(block: Block) -> Block:
        own = _buckets(block)
        return block.carrying(
            strata=stratum_of.take(own), places=place_of.take(own).astype(np.int64)
        )

    return Numbered(source.map(number), sizes), np.bincount(labels, minlength=classes)


def _distinct(values: Ints) -> Ints:
    """Sorted. For integers this is several times as fast as `np.unique`."""
    values = np.sort(values)
    distinct: Ints = values[np.diff(values, prepend=-1) > 0]
    return distinct


def _buckets(block: Block) -> Ints:
    assert block.rows.groups is not None
    return (block.rows.groups % BUCKETS).astype(np.intp)


def thinned(numbered: Numbered, rows: int) -> list[Block]:
    """About so many rows, evenly spaced within each class, with weights that make up for the rest.

    The units must be rows. A rare class keeps more than its share, so that it is still there.
    """
    sizes = numbered.sizes
    wanted = np.maximum(sizes / sizes.sum(), 1 / 4 / len(sizes)) * rows
    strides = np.ceil(sizes / wanted - 1e-9).astype(np.int64).clip(1)
    strides += (strides > 1) & (strides % 2 == 0)  # so as not to keep in step with pairs of rows

    def thin(block: Block) -> Block:
        assert block.rows.places is not None
        own = strides.astype(np.uint32).take(block.rows.labels)
        kept = np.flatnonzero(block.rows.places.astype(np.uint32) % own == 0)
        return block.take(kept).carrying(weights=block.rows.weights[kept] * own[kept])

    return list(numbered.blocks.each(thin if strides.max() > 1 else lambda block: block))
