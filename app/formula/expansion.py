"""From a formula's tree to its list of terms, as R's `terms` makes it."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from app.formula.parser import Factor, Formula, Node, Value, columns_in
from app.formula.tokens import formula_error
from app.limits import MAX_FORMULA_TERMS, MAX_TERM_COLUMNS

Crossed = tuple[Factor, ...]
"""The factors of one term."""
_Terms = list[frozenset[str]]
"""Each term as its factors' labels."""


class Expansion(NamedTuple):
    terms: list[Crossed]
    """Single factors first, then pairs, and so on."""
    offsets: list[Factor]
    intercept: bool
    written: set[str]
    """The columns that are named outright, rather than by the dot."""
    has_dot: bool


def expand(formula: Formula, dot: Sequence[str], resolve: Callable[[str, int], str]) -> Expansion:
    """`dot` are the columns that `.` stands for. `resolve` gives the table's own name for a name
    at a place."""
    expander = _Expander(formula.text, dot, resolve)
    found, factors = expander.terms(formula.right), expander.factors
    ranks = {label: rank for rank, label in enumerate(factors)}
    terms, offsets = list[Crossed](), list[Factor]()
    for labels in sorted(found, key=len):
        crossed = tuple(factors[label] for label in sorted(labels, key=ranks.__getitem__))
        columns = {name for factor in crossed for name in columns_in(factor.value)}
        if not 0 < len(columns) <= MAX_TERM_COLUMNS:
            problem = f"A term uses from 1 to {MAX_TERM_COLUMNS} columns."
            raise formula_error(problem, formula.text, crossed[-1].place)
        if all(factor.form != "offset" for factor in crossed):
            terms.append(crossed)
        elif len(crossed) == 1:
            offsets += crossed
        else:
            raise formula_error("An offset stands alone.", formula.text, crossed[-1].place)
    return Expansion(terms, offsets, expander.intercept, expander.written, expander.has_dot)


class _Expander:
    def __init__(self, text: str, dot: Sequence[str], resolve: Callable[[str, int], str]) -> None:
        self.text, self.dot, self.resolve = text, dot, resolve
        self.factors: dict[str, Factor] = {}
        self.written: set[str] = set()
        self.intercept, self.has_dot = True, False

    def terms(self, node: Node) -> _Terms:
        if node.sign == "factor":
            return [self._add(self._resolved(node.operands[0]))]
        if node.sign == ".":
            self.has_dot = True
            factors = (Factor(name, "column", ["column", name], 1, node.place) for name in self.dot)
            return self._distinct(map(self._add, factors), node)
        if node.sign == "+":
            return self._sum(node)
        if node.sign in "01":
            raise formula_error("0 and 1 can only be added or taken away.", self.text, node.place)
        if node.sign == "^":
            operands = [self.terms(node.operands[0])] * node.operands[1]
        else:
            operands = list(map(self.terms, node.operands))

        def cross(left: _Terms, right: _Terms) -> _Terms:
            alone = [] if node.sign == ":" else left + right
            crossed = self._distinct((a | b for a in left for b in right), node)
            return self._distinct(alone + crossed, node)

        return list(reduce(cross, operands))

    def _sum(self, node: Node) -> _Terms:
        found: dict[frozenset[str], None] = {}
        for sign, operand in node.operands:
            if operand.sign in ("0", "1"):
                self.intercept = (operand.sign == "1") == (sign == "+")
            elif sign == "+":
                found |= dict.fromkeys(self.terms(operand))
            else:
                for term in self.terms(operand):
                    found.pop(term, None)
            self._check(len(found), operand)
        return list(found)

    def _resolved(self, factor: Factor) -> Factor:
        def resolved(value: Value) -> Value:
            if value[0] == "column":
                self.written.add(name := self.resolve(value[1], factor.place))
                return ["column", name]
            return value if value[0] == "number" else [value[0], *map(resolved, value[1:])]

        value = resolved(factor.value)
        plain = factor.form in ("column", "category")
        return factor._replace(value=value, label=value[1] if plain else factor.label)

    def _add(self, factor: Factor) -> frozenset[str]:
        """Once C() has named a column, it is a category wherever it stands."""
        if factor.label not in self.factors or factor.form == "category":
            self.factors[factor.label] = factor
        return frozenset([factor.label])

    def _distinct(self, terms: Iterable[frozenset[str]], node: Node) -> _Terms:
        found: dict[frozenset[str], None] = {}
        for term in terms:
            found[term] = None
            self._check(len(found), node)
        return list(found)

    def _check(self, count: int, node: Node) -> None:
        if count > MAX_FORMULA_TERMS:
            problem = f"This makes more terms than the limit of {MAX_FORMULA_TERMS}."
            raise formula_error(problem, self.text, node.place)
