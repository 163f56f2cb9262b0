"""Held-out rows and folds, as weights on the same blocks rather than copies.

A splitter deals out numbered units at random, or cuts by time. What a split leaves has a splitter
of its own, so that tuning inside a fold keeps to the same rule.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from app.core.arrays import Floats, Ints, Mask
from app.core.blocks import Block, Rows
from app.core.sources import Source

RUN = 10_000
"""A class's units are shuffled in runs of this length, so one short table serves any size."""


class Split(NamedTuple):
    divide: Callable[[Rows], Rows]
    """Moves weight from `weights` to `held`."""
    rest: "Splitter"

    def apply(self, blocks: Source[Block]) -> Source[Block]:
        divide = self.divide
        return blocks.map(lambda block: block._replace(rows=divide(block.rows)))


class Splitter(Protocol):
    """Splits that would hold out nothing, or everything, are left out."""

    def share(self, fraction: float) -> list[Split]: ...

    def folds(self, count: int) -> list[Split]: ...


@dataclass(frozen=True)
class AtRandom:
    """Takes the same share of every class's units, but never its last one."""

    sizes: Ints
    seed: int
    counts: bool = False
    """Whether a row's weight is its number of units."""
    depth: int = 0

    def share(self, fraction: float) -> list[Split]:
        lengths = self._lengths
        quotas = (lengths * fraction + 0.5).astype(np.intp)
        only_run = np.append(self.sizes < RUN, True)
        quotas = np.minimum(quotas, lengths - only_run)
        return self._splits([self._ranks < quotas.repeat(lengths)])

    def folds(self, count: int) -> list[Split]:
        lengths = self._lengths
        # Each class is dealt out from the fold at which the last one ended.
        folds = (self._ranks + self._starts.repeat(lengths)) % count
        folds[self._starts[:-1][self.sizes == 1]] = -1
        return self._splits([folds == fold for fold in range(count)])

    @cached_property
    def _lengths(self) -> Ints:
        """Of each class's last, short run; then of the one table for all full runs."""
        return np.append(self.sizes % RUN, RUN * (self.sizes.max() >= RUN))

    @cached_property
    def _starts(self) -> Ints:
        starts: Ints = self._lengths.cumsum() - self._lengths
        return starts

    @cached_property
    def _ranks(self) -> Ints:
        random = np.random.default_rng([self.seed, self.depth])
        return np.concatenate([random.permutation(length) for length in self._lengths])

    def _splits(self, choices: list[Mask]) -> list[Split]:
        return [self._split(chosen) for chosen in choices if chosen.any()]

    def _split(self, chosen: Mask) -> Split:
        starts, full_runs, counts = self._starts, self.sizes // RUN, self.counts
        running = np.append(0, chosen.cumsum())
        in_full_run = running[-1] - running[starts[-1]]

        def held_before(places: Ints, strata: Ints) -> tuple[Ints, Ints]:
            """How many earlier units of the class are held out, and the place in `chosen`."""
            runs = places // RUN
            table = np.where(runs < full_runs.take(strata), starts[-1], starts.take(strata))
            place = table + (places - runs * RUN)
            return runs * in_full_run + running.take(place) - running.take(table), place

        def divide(rows: Rows) -> Rows:
            assert rows.places is not None
            assert rows.strata is not None
            before, place = held_before(rows.places, rows.strata)
            if counts:
                ends = rows.places + rows.weights.astype(np.int64)
                held = (held_before(ends, rows.strata)[0] - before).astype(float)
            else:
                held = rows.weights * chosen.take(place, mode="clip")
            return rows._replace(
                weights=rows.weights - held, held=held, places=rows.places - before
            )

        left = self.sizes - held_before(self.sizes, np.arange(len(self.sizes)))[0]
        return Split(divide, replace(self, sizes=left, depth=self.depth + 1))


@dataclass(frozen=True)
class ByTime:
    """Holds out later rows than any that are fitted. Rows of one time stay together."""

    times: Floats
    """Sorted, of all rows or an even sample."""
    rows: Floats
    """How many rows each of those stands for."""

    def share(self, fraction: float) -> list[Split]:
        return self._splits(np.array([1 - fraction]))

    def folds(self, count: int) -> list[Split]:
        """Each of the later stretches is predicted from all that came before it."""
        return self._splits(np.arange(1, count + 1) / (count + 1))

    def _splits(self, shares: Floats) -> list[Split]:
        changes = np.flatnonzero(np.diff(self.times)) + 1
        if not len(changes):
            return []
        earlier = self.rows.cumsum()[changes - 1] / self.rows.sum()
        nearest = np.interp(shares, earlier, np.arange(len(changes))).round().astype(np.intp)
        cuts = [*self.times[changes[np.unique(nearest)]].tolist(), np.inf]
        return [self._split(start, stop) for start, stop in pairwise(cuts)]

    def _split(self, start: float, stop: float) -> Split:
        def divide(rows: Rows) -> Rows:
            assert rows.times is not None
            held = rows.weights * ((start <= rows.times) & (rows.times < stop))
            return rows._replace(weights=rows.weights * (rows.times < start), held=held)

        earlier = self.times < start
        return Split(divide, ByTime(self.times[earlier], self.rows[earlier]))
