"""What validation and the report need of a fit, whether it is straight or flexible."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from app.core.arrays import Floats
from app.core.blocks import Block
from app.core.design import Design, Layout
from app.core.pieces import Dense
from app.core.rarity import with_rarities
from app.core.scaling import Scaling, learn_scaling
from app.core.solvers.minimise import Solution, Watch
from app.core.sources import Source
from app.core.validation.splits import Splitter
from app.errors import BadInputError
from app.model.fitted import scores_of
from app.options import TrainOptions
from app.terms.terms import Terms


class Final(NamedTuple):
    """A fit as a stored model has it."""

    terms: Terms
    coefficients: Floats
    averages: Floats


class Scorer(NamedTuple):
    """All of a fit that scoring a block needs, which is little enough to send to a cluster."""

    coefficients: Floats
    layout: Layout
    terms: Terms | None = None
    """Where they are other than those that the block's design has."""
    rarities: Floats | None = None

    def needed(self, block: Block) -> Block:
        if self.terms is None:
            return block._replace(columns=None)
        return block._replace(design=Design(Dense.of(np.empty((block.size, 0)))))

    def scores(self, block: Block) -> Floats:
        if self.terms is None or block.columns is None:
            block = block if self.rarities is None else with_rarities(block, self.rarities)
            return block.design.times(self.coefficients)
        return scores_of(self.terms, self.coefficients, block.columns, self.layout)


@dataclass(frozen=True)
class Fit(ABC):
    scaling: Scaling
    """The moments of the fitted rows."""
    class_factors: Floats
    solutions: Sequence[Solution]
    strength: float | None
    """λ, where there is one for all coefficients."""
    text_strength: float | None = field(default=None, kw_only=True)

    @property
    def shares(self) -> Floats:
        return self.scaling.class_weights / self.scaling.weight

    @abstractmethod
    def scorer(self) -> Scorer: ...

    @abstractmethod
    def final(self) -> Final: ...


class Recipe(Protocol):
    """One way to fit, all of which is learnt from the rows that it is given."""

    def fit(
        self,
        blocks: Source[Block],
        splitter: Splitter,
        watch: Watch,
        like: Fit | None = None,
        tolerance: float = ...,
    ) -> Fit:
        """`like` is a fit of nearly the same rows, to start from."""

    def penalised(self) -> "Recipe":
        """One that separated classes cannot stop."""


def weigh(
    blocks: Source[Block], layout: Layout, options: TrainOptions
) -> tuple[Source[Block], Scaling, Floats]:
    """The blocks under any class weights, their moments before those, and the classes' factors."""
    scaling = learn_scaling(
        blocks,
        layout,
        standardize=options.standardize,
        intercept=options.intercept,
        centre=options.centres,
    )
    if not scaling.class_weights.all():
        raise BadInputError("one_class", "A class has no row to be fitted on.")
    if options.class_weight == "none":
        return blocks, scaling, np.ones(layout.classes)
    factors = scaling.weight / layout.classes / scaling.class_weights
    return blocks.map(lambda block: reweighted(block, factors)), scaling, factors


def reweighted(block: Block, factors: Floats) -> Block:
    by_row = factors[block.rows.labels]
    held = None if block.rows.held is None else block.rows.held * by_row
    return block.carrying(weights=block.rows.weights * by_row, held=held)
