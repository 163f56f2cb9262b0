"""Which columns a formula or an offset needs, and as what."""

from typing import NamedTuple

from app.errors import BadInputError, quote
from app.formula.expansion import Expansion, expand
from app.formula.parser import Factor, columns_in, parse_formula
from app.formula.tokens import formula_error
from app.options import TrainOptions
from app.tables.names import Header


class Specified(NamedTuple):
    options: TrainOptions
    """With the columns named as the schema needs them."""
    expansion: Expansion | None
    offsets: list[Factor]
    written: frozenset[int]
    """Columns that are features by name, whatever else they might be taken for."""


def specify(header: Header, options: TrainOptions) -> Specified:
    offsets, expansion = [], None
    if options.offset:
        name = header.names[header.position(options.offset, "offset")]
        offsets = [Factor(f"offset({name})", "offset", ["column", name])]
    if options.formula:
        expansion = _expansion(header, options, options.formula)
        offsets += expansion.offsets
    elif not offsets:
        return Specified(options, None, [], frozenset())
    factors = [*offsets, *(f for term in (expansion.terms if expansion else ()) for f in term)]
    by_form = [(factor.form, name) for factor in factors for name in columns_in(factor.value)]
    used = {name for _, name in by_form}
    numeric = {name for form, name in by_form if form not in ("column", "category")}
    categorical = {name for form, name in by_form if form == "category"}
    for name in numeric & categorical:
        raise formula_error(f"{quote(name)} cannot be both a number and a category.")
    told = {
        "numeric": (*options.numeric, *sorted(numeric)),
        "categorical": (*options.categorical, *sorted(categorical)),
    }
    changes: dict[str, object] = {"columns": options.columns and (*options.columns, *used), **told}
    if expansion:
        kept = {header.find(name) for name in (*used, *options.single_columns)}
        changes["ignore"] = tuple(n for j, n in enumerate(header.names) if j not in kept)
        changes["intercept"] = options.intercept and expansion.intercept
        for option, names in told.items():  # a column that is left out has no type
            changes[option] = tuple(n for n in names if header.position(n, option) in kept)
    written = used & expansion.written if expansion else set()
    positions = frozenset(header.position(name, "formula") for name in written)
    return Specified(options.model_copy(update=changes), expansion, offsets, positions)


def _expansion(header: Header, options: TrainOptions, text: str) -> Expansion:
    formula = parse_formula(text)

    def resolve(name: str, place: int) -> str:
        try:
            position = header.position(name, "formula")
        except BadInputError as error:
            detail = f"{error.detail} It stands at character {place + 1}."
            raise BadInputError(error.code, detail, error.entries) from None
        if place and position == header.find(formula.target):
            raise formula_error("The target cannot explain itself.", text, place)
        return header.names[position]

    resolve(formula.target, 0)
    apart = {header.find(name) for name in (*options.single_columns, *options.ignore)}
    return expand(formula, [n for j, n in enumerate(header.names) if j not in apart], resolve)
