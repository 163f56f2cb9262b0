"""Learning a flexible model's form from a sample: its points, its pairs and every penalty."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from app.core.additive import monotone, penalties, screening
from app.core.additive.axes import Axis, coarsen
from app.core.additive.bases import Effect, own_effect, pair_effect, side_basis
from app.core.additive.curvature import Curvature, explained_by_sides, joint_block, own_block
from app.core.additive.objective import Effects, Objective, design_of, residuals
from app.core.arrays import Floats, Ints
from app.core.blocks import Block, Rows
from app.core.solvers.minimise import Solution, Watch, minimise, unwatched
from app.core.solvers.newton import QuasiNewton
from app.core.sources import InMemory, Source, in_threads

_RANKS, _SIDES = (8, 64), (10, 48)
"""The fewest and the most waves of a curve, and cells of a pair's side. Both grow with the rows."""
_JOINT_SHAPES = 400
"""The joint block costs rows × shapes². What does not fit in it gets a block for each column."""
_TUNINGS = (3, 2, 1)
"""Hessians on which penalties are updated: at first, after each new set of pairs, and at last."""
_ROUNDS = 4
_PAIRS_PER_ROUND, _TRIED_PER_ROUND = 12, 30
_PAIRED_COLUMNS = 64
"""Of a wider table only the strongest columns are paired, so that screening stays linear."""
_LEAST_GAIN = 3.0
"""In log marginal likelihood: odds of 20 to 1."""
_FALSE_PAIRS = 2.0
"""Of n pairs of noise, the best gains over log(n·this) in about one table in fifty."""
_RANK_PER_GAIN, _MOST_PAIR_RANK = 8, 256
"""A pair that gains more is given finer detail."""
_ROUGH = 1.0
"""The gap to which fits are solved while the form still changes."""
_LEVELLINGS = 4


class Goal(NamedTuple):
    classes: int
    one_vs_rest: bool
    pairs: int
    directions: Mapping[int, int]
    """By column: 1 where its curve must not fall, -1 where it must not rise."""
    growth: float = 1.0
    """How many times the sample's weight all the rows have."""


