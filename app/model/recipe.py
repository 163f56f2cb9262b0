"""One fit by the options: scaling, class weights, tuning and solving, all learnt from its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from app.core.blocks import Block, Floats, Ints, Layout
from app.core.inference import firth, likelihood
from app.core.problem import Problem
from app.core.scaling import Scaling, learn_scaling
from app.core.solvers import descent
from app.core.solvers.minimise import Solution, Watch
from app.core.solvers.solver import TOLERANCE, Start, solve
from app.core.sources import Source
from app.core.validation import splits, tuning
from app.errors import BadInputError
from app.options import TrainOptions

TUNING_FOLDS = 5


class Part(NamedTuple):
    """One solved problem: the whole model, or under one-vs-rest one class of it."""

    problem: Problem
    solution: Solution
    start: Start | None = None
    root: Floats | None = None
    """A root of θ's covariance, where it has one."""


@dataclass(frozen=True)
class Fit:
    scaling: Scaling
    parts: list[Part]
    strength: float
    class_factors: Floats

    @property
    def theta(self) -> Floats:
        return np.vstack([part.solution.theta for part in self.parts])

    @property
    def coefficients(self) -> Floats:
        return self.scaling.for_new_rows(self.theta)


def within(watch: Watch, low: float, high: float) -> Watch:
    return lambda done: watch(low + (high - low) * done)


@dataclass(frozen=True)
class Recipe:
    layout: Layout
    options: TrainOptions
    order: Ints
    """Design columns in the table's order, intercept first and without reference levels."""

    @property
    def one_vs_rest(self) -> bool:
        return self.options.multiclass == "ovr" and self.layout.classes > 2

    def fit(
        self,
        blocks: Source[Block],
        watch: Watch,
        like: Fit | None = None,
        tolerance: float = TOLERANCE,
    ) -> Fit:
        """`like` is a fit of nearly the same rows, to start from."""
        whole, factors = self._problem(blocks)
        strength, products = self.options.regularization, None
        if strength == "auto":
            strength = self._tune(blocks, whole, within(watch, 0, 0.9))
            watch = within(watch, 0.9, 1)
        assert strength is not None
        whole = tuning.with_strength(whole, strength, self.options.l1_ratio)
        if self.options.unpenalised:
            whole, products = likelihood.identify(whole, self.order)
        like = like if like and like.scaling.resembles(whole.scaling) else None
        parts: list[Part] = []
        count = self.layout.classes if self.one_vs_rest else 1
        for index, problem in enumerate(self._by_class(whole)):
            start = like.parts[index].start if like else None
            share = within(watch, index / count, (index + 1) / count)
            part = self._solve(problem, products, start, tolerance, share)
            # Each class's relabelled rows need not outlive its fit.
            parts.append(part._replace(problem=replace(problem, source=whole.source)))
        return Fit(whole.scaling, parts, strength, factors)

    def _problem(self, blocks: Source[Block]) -> tuple[Problem, Floats]:
        options = self.options
        scaling = learn_scaling(
            blocks,
            self.layout,
            standardize=options.standardize,
            intercept=options.intercept,
            centre=options.centres,
        )
        if not scaling.class_weights.all():
            raise BadInputError("one_class", "A class has no row to be fitted on.")
        factors = np.ones(self.layout.classes)
        if options.class_weight == "balanced":
            factors = scaling.weight / self.layout.classes / scaling.class_weights
            blocks = blocks.map(lambda block: _reweighted(block, factors))
        return Problem(blocks, scaling, scaling.class_weights * factors), factors

    def _by_class(self, whole: Problem) -> Iterator[Problem]:
        if not self.one_vs_rest:
            yield whole
            return
        for index in range(self.layout.classes):
            yield _against_the_rest(whole, index)

    def _tune(self, blocks: Source[Block], whole: Problem, watch: Watch) -> float:
        ratio, ones = self.options.l1_ratio, np.ones(self.layout.classes, np.intp)
        path = max((tuning.strengths(problem, ratio) for problem in self._by_class(whole)), key=len)
        folds = [
            problem
            for split in splits.folds(TUNING_FOLDS, ones, spared=ones > 0)
            for problem in self._by_class(self._problem(splits.hold_out(blocks, split))[0])
        ]
        return tuning.best_strength(folds, path, ratio, watch)

    def _solve(
        self,
        problem: Problem,
        products: Floats | None,
        start: Start | None,
        tolerance: float,
        watch: Watch,
    ) -> Part:
        if self.options.solver != "auto":
            return Part(problem, self._descend(problem, watch))
        if self.options.firth:
            solution, root = firth.fit_firth(problem, watch)
            return Part(problem, solution, None, root)
        if products is not None:
            return Part(problem, *likelihood.maximise(problem, products, start, watch))
        return Part(problem, *solve(problem, start, tolerance, watch))

    def _descend(self, problem: Problem, watch: Watch) -> Solution:
        options = self.options
        rate, epochs, batch_size = options.learning_rate, options.epochs, options.batch_size
        assert rate
        assert epochs
        assert options.init
        random = np.random.default_rng(options.seed)
        theta = descent.initial_weights(problem, options.init, random)
        if batch_size is None:
            return descent.gradient_descent(problem, theta, rate, epochs, watch)
        return descent.stochastic_descent(problem, theta, rate, epochs, batch_size, random, watch)


def _reweighted(block: Block, factors: Floats) -> Block:
    by_row = factors[block.labels]
    held = None if block.held is None else block.held * by_row
    return block._replace(weights=block.weights * by_row, held=held)


def _against_the_rest(whole: Problem, index: int) -> Problem:
    def two(weights: Sequence[float] | Floats) -> Floats:
        return np.array([np.delete(weights, index).sum(), weights[index]])

    scaling = replace(
        whole.scaling,
        layout=replace(whole.layout, classes=2),
        class_weights=two(whole.scaling.class_weights),
    )
    source = whole.source.map(lambda b: b._replace(labels=(b.labels == index).astype(np.intp)))
    return replace(whole, source=source, scaling=scaling, class_weights=two(whole.class_weights))
