"""Held-out rows and folds, by class, as weights on the same blocks rather than copies.

Each row has a rank in its class after a shuffle. A split is a rule that says how many of the first
r ranks it holds out, so it does not depend on where blocks begin or where they are stored.
"""

from collections.abc import Callable

import numpy as np

from app.core.blocks import Block, Ints, Mask
from app.core.sources import Source

Split = Callable[[Ints, Ints], Ints]
"""(ranks, labels) -> how many lower ranks of that class are held out."""

_RUN = 8_192  # rows of one class are shuffled in runs of this length


def rank_rows(source: Source[Block], classes: int, seed: int) -> tuple[Source[Block], Ints]:
    """The same blocks with their `ranks`, and the number of rows in each class."""
    before, sizes = {}, np.zeros(classes, np.intp)
    for key, counts in source.each(lambda b: (b.seed, np.bincount(b.labels, minlength=classes))):
        before[key], sizes = sizes, sizes + counts
    random = np.random.default_rng(seed)
    lengths = np.append(sizes % _RUN, _RUN)  # each class's last, short run; then any full run
    shuffles = np.concatenate([random.permutation(length) for length in lengths])
    starts = np.cumsum(lengths) - lengths

    def rank(block: Block) -> Block:
        order = np.argsort(block.labels.astype(np.int16), kind="stable")
        counts = np.bincount(block.labels, minlength=classes)
        places = np.arange(block.rows) + (before[block.seed] - counts.cumsum() + counts).repeat(
            counts
        )
        within = places & (_RUN - 1)
        in_last_run = places >= (sizes - lengths[:-1]).repeat(counts)
        tables = np.where(in_last_run, starts[:-1].repeat(counts), starts[-1])
        ranks = np.empty(block.rows, np.intp)
        ranks[order] = places - within + shuffles[tables + within]
        return block._replace(ranks=ranks)

    return source.map(rank), sizes


def share(fraction: float) -> Split:
    """Hold out this share of every class, but never its last row."""

    def held_below(ranks: Ints, _: Ints) -> Ints:
        counts: Ints = np.minimum((ranks * fraction + 0.5).astype(np.intp), ranks - (ranks > 0))
        return counts

    return held_below


def folds(count: int, sizes: Ints, spared: Mask) -> list[Split]:
    """Every row is in one fold, but for one row of each class in `spared`, which is in none."""
    before = np.cumsum(sizes) - sizes  # each class is dealt out from where the last one ended

    def fold(index: int) -> Split:
        def held_below(ranks: Ints, labels: Ints) -> Ints:
            shifts = ((before + index) % count)[labels]
            counts: Ints = (np.maximum(ranks - spared[labels], 0) + shifts) // count
            return counts

        return held_below

    return [fold(index) for index in range(count)]


def hold_out(source: Source[Block], split: Split) -> Source[Block]:
    """Move the split's rows from `weights` to `held`. The rest are ranked anew, to split again."""

    def apply(block: Block) -> Block:
        assert block.ranks is not None
        below = split(block.ranks, block.labels)
        held = block.weights * (split(block.ranks + 1, block.labels) - below)
        return block._replace(weights=block.weights - held, held=held, ranks=block.ranks - below)

    return source.map(apply)
