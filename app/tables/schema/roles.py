"""The part that the options give each column."""

from typing import NamedTuple

from app.errors import quote
from app.options import TrainOptions, conflict
from app.tables.names import Header
from app.tables.schema.kinds import Verdict


class Roles(NamedTuple):
    """What the options say of each column, by position."""

    target: int | None
    weight: int | None
    features: list[int]
    told: dict[int, Verdict]

    @property
    def ignored(self) -> frozenset[int]:
        return frozenset(j for j, verdict in self.told.items() if verdict.kind == "unused")

    @property
    def categorical(self) -> frozenset[int]:
        return frozenset(j for j, verdict in self.told.items() if verdict.kind == "category")

    @property
    def spelt(self) -> frozenset[int]:
        """Columns whose spelling counts, though they may look like numbers."""
        return frozenset(j for j, v in self.told.items() if v.kind in ("category", "text", "date"))


def assign_roles(header: Header, options: TrainOptions) -> Roles:
    claims: dict[int, str] = {}
    for option in ("target", "weight_column", "ignore", "categorical", "numeric", "text", "dates"):
        given = getattr(options, option)
        for name in [given] if isinstance(given, str) else given or ():
            earlier = claims.setdefault(header.position(name, option), option)
            if earlier != option:
                raise conflict(earlier, option, f"Both name {quote(name)}.")
    target, weight = (
        next((j for j, option in claims.items() if option == role), None)
        for role in ("target", "weight_column")
    )
    features = [j for j in range(len(header.names)) if j not in (target, weight)]
    chosen = {header.position(name, "columns") for name in options.columns}
    verdicts = {
        "ignore": Verdict("unused"),
        "categorical": Verdict("category"),
        "numeric": Verdict("number"),
        "text": Verdict("text"),
        "dates": Verdict("date"),
    }
    told = {j: verdicts[option] for j, option in claims.items() if option in verdicts}
    for j in chosen:
        if claims.get(j) == "ignore":
            raise conflict("columns", "ignore", f"Both name {quote(header.names[j])}.")
    told |= {j: Verdict("unused") for j in features if chosen and j not in chosen}
    return Roles(target, weight, features, told)
