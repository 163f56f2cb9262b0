"""The recipe of straight lines: scaling, class weights, tuning and solving, by the options."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.blocks import Block
from app.core.design import Layout
from app.core.inference import firth, likelihood
from app.core.problem import Problem
from app.core.rarity import learn_rarities, with_rarities
from app.core.solvers import descent
from app.core.solvers.minimise import Solution, Watch, within
from app.core.solvers.solver import TOLERANCE, Start, solve
from app.core.sources import Source
from app.core.validation import tuning
from app.core.validation.splits import Splitter
from app.core.validation.walk import ENOUGH_SCORES, scoring_gap, walk
from app.errors import BadInputError
from app.model.fit import Final, Fit, Scorer, weigh
from app.options import TrainOptions
from app.terms.terms import Terms

TUNING_FOLDS = 5
_ROUGH_FOLDS = 2
"""Those of them that a wide fit tries, if it is itself only made to be scored."""
_GUESS, _TEXT_GUESS = 3.0, 0.03
"""Where the search for λ starts. A text's row has the length 1, spread over hundreds of columns."""
_TEXT_SLACK = 30
"""A text's fit stops at this multiple of the usual gap. The last digits would cost a third more."""


class Strengths(NamedTuple):
    usual: float
    of_texts: float | None = None

    def on(self, problem: Problem, l1_ratio: float) -> Problem:
        multiple = self.of_texts / self.usual if self.of_texts else 1.0
        return replace(tuning.with_strength(problem, self.usual, l1_ratio), on_texts=multiple)


class Solved(NamedTuple):
    """One solved problem: the whole model, or under one-vs-rest one class of it."""

    problem: Problem
    solution: Solution
    start: Start | None = None
    root: Floats | None = None
    """A root of θ's covariance, where it has one."""


@dataclass(frozen=True)
class StraightFit(Fit):
    terms: Terms
    solved: list[Solved]
    rarities: Floats | None

    @cached_property
    def coefficients(self) -> Floats:
        """Of the training design, in which a gap holds 0."""
        result = self.scaling.coefficients(np.vstack([s.solution.theta for s in self.solved]))
        self.terms.complete(result, self.scaling.totals / self.scaling.weight)
        return result

    def scorer(self) -> Scorer:
        return Scorer(self.coefficients, self.scaling.layout, rarities=self.rarities)

    def final(self) -> Final:
        scaling = self.scaling
        terms = self.terms.settled(scaling.means, scaling.deviations)
        coefficients = scaling.with_filled_gaps(self.coefficients)
        if len(self.solved) < len(coefficients):
            coefficients -= coefficients.mean(axis=0)
        means = np.append(scaling.means, scaling.totals[len(scaling.means) :] / scaling.weight)
        averages = terms.averages(coefficients, means)
        return Final(terms.weighted(self.rarities, coefficients), coefficients, averages)


