"""Finding a model's features among a table's columns, by name or by position."""

from collections.abc import Sequence
from typing import NamedTuple

from app.errors import BadInputError, counted, listing
from app.tables.names import Header, is_positional
from app.tables.schema.feature import Feature
from app.tables.table import selector


class Places(NamedTuple):
    """Where a table has the used features."""

    numbers: list[int]
    """Dates are among them."""
    categories: list[int]
    texts: list[int]
    dates: dict[int, Feature]
    selector: Sequence[int] | slice


def locate(
    features: Sequence[Feature], width: int, positions: Sequence[int], header: Header
) -> Places:
    """`width` and `positions` are those of the training table."""
    count = len(header.names)
    counts_up = header.names == tuple(map(str, range(count)))
    if header.named and not (counts_up and all(is_positional(f.name) for f in features)):
        return places_of(features, _by_name(features, header))
    if count not in (len(features), width):
        detail = (
            f"Row 1 has {counted(count, 'value')}, but the model takes "
            f"{len(features):,}: {listing([feature.name for feature in features])}."
        )
        raise BadInputError("wrong_column_count", detail, [(["features", 0], detail)])
    return places_of(features, range(count) if count == len(features) else positions)


def _by_name(features: Sequence[Feature], header: Header) -> list[int]:
    names = {feature.name for feature in features}
    positions, lacking = [], []
    for feature in features:
        position = None if feature.kind == "unused" else header.find(feature.name)
        found = feature.name if position is None else header.names[position]
        if found != feature.name and found in names:
            position = None  # that column is another feature's own
        if position is None and feature.kind != "unused":
            lacking.append(feature.name)
        positions.append(position or 0)
    if lacking:
        detail = f"The table lacks {listing(lacking)}; it has {listing(header.names)}."
        if len(lacking) == len([f for f in features if f.kind != "unused"]):
            detail += " If a file's first row is data, set `header` to false."
        entries = [(["features", name[:60]], "Missing column.") for name in lacking]
        raise BadInputError("missing_column", detail, entries)
    return positions


def places_of(features: Sequence[Feature], positions: Sequence[int]) -> Places:
    placed = list(zip(positions, features, strict=True))
    numbers, categories, texts = (
        [position for position, feature in placed if feature.kind in kinds]
        for kinds in (("number", "date"), ("category",), ("text",))
    )
    dates = {position: feature for position, feature in placed if feature.kind == "date"}
    return Places(numbers, categories, texts, dates, selector(numbers))
