"""Scoring the whole recipe on rows that no part of it has seen."""

from typing import NamedTuple

from app.core.blocks import Block, Ints
from app.core.inference.likelihood import SeparationError
from app.core.solvers.minimise import Watch
from app.core.sources import Source
from app.core.validation import splits
from app.core.validation.metrics import Tally, ranks_exactly
from app.errors import BadInputError
from app.model.quality import tally_block
from app.model.recipe import Fit, Recipe, within
from app.notes import Note

HELD_OUT_TOLERANCE = 1e-2
"""A fit that is only scored needs fewer digits than one that is stored."""


class Validation(NamedTuple):
    tally: Tally | None = None
    first: Fit | None = None
    notes: tuple[Note, ...] = ()


def validate(
    recipe: Recipe, blocks: Source[Block], sizes: Ints, threshold: float | None, watch: Watch
) -> Validation:
    """`blocks` are ranked, and `sizes` counts each class's rows."""
    options, held = recipe.options, int(sizes.sum())
    if options.folds:
        rules = splits.folds(options.folds, sizes, spared=sizes == 1)
    else:
        rules = [splits.share(options.validation_fraction or 0.0)]
        held = int(rules[0](sizes, sizes).sum())
    if not held or sizes.max() < 2:
        return _skipped("there are too few rows to hold any out")
    first, total = None, None
    for index, rule in enumerate(rules):
        split = splits.hold_out(blocks, rule)
        share = within(watch, index / len(rules), (index + 1) / len(rules))
        try:
            fit = recipe.fit(split, share, first, HELD_OUT_TOLERANCE)
        except SeparationError:
            return _skipped("without the held-out rows, the classes are separated")
        except BadInputError as error:
            return _skipped(f"the remaining rows cannot be fitted ({error.code})")
        tally = tally_fit(recipe, split, fit, threshold, held)
        first, total = first or fit, total + tally if total else tally
    return Validation(total, first)


def tally_fit(
    recipe: Recipe, blocks: Source[Block], fit: Fit, threshold: float | None, rows: int
) -> Tally:
    coefficients, layout, one_vs_rest = fit.coefficients, recipe.layout, recipe.one_vs_rest
    exact = ranks_exactly(rows, layout.outputs)
    return blocks.sum(
        lambda block: tally_block(
            block, coefficients, layout, threshold=threshold, one_vs_rest=one_vs_rest, exact=exact
        )
    )


def _skipped(why: str) -> Validation:
    return Validation(notes=(Note("validation_skipped", f"Validation was skipped: {why}."),))