@dataclass(frozen=True)
class StraightRecipe:
    terms: Terms
    layout: Layout
    options: TrainOptions
    order: Ints
    """Design columns in the table's order, intercept first and without reference levels."""

    @property
    def one_vs_rest(self) -> bool:
        return self.options.one_vs_rest(self.layout.classes)

    def penalised(self) -> "StraightRecipe":
        return replace(self, options=self.options.model_copy(update={"regularization": 1.0}))

    def fit(
        self,
        blocks: Source[Block],
        splitter: Splitter,
        watch: Watch,
        like: Fit | None = None,
        tolerance: float = TOLERANCE,
    ) -> Fit:
        whole, factors, rarities = self._problem(blocks)
        given, products, rough = self.options.regularization, None, tolerance > TOLERANCE
        if given == "auto":
            strengths = self._tune(blocks, splitter, whole, like, rough, within(watch, 0, 0.9))
            watch = within(watch, 0.9, 1)
        else:  # None is `flexible`, with no column to use
            strengths = Strengths(1.0 if given is None else given, self.options.text_regularization)
        if self.layout.texts:
            tolerance = scoring_gap(whole) if rough else _TEXT_SLACK * tolerance
        whole = strengths.on(whole, self.options.l1_ratio)
        if self.options.unpenalised:
            whole, products = likelihood.identify(whole, self.order)
        near = (
            like
            if isinstance(like, StraightFit) and like.scaling.resembles(whole.scaling)
            else None
        )
        parts: list[Solved] = []
        count = self.layout.classes if self.one_vs_rest else 1
        for index, problem in enumerate(self._by_class(whole)):
            start = near.solved[index].start if near else None
            share = within(watch, index / count, (index + 1) / count)
            part = self._solve(problem, products, start, tolerance, share)
            # Each class's relabelled rows need not outlive its fit.
            parts.append(part._replace(problem=replace(problem, source=whole.source)))
        solutions = [part.solution for part in parts]
        return StraightFit(
            whole.scaling,
            factors,
            solutions,
            strengths.usual,
            self.terms,
            parts,
            rarities,
            text_strength=strengths.of_texts,
        )

    def _problem(self, blocks: Source[Block]) -> tuple[Problem, Floats, Floats | None]:
        rarities = learn_rarities(blocks, self.layout) if self.layout.texts else None
        if rarities is not None:
            rarities[-self.terms.width :] *= self.terms.emphasis()
            blocks = blocks.map(partial(with_rarities, rarities=rarities))
        blocks, scaling, factors = weigh(blocks, self.layout, self.options)
        return Problem(blocks, scaling, scaling.class_weights * factors), factors, rarities

    def _by_class(self, whole: Problem) -> Iterator[Problem]:
        if not self.one_vs_rest:
            yield whole
            return
        for index in range(self.layout.classes):
            yield _against_the_rest(whole, index)

    def _tune(
        self,
        blocks: Source[Block],
        splitter: Splitter,
        whole: Problem,
        like: Fit | None,
        rough: bool,
        watch: Watch,
    ) -> Strengths:
        ratio, layout, folds = self.options.l1_ratio, self.layout, list[Problem]()
        walks, held = layout.wide or bool(layout.texts), 0
        for count, split in enumerate(splitter.folds(TUNING_FOLDS), 1):
            with suppress(BadInputError):  # a fold whose fitted rows lack a class
                folds += self._by_class(self._problem(split.apply(blocks))[0])
                held += whole.scaling.rows // TUNING_FOLDS * layout.outputs
            if walks and folds and (held >= ENOUGH_SCORES or (rough and count >= _ROUGH_FOLDS)):
                break
        if not folds:
            detail = (
                "There are too few rows, groups or times to choose the penalty by holding some "
                "out. Set `regularization` to a number."
            )
            raise BadInputError("cannot_tune", detail, [(["regularization"], "Too few rows.")])
        if walks:
            return self._walk(folds, like, watch)
        path = max((tuning.strengths(problem, ratio) for problem in self._by_class(whole)), key=len)
        return Strengths(tuning.best_strength(folds, path, ratio, watch))

    def _walk(self, folds: Sequence[Problem], like: Fit | None, watch: Watch) -> Strengths:
        """Texts first, beside a usual penalty on the other columns; then those."""
        ratio, layout, on_texts = (
            self.options.l1_ratio,
            self.layout,
            self.options.text_regularization,
        )
        usual, of_texts = (like.strength, like.text_strength) if like else (None, None)
        guess = 1.0 if ratio else _TEXT_GUESS
        if sum(stop - start for start, stop in layout.texts) == layout.width - 1:
            found = on_texts or walk(
                folds, lambda p, s: Strengths(s).on(p, ratio), guess, usual, watch
            )
            return Strengths(found)
        if layout.texts and not on_texts:
            first, watch = within(watch, 0, 0.5), within(watch, 0.5, 1)
            on_texts = walk(
                folds, lambda p, s: Strengths(p.mean_weight, s).on(p, ratio), guess, of_texts, first
            )
        found = walk(folds, lambda p, s: Strengths(s, on_texts).on(p, ratio), _GUESS, usual, watch)
        return Strengths(found, on_texts)

    def _solve(
        self,
        problem: Problem,
        products: Floats | None,
        start: Start | None,
        tolerance: float,
        watch: Watch,
    ) -> Solved:
        if self.options.solver != "auto":
            return Solved(problem, self._descend(problem, watch))
        if self.options.firth:
            solution, root = firth.fit_firth(problem, watch)
            return Solved(problem, solution, None, root)
        if products is not None:
            return Solved(problem, *likelihood.maximise(problem, products, start, watch))
        return Solved(problem, *solve(problem, start, tolerance, watch))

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


def _against_the_rest(whole: Problem, index: int) -> Problem:
    def two(weights: Sequence[float] | Floats) -> Floats:
        return np.array([np.delete(weights, index).sum(), weights[index]])

    scaling = replace(
        whole.scaling,
        layout=replace(whole.layout, classes=2),
        class_weights=two(whole.scaling.class_weights),
    )
    source = whole.source.map(lambda b: b.carrying(labels=(b.rows.labels == index).astype(np.intp)))
    return replace(whole, source=source, scaling=scaling, class_weights=two(whole.class_weights))
