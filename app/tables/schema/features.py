"""From a column's kind and its survey to the feature that a model keeps."""

from app.errors import TooLargeError, quote
from app.notes import Note
from app.tables.cells import fold, sort_key
from app.tables.markers import Markers
from app.tables.numbers import readings
from app.tables.schema.feature import Feature
from app.tables.schema.kinds import Verdict
from app.tables.schema.levels import (
    are_truths,
    is_gap,
    markers_as_levels,
    merge_full_stops,
    merge_spellings,
)
from app.tables.schema.survey import Survey
from app.tables.schema.values import MAX_LEVELS, Values

_EMPTY = Verdict("unused", "it is empty")
CONSTANT = Verdict("unused", "it has the same value in every row")


def number_feature(
    name: str, found: Survey, position: int, *, percent: bool, intercept: bool
) -> Feature | Verdict:
    """The feature, or why there is none."""
    low, high = float(found.low[position]), float(found.high[position])
    gaps = bool(found.gaps[position])
    if low > high:
        return _EMPTY
    # Without an intercept, a constant column is the caller's own.
    if low == high and not gaps and (intercept or not low):
        return CONSTANT
    binary = (low, high) == (0, 1) and not found.fractions[position]
    refuses_percent = not percent and max(-low, high) > 1
    return Feature(name, "number", gaps, low, high, binary=binary, refuses_percent=refuses_percent)


def holds_percentages(values: Values) -> bool:
    """Whether it has cells such as 30%, and none such as 30 that may mean the same."""
    texts = [str(cell) for cell in values.counts]
    if not any("%" in fold(text) for text in texts):
        return False
    plain = (readings(text).values() for text in texts if "%" not in fold(text))
    return all(min(map(abs, meant), default=0) <= 1 for meant in plain)


def category_feature(
    name: str, values: Values, markers: Markers, case_sensitive: bool | None
) -> Feature | Verdict:
    if values.share < 1:
        detail = f"{quote(name)} has more levels than the limit of {MAX_LEVELS:,}. Use `ignore`."
        raise TooLargeError("too_many_levels", detail)
    spared = markers_as_levels(values.counts, markers)
    present = {cell: n for cell, n in values.counts.items() if not is_gap(cell, markers, spared)}
    counts = merge_spellings(present, case_sensitive, name)
    counts = counts if case_sensitive else merge_full_stops(counts)
    gaps = len(present) < len(values.counts)
    if len(counts) + gaps < 2:
        return CONSTANT if counts else _EMPTY
    levels = tuple(sorted(counts, key=sort_key))
    return Feature(name, "category", gaps, levels=levels, binary=are_truths(levels))


def feature_notes(feature: Feature, reason: str) -> list[Note]:
    name, notes = quote(feature.name), []
    if reason and feature.kind == "unused":
        notes.append(("unused_column", f"{name} is not used: {reason}."))
    elif reason and feature.kind == "text":
        notes.append(("text_column", f"{name} is read as text: {reason}."))
    elif reason:
        notes.append(("category_column", f"{name} is read as a category: {reason}."))
    if feature.gaps:
        how = "get the mean and a term" if feature.kind != "category" else "are a level"
        notes.append(("missing_values", f"Gaps in {name} {how} of their own."))
    return [Note(code, message, feature.name) for code, message in notes]
