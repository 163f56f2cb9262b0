"""The two choices that follow from what the rows carry: how to split, and which covariance."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from app.core.arrays import Floats
from app.core.blocks import Block
from app.core.design import Layout
from app.core.sources import Source
from app.core.validation.splits import AtRandom, ByTime, Splitter
from app.core.validation.units import Numbered, number_groups, number_rows, thinned
from app.errors import BadInputError, counted, listing, quote
from app.model.sampling.carried import Carried
from app.model.sampling.copies import count_copies, feature_keys
from app.notes import Note
from app.options import TrainOptions

FOLDS_BELOW = 5_000
"""With fewer rows, one held-out fifth is too few to judge by, and five fits are cheap."""
USUAL_FOLDS = 5
USUAL_FRACTION = 0.2

_WHOLE_UP_TO = 50_000, 700_000
"""Rows and cells up to which drivers and notes are judged on the whole table."""
_SAMPLE_CELLS, _FEWEST_SAMPLED = 100_000, 500
"""A larger table gives a sample, which tells an importance to within a few parts in a hundred."""
_MOST_UNITS = 2**53
"""More counts than this cannot be numbered exactly."""

CovarianceKind = Literal["classical", "robust"]


class Plan(NamedTuple):
    blocks: Source[Block]
    sample: list[Block]
    splitter: Splitter
    rows: int
    """With counts, as written out."""
    counts: bool
    grouped: bool
    folds: int | None
    fraction: float | None
    covariance: CovarianceKind | None
    notes: list[Note]


def make_plan(
    blocks: Source[Block], layout: Layout, carried: Carried, options: TrainOptions
) -> Plan:
    by_row = number_rows(blocks, layout.classes)
    size, width = int(by_row.sizes.sum()), max(layout.dense + layout.entries, 1)
    whole = size <= _WHOLE_UP_TO[0] and size * width <= _WHOLE_UP_TO[1]
    sample = thinned(
        by_row, size if whole else max(_SAMPLE_CELLS // max(width, 10), _FEWEST_SAMPLED)
    )
    counts = carried.weighted and carried.weight_kind == "count"
    written = int(blocks.sum(lambda block: block.rows.weights.sum())) if counts else size
    folds, fraction = options.folds, options.validation_fraction
    if folds is None and fraction is None:
        small = options.solver == "auto" and written < FOLDS_BELOW
        folds, fraction = (USUAL_FOLDS, None) if small else (None, USUAL_FRACTION)
    splits = bool(folds or fraction or options.tunes)

    units, notes = by_row, _weight_notes(carried, options)
    splitter: Splitter | None = None
    if carried.clock:
        splitter = _by_time(thinned(by_row, _WHOLE_UP_TO[0]))
    elif carried.group:
        units, notes = _by_group(by_row, carried, notes)
    elif splits and (copies := count_copies(blocks, sample, by_row.sizes, counts=counts)):
        keyed = blocks.map(lambda block: block.carrying(groups=feature_keys(block.columns)))
        units = number_groups(keyed, by_row.sizes)[0]
        sample = [block.carrying(groups=feature_keys(block.columns)) for block in sample]
        notes.append(_copies_note(copies))
    elif counts and written < _MOST_UNITS:
        units = number_rows(blocks, layout.classes, counts=True)
        splitter = AtRandom(units.sizes, options.seed, counts=True)
    splitter = splitter or AtRandom(units.sizes, options.seed)
    covariance, grouped = _covariance(carried, options), carried.group is not None
    return Plan(
        units.blocks, sample, splitter, written, counts, grouped, folds, fraction, covariance, notes
    )


def _by_time(sample: Sequence[Block]) -> ByTime:
    times = np.concatenate([b.rows.times for b in sample if b.rows.times is not None])
    weights: Floats = np.concatenate([block.rows.weights for block in sample])
    order = times.argsort()
    return ByTime(times[order], weights[order])


def _by_group(by_row: Numbered, carried: Carried, notes: list[Note]) -> tuple[Numbered, list[Note]]:
    assert carried.group is not None
    units, groups_of_class = number_groups(by_row.blocks, by_row.sizes)
    name = carried.group.name
    if units.sizes.sum() < 2:
        detail = f"{quote(name)} has one value, and `group` needs at least two to split between."
        raise BadInputError("too_few_groups", detail, [(["group"], "Too few groups.")])
    if confined := [carried.classes.values[i] for i in np.flatnonzero(groups_of_class == 1)]:
        message = (
            f"Every row of the class {listing(confined)} is in one group of {quote(name)}, which "
            "cannot be held out. The held-out figures say nothing of that class."
        )
        notes = [*notes, Note("class_in_one_group", message, name)]
    return units, notes


def _covariance(carried: Carried, options: TrainOptions) -> CovarianceKind | None:
    """None where no standard error would be valid."""
    if not options.unpenalised or options.class_weight != "none":
        return None
    dependent = (
        carried.group or carried.strata or (carried.weighted and carried.weight_kind == "sampling")
    )
    kind = options.covariance or ("robust" if dependent else "classical")
    return None if options.firth and kind == "robust" else kind


def _weight_notes(carried: Carried, options: TrainOptions) -> list[Note]:
    if not carried.weighted or options.weight_kind or options.trials:
        return []
    meaning = {
        "count": "counts, so weight 3 is three rows",
        "sampling": "sampling weights, so each row stands for others",
        None: "belonging to whole rows, since they might be counts or sampling weights",
    }
    message = f"The weights are read as {meaning[carried.weight_kind]}. `weight_kind` sets that."
    return [Note("weight_kind", message, options.weight_column)]


def _copies_note(copies: int) -> Note:
    message = (
        f"The table repeats {counted(copies, 'row')} exactly, which is more than chance explains. "
        "Copies stay on one side of every split. If they are a slip, remove them and train again."
    )
    return Note("copied_rows", message)
