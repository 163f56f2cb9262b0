"""Scoring the whole recipe on rows that no part of it has seen."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats
from app.core.blocks import Block
from app.core.inference.likelihood import SeparationError
from app.core.solvers.minimise import Watch, within
from app.core.sources import Source, total
from app.core.validation.metrics import Judging, Tally, tally
from app.errors import BadInputError, counted
from app.model.fit import Fit, Recipe
from app.model.sampling.plan import Plan
from app.notes import Note

HELD_OUT_TOLERANCE = 1e-2
"""A fit that is only scored needs fewer digits than one that is stored."""
_FEWEST_TO_MEND = 50
"""From this many rows, a split is separated by a rare level rather than by too few rows."""


class Validation(NamedTuple):
    tally: Tally | None = None
    first: Fit | None = None
    first_held: Floats | None = None
    """The first split's fit, and the weight of each class among the rows that it held out."""
    notes: tuple[Note, ...] = ()


def validate(recipe: Recipe, plan: Plan, judging: Judging, watch: Watch) -> Validation:
    if not plan.folds and not plan.fraction:
        return Validation()
    splits = (
        plan.splitter.folds(plan.folds) if plan.folds else plan.splitter.share(plan.fraction or 0)
    )
    rows = plan.rows * (plan.fraction or 1)
    first, tallies, changes = None, [], []
    for index, split in enumerate(splits):
        blocks = split.apply(plan.blocks)
        share = within(watch, index / len(splits), (index + 1) / len(splits))
        try:
            fit = recipe.fit(blocks, split.rest, share, first, HELD_OUT_TOLERANCE)
        except SeparationError:
            if plan.rows < _FEWEST_TO_MEND:
                return _skipped("without the held-out rows, the classes are separated")
            # To leave this split out would drop the rows that are hardest to predict.
            fit = recipe.penalised().fit(blocks, split.rest, share, None, HELD_OUT_TOLERANCE)
            changes.append("had separated classes and was fitted with `regularization` 1")
        except BadInputError as error:
            changes.append(f"could not be fitted ({error.code}) and is left out")
            continue
        tallies.append(tally_fit(blocks, fit, judging._replace(shares=fit.shares, rows=rows)))
        first = first or fit
    if not tallies:
        too_few = "there are too few rows, groups or times to hold any out"
        return _skipped(f"each split {changes[0]}" if changes else too_few)
    pooled = total(tallies)
    if np.count_nonzero(pooled.confusion.sum(axis=1)) < 2 and plan.grouped:
        return _skipped("the groups that can be held out have only one class")
    notes = tuple(
        Note("folds_changed", f"In validation, {count} of {counted(len(splits), 'split')} {what}.")
        for what, count in Counter(changes).items()
    )
    return Validation(pooled, first, tallies[0].confusion.sum(axis=1), notes)


def tally_fit(blocks: Source[Block], fit: Fit, judging: Judging) -> Tally:
    """Of the held-out rows where there are such; otherwise of all."""
    scorer = fit.scorer()
    chunk_rows = max(8 * scorer.layout.chunk_rows, 2 * scorer.layout.classes)

    def tally_block(block: Block) -> Tally:
        if (held := block.rows.held) is not None:
            block = scorer.needed(block).carrying(weights=held).take(np.flatnonzero(held))
        return total(tally(scorer.scores(c), c.rows, judging) for c in block.chunks(chunk_rows))

    return blocks.sum(tally_block)


def _skipped(why: str) -> Validation:
    return Validation(notes=(Note("validation_skipped", f"Validation was skipped: {why}."),))
