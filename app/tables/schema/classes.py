"""Learning the classes from the labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from app.errors import BadInputError, TooLargeError, listing, quote
from app.limits import MAX_CLASSES
from app.notes import Note
from app.options import Label
from app.tables.cells import Cell, fold, sort_key, spelling
from app.tables.markers import Markers
from app.tables.numbers import is_number
from app.tables.schema.labels import Classes, LabelCounts, label_key
from app.tables.schema.levels import merge_spellings
from app.tables.schema.positive import positive_index

_FEWEST_ROWS = 50
"""In fewer, a table may have a class for nearly every row and still be meant."""
_COMMON_SHARE = 0.1
"""A marker that so many labels hold is more likely a class than a gap."""


def learn_classes(
    found: LabelCounts,
    case_sensitive: bool | None,
    positive: Label | None,
    earlier: Sequence[Label] = (),
) -> tuple[Classes, list[Note]]:
    """`earlier` are the live version's classes, whose positive one stays so."""
    notes: list[Note] = []
    if not case_sensitive:
        merged, notes = _merge_alike(found.counts)
        found = replace(found, counts=merged)
    kind = _kind(found)
    counts = merge_spellings(found.counts, case_sensitive and kind is not bool, "labels")
    texts = sorted(counts, key=sort_key)
    values: list[Label] = [fold(t) == "true" if kind is bool else kind(t) for t in texts]
    if len(values) == 1:
        detail = f"Every label is {quote(values[0])}: that is one class, and a model needs two."
        raise BadInputError("one_class", detail)
    if len(values) > MAX_CLASSES:
        detail = f"The labels have more classes than the limit of {MAX_CLASSES:,}."
        raise TooLargeError("too_many_classes", detail)
    classes = Classes(tuple(values), bool(case_sensitive))
    if positive is not None:
        last = classes.find(positive)
        if last is None or len(values) > 2:
            detail = (
                f"`positive_label` is {quote(positive)}, but must be one of exactly two classes; "
                f"the labels have {listing(values)}."
            )
            raise BadInputError("invalid_option", detail, [(["positive_label"], "Does not apply.")])
    elif len(values) == 2 and kind is str:
        live = classes.find(earlier[1]) if len(earlier) == 2 else None
        last = positive_index(texts, [counts[text] for text in texts], live)
    else:
        return classes, notes
    return replace(classes, values=(values[1 - last], values[last])), notes


def refuse_identifiers(found: LabelCounts, target: str) -> None:
    rows, distinct = found.counts.total(), len(found.counts)
    if rows >= _FEWEST_ROWS and 2 * distinct > rows:
        _kind(found, target)  # measurements have a message of their own
        detail = (
            f"{quote(target)} differs in most rows, as an identifier or an amount does, so it "
            "holds no classes. Name the column that is to be predicted in `target`."
        )
        raise BadInputError("distinct_labels", detail, [(["target"], "Holds no classes.")])


def refuse_common_marker(
    found: LabelCounts, markers: Sequence[str], target: str, columns: Sequence[str]
) -> None:
    """`markers` are the caller's bare ones, and `columns` those for which they may be meant."""
    rows, usual = found.counts.total() + found.gaps.total(), Markers()
    gaps = {cell: count for cell, count in found.gaps.items() if not usual.hide(cell)}
    for marker in markers if gaps else ():
        held = sum(count for cell, count in gaps.items() if Markers([marker]).hide(cell))
        if held >= _COMMON_SHARE * rows:
            forms = listing([f"{name}={marker}" for name in columns or ["column"]])
            detail = (
                f"`missing_values` has {quote(marker)}, which {held:,} of the {rows:,} labels hold "
                f"too. Say in which columns it marks a gap, as in {forms}, or for the labels "
                f"{quote(f'{target}={marker}')}."
            )
            raise BadInputError("ambiguous_marker", detail, [(["missing_values"], "Too broad.")])


def _merge_alike(counts: Counter[Cell]) -> tuple[Counter[Cell], list[Note]]:
    """Labels that differ by an accent or a closing full stop, under the commonest without one."""
    groups: dict[str, list[str]] = {}
    for cell in counts:
        if isinstance(cell, str):
            groups.setdefault(label_key(cell), []).append(cell)
    merged, notes = counts.copy(), []
    for _, cells in sorted(groups.items()):
        if len({fold(spelling(cell)) for cell in cells}) > 1:
            best = min(cells, key=lambda c: (spelling(c).endswith((".", "。")), -counts[c], c))
            merged[best] = sum(merged.pop(cell) for cell in cells)
            message = f"The labels {listing(sorted(set(map(spelling, cells))))} are one class."
            notes.append(Note("merged_labels", message))
    return merged, notes


def _kind(found: LabelCounts, target: str = "") -> type:
    numbers = [value for value in found.counts if value is not None and not isinstance(value, str)]
    texts = [spelling(value) for value in found.counts if isinstance(value, str)]
    truths = [text for text in texts if fold(text) in ("true", "false")]
    fractions: list[Cell] = [number for number in numbers if not float(number).is_integer()]
    spelt = [text for text in texts if "." in text and is_number(text) and not found.typed]
    if fractions := fractions or [*spelt] * (2 * len(spelt) > len(texts)):
        detail = (
            f"Labels such as {listing(fractions, 3)}{f' in {quote(target)}' * bool(target)} are "
            "measurements, not classes. "
            "Use whole numbers, booleans or text."
        )
        raise BadInputError("continuous_labels", detail)
    if not found.typed:
        if len(truths) == len(found.counts):
            return bool
        return int if all(_is_whole(text) for text in texts) else str
    words = [text for text in texts if text not in truths or not found.booleans]
    kinds: dict[type, Sequence[Cell]] = {int: numbers, bool: truths * found.booleans, str: words}
    present: list[type] = [kind for kind, values in kinds.items() if values]
    if len(present) > 1:
        examples = listing([spelling(kinds[kind][0]) for kind in present])
        names = " and ".join({int: "numbers", bool: "booleans", str: "text"}[k] for k in present)
        raise BadInputError("mixed_labels", f"The labels mix {names}: {examples}. Use one kind.")
    return present[0]


def _is_whole(text: str) -> bool:
    return len(text) < 16 and text.removeprefix("-").isdecimal() and str(int(text)) == text