class Search:
    """The state of the search. `rows` have weights that add up to the information in them."""

    def __init__(self, axes: Sequence[Axis], cells: Sequence[Ints], rows: Rows, goal: Goal) -> None:
        self.axes, self.rows, self.goal = axes, rows, goal
        self.outputs = 1 if goal.classes == 2 else goal.classes
        self.softmax = self.outputs > 1 and not goal.one_vs_rest
        self.freedom = 1 - self.softmax / self.outputs
        size = float(rows.weights.sum()) * goal.growth / max(goal.classes / 3, 1)
        numbers = sum(axis.points is not None for axis in axes)
        rank = int(np.clip(1.6 * size**0.4 * min(12 / max(numbers, 1), 1) ** 0.5, *_RANKS))
        self.sides = [
            coarsen(axis, int(np.clip(3 * size**0.3 / self.outputs**0.2, *_SIDES))) for axis in axes
        ]
        self.side_cells = [
            side.cells.take(own) for side, own in zip(self.sides, cells, strict=True)
        ]
        self.side_bases = [side_basis(side.axis) for side in self.sides]
        self.cells = list(cells)
        own = [own_effect(column, axis, rank) for column, axis in enumerate(axes)]
        self.inflation = np.array([self._inflation(*pair) for pair in zip(own, cells, strict=True)])
        self.theta = np.zeros((self.outputs, 1))
        by_class = np.bincount(rows.labels, rows.weights, goal.classes) + 0.1
        shares, logs = by_class / by_class.sum(), np.log(by_class)
        self.information = float(np.mean(by_class * (1 - shares)) / np.median(self.inflation))
        self.theta[:, 0] = logs[1] - logs[0] if self.outputs == 1 else logs - logs.mean()
        self._joint = _joint_shares(own)
        self._use(own)
        self.variances = penalties.first_variances(self.effects.block_shapes)

    def run(self, watch: Watch) -> None:
        self._tune(_TUNINGS[0])
        for done in range(_ROUNDS):
            watch((done + 1) / (_ROUNDS + 2))
            if not self._add_pairs():
                break
            self._tune(_TUNINGS[1])
        self._tune(_TUNINGS[2])
        for _ in range(_LEVELLINGS * bool(self.goal.directions)):
            self._level()

    def solve(
        self, source: Source[Block], growth: float, tolerance: float, watch: Watch = unwatched
    ) -> Solution:
        """The optimum on these rows, which have `growth` times the sample's weight."""
        inflation = self._block_inflation()
        ridge = penalties.ridge_of(self.effects, self.variances, 1 + (inflation - 1) * growth)
        inverses = [block.inverse(ridge / growth) for block in self.blocks]

        def precondition(gradient: Floats) -> Floats:
            result = np.empty_like(gradient)
            for inverse in inverses:
                result[:, inverse.shapes] = inverse.times(gradient[:, inverse.shapes]) / growth
            return result - result.mean(axis=0) if self.softmax else result

        at = Objective(source, self.effects, ridge, self.goal.one_vs_rest).at
        solution = minimise(at, QuasiNewton(precondition), at(self.theta), tolerance, watch)
        self.theta = solution.theta
        return solution

    def encoder(self) -> Callable[[Sequence[Floats]], list[Ints]]:
        """From the columns' values to each effect's cells. It holds none of the sample."""
        axes, sides = self.axes, self.sides
        pairs = [effect.columns for effect in self.effects.members[len(axes) :]]

        def cells_of(columns: Sequence[Floats]) -> list[Ints]:
            own = [axis.cells_of(values) for axis, values in zip(axes, columns, strict=True)]
            coarse = {j: sides[j].cells.take(own[j]) for j in {j for pair in pairs for j in pair}}
            return own + [coarse[a] * sides[b].axis.size + coarse[b] for a, b in pairs]

        return cells_of

    def tables(self) -> tuple[list[Floats], Floats]:
        """Each effect's scores, (outputs, cells), and the intercept."""
        coefficients = self.effects.coefficients(self.theta)
        tables = [coefficients[:, cells] for cells in self.effects.cells]
        for column, direction in self.goal.directions.items():
            tables[column] = monotone.nearest_monotone(
                tables[column][0], self.axes[column], direction
            )[None]
        return tables, coefficients[:, -1:]

    def _use(self, effects: Sequence[Effect], unchanged: int = 0) -> None:
        self.effects = Effects(effects)
        self.sample = Block(design_of(self.cells, [e.basis.shape[0] for e in effects]), self.rows)
        self.theta = np.pad(self.theta, [(0, 0), (0, self.effects.width - self.theta.shape[1])])
        self._measure(unchanged)

    def _derivatives(self) -> tuple[Floats, Floats]:
        """Of each row's weighted loss in its scores: the first and the second."""
        scores = self.sample.design.times(self.effects.coefficients(self.theta))
        slopes = residuals(scores, self.rows, self.goal.one_vs_rest)[1]
        sizes = np.abs(slopes)
        return slopes * self.rows.weights, sizes * (1 - sizes) * self.rows.weights

    def _measure(self, first: int = 0) -> None:
        """Renew the blocks of the effects from `first` on. In `apart`, a pair has only what its
        sides cannot explain."""
        members, curvatures = self.effects.members, self._derivatives()[1]
        joint = self._joint + [0] * (len(members) - len(self.axes))
        if not first:
            bases = [
                (e.basis[:, :n], c) for e, c, n in zip(members, self.cells, joint, strict=True) if n
            ]
            places = [
                np.arange(n) + span.start
                for span, n in zip(self.effects.shapes, joint, strict=True)
            ]
            self.blocks = [
                Curvature(np.concatenate([[0], *places]), joint_block(bases, curvatures))
            ]
            self.apart = list(self.blocks)
        by_cell = self.sample.design.transposed_times(curvatures)
        for index, effect in list(enumerate(members))[first:]:
            if joint[index] < effect.basis.shape[1]:
                own, span = by_cell[:, self.effects.cells[index]], self.effects.shapes[index]
                block = Curvature(
                    slice(span.start + joint[index], span.stop),
                    own_block(effect.basis[:, joint[index] :], own),
                )
                self.blocks.append(block)
                if len(effect.columns) > 1:
                    sides = [self.side_bases[column] for column in effect.columns]
                    block = block._replace(
                        values=block.values - explained_by_sides(effect.basis, own, sides)
                    )
                self.apart.append(block)

    def _tune(self, times: int) -> None:
        for _ in range(times):
            self.solve(InMemory([self.sample]), 1.0, _ROUGH)
            self._measure()
            self.variances = penalties.updated_variances(
                self.effects,
                self.apart,
                self.theta,
                self.variances,
                self._block_inflation(),
                self.freedom,
                self.information,
            )

    def _add_pairs(self) -> bool:
        members = self.effects.members
        have = len(members) - len(self.axes)
        trials, candidates = self._trials() if have < self.goal.pairs else ([], 0)
        trials = trials[: min(_PAIRS_PER_ROUND, self.goal.pairs - have)]
        # The more pairs have proved real, the less a further one has to show.
        clear = [
            count
            for count, trial in enumerate(trials, 1)
            if trial.gain
            > max(_LEAST_GAIN, math.log(_FALSE_PAIRS * candidates / (have + count) ** 1.5))
        ]
        added = []
        for gain, variance, (a, b) in trials[: max(clear, default=0)]:
            most = max(_MOST_PAIR_RANK / self.outputs**0.5, screening.TRIAL_RANK)
            rank = np.clip(_RANK_PER_GAIN * gain / self.outputs, screening.TRIAL_RANK, most)
            added.append(pair_effect((a, b), self.side_bases[a], self.side_bases[b], int(rank)))
            self.cells.append(self._pair_cells(a, b))
            self.variances = np.append(self.variances, [variance] * len(added[-1].blocks))
        if added:
            self._use([*members, *added], len(members))
        return bool(added)

    def _trials(self) -> tuple[list[screening.Trial], int]:
        """The most promising new pairs, best first, and how many there were to choose from."""
        tables = self.tables()[0]
        strengths = [
            (axis.weights * np.abs(table)).sum()
            for axis, table in zip(self.axes, tables, strict=False)
        ]
        free = [
            j
            for j in np.argsort(np.negative(strengths), kind="stable").tolist()
            if j not in self.goal.directions and len(self.side_bases[j].sizes)
        ]
        columns = sorted(free[: int(_PAIRED_COLUMNS / max(self.outputs / 16, 1) ** 0.5)])
        if len(columns) < 2:
            return [], 0
        slopes, curvatures = self._derivatives()
        rough = screening.rough_gains(
            [self.side_bases[j] for j in columns],
            [self.side_cells[j] for j in columns],
            slopes,
            curvatures,
        )
        first, second = np.triu_indices(len(columns), 1)
        order = np.argsort(-rough[first, second], kind="stable")
        known = {effect.columns for effect in self.effects.members}
        ranked = (
            (columns[first[i]], columns[second[i]])
            for i in order
            if rough[first[i], second[i]] > 0.2
        )

        def trial(pair: tuple[int, int]) -> screening.Trial:
            sides, inflation = [self.side_bases[j] for j in pair], self.inflation[list(pair)].min()
            cells = self._pair_cells(*pair)
            found = screening.trial(pair, sides, cells, slopes / inflation, curvatures / inflation)
            return found._replace(gain=found.gain * self.freedom)

        tried = [pair for pair in ranked if pair not in known][:_TRIED_PER_ROUND]
        return sorted(in_threads(trial, tried), reverse=True), len(first)

    def _pair_cells(self, first: int, second: int) -> Ints:
        cells: Ints = (
            self.side_cells[first] * self.sides[second].axis.size + self.side_cells[second]
        )
        return cells

    def _level(self) -> None:
        self.solve(InMemory([self.sample]), 1.0, _ROUGH / 10)
        members, coefficients = list(self.effects.members), self.effects.coefficients(self.theta)
        for column, direction in self.goal.directions.items():
            scores = coefficients[0, self.effects.cells[column]]
            members[column] = monotone.levelled(
                members[column], scores, self.axes[column], direction
            )
        self._use(members)

    def _inflation(self, effect: Effect, cells: Ints) -> float:
        """The design effect of the groups on this column: about their size where both the column
        and the label are alike within a group, and 1 where either varies freely."""
        labels, weights, _, groups, *_ = self.rows
        if groups is None:
            return 1.0
        commonest = labels == np.bincount(labels, weights).argmax()
        shapes = sparse.csr_array(effect.basis[:, :3]).toarray().take(cells, axis=0)
        pulls = shapes * (commonest - commonest @ weights / weights.sum())[:, None]
        pulls -= weights @ pulls / weights.sum()
        together = sum(np.square(np.bincount(groups, own * weights)).sum() for own in pulls.T)
        apart = (weights @ np.square(pulls)).sum() + 1e-300
        # A few very large groups must not speak for all.
        return float(np.clip(together / apart, 1, max(weights.sum() / (groups.max() + 1), 1)))

    def _block_inflation(self) -> Floats:
        members = self.effects.members
        own = [self.inflation[list(effect.columns)].min() for effect in members]
        return np.repeat(own, [len(effect.blocks) for effect in members])


def _joint_shares(effects: Sequence[Effect]) -> list[int]:
    """How many of each effect's first shapes the joint block has room for."""
    widths = np.array([0 if sparse.issparse(e.basis) else e.basis.shape[1] for e in effects])
    fitting = [n for n in range(widths.max() + 1) if np.minimum(widths, n).sum() <= _JOINT_SHAPES]
    return list(np.minimum(widths, fitting[-1]).tolist())
