"""From a formula's text to its tree, by recursive descent.

formula     name ~ sum
sum         product (+|- product)...
product     crossing (* crossing)...
crossing    power (: power)...
power       atom (^ number)
atom        ( sum ) | . | 0 | 1 | factor
factor      name | C(name) | poly(value, n) | ns(value, n) | offset(value) | function(value)
value       arithmetic with + - * / ^ on names, numbers and function(value)
"""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from app.errors import BadInputError, listing
from app.formula.tokens import Token, formula_error, tokens_of
from app.limits import MAX_FORMULA_DEGREE, MAX_FORMULA_DEPTH

FUNCTIONS = ("I", "log", "log1p", "sqrt")
_BASES = {"poly": "degree", "ns": "df"}
"""With the name that R gives their second argument."""
_KNOWN = (*FUNCTIONS, *_BASES, "C", "factor", "offset")

Value = list[Any]
"""Arithmetic as lists: ["column", name], ["number", 2.0], or a sign or function and its values."""


class Factor(NamedTuple):
    label: str
    """As a reader would write it, such as log(gre)."""
    form: str
    """column (as the table has it), category, value, poly, ns or offset."""
    value: Value
    degree: int = 1
    place: int = 0


class Node(NamedTuple):
    """A sign and its operands; or `factor`, `.`, `0` or `1` alone."""

    sign: str
    operands: tuple[Any, ...] = ()
    place: int = 0


class Formula(NamedTuple):
    text: str
    target: str
    right: Node


def parse_formula(text: str) -> Formula:
    return _Parser(text).formula()


def columns_in(value: Value) -> list[str]:
    if value[0] in ("column", "number"):
        return value[1:] if value[0] == "column" else []
    return [name for operand in value[1:] for name in columns_in(operand)]


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.tokens, self.at, self.depth = text, tokens_of(text), 0, 0

    @property
    def token(self) -> Token:
        return self.tokens[self.at]

    def formula(self) -> Formula:
        if self.token.kind not in ("name", "quoted") or not self.tokens[1].is_sign("~"):
            mend = "For counts of successes, name their column and set `trials`."
            raise self._error(f"It must begin with the target's name and ~, as y ~ a does. {mend}")
        target, self.at = self.token.text, 2
        right = self._sum()
        if self.token.kind != "end":
            raise self._unexpected("a sign such as + or :")
        return Formula(self.text, target, right)

    def _sum(self) -> Node:
        """Its operands are pairs of a sign and a node, so that a long sum is not a deep one."""
        operands = [(self._accept("-", "+") or "+", self._chain("*", self._crossing))]
        while sign := self._accept("+", "-"):
            operands.append((sign, self._chain("*", self._crossing)))
        return Node("+", tuple(operands))

    def _crossing(self) -> Node:
        return self._chain(":", self._power)

    def _chain(self, sign: str, operand: Callable[[], Node]) -> Node:
        place, operands = self.token.place, [operand()]
        while self._accept(sign):
            operands.append(operand())
        return Node(sign, tuple(operands), place) if len(operands) > 1 else operands[0]

    def _power(self) -> Node:
        place, base = self.token.place, self._atom()
        return Node("^", (base, self._whole_number()), place) if self._accept("^") else base

    def _atom(self) -> Node:
        token = self.token
        if token.is_sign("("):
            with self._brackets():
                return self._sum()
        if token.is_sign(".") or (token.kind == "number" and token.text in ("0", "1")):
            self.at += 1
            return Node(token.text, (), token.place)
        if token.kind not in ("name", "quoted"):
            raise self._unexpected("a column's name")
        return Node("factor", (self._factor()._replace(place=token.place),), token.place)

    def _factor(self) -> Factor:
        first, name = self.at, self._function(_KNOWN)
        if name is None:
            return Factor((column := self._column())[1], "column", column)
        if name in FUNCTIONS:
            self.at = first
            value = self._operand()
            return Factor(self._label(first), "value", value)
        with self._brackets():
            if name in ("C", "factor"):
                return Factor((column := self._column())[1], "category", column)
            value, degree = self._value(), 1
            if name in _BASES:
                self._expect(",")
                if self.token.text == _BASES[name] and self.tokens[self.at + 1].is_sign("="):
                    self.at += 2
                degree = self._whole_number()
        return Factor(self._label(first), name, value, degree)

    def _value(self) -> Value:
        return self._arithmetic(("+", "-"), lambda: self._arithmetic(("*", "/"), self._signed))

    def _arithmetic(self, signs: tuple[str, str], operand: Callable[[], Value]) -> Value:
        depth, value = self.depth, operand()
        while sign := self._accept(*signs):
            self._deeper()
            value = [sign, value, operand()]
        self.depth = depth
        return value

    def _signed(self) -> Value:
        self._deeper()
        if sign := self._accept("-", "+"):
            value = [sign, ["number", 0.0], self._signed()]
        else:
            value = self._operand()
            value = ["^", value, self._signed()] if self._accept("^") else value
        self.depth -= 1
        return value

    def _operand(self) -> Value:
        token = self.token
        if token.kind == "number" and math.isfinite(number := float(token.text)):
            self.at += 1
            return ["number", number]
        name = "I" if token.is_sign("(") else self._function(FUNCTIONS)
        if name is None:
            return self._column()
        with self._brackets():
            return [name, self._value()]

    def _function(self, known: tuple[str, ...]) -> str | None:
        """The name of the function that is called here, if one is."""
        token = self.token
        if token.kind != "name" or not self.tokens[self.at + 1].is_sign("("):
            return None
        if token.text not in known:
            raise self._error(f"That is not one of the functions {listing(known, len(known))}.")
        self.at += 1
        return token.text

    def _column(self) -> Value:
        if self.token.kind not in ("name", "quoted"):
            raise self._unexpected("a column's name")
        self.at += 1
        return ["column", self.tokens[self.at - 1].text]

    def _whole_number(self) -> int:
        text = self.token.text
        if not re.fullmatch("[0-9]{1,3}", text) or not 1 <= int(text) <= MAX_FORMULA_DEGREE:
            raise self._error(f"A whole number from 1 to {MAX_FORMULA_DEGREE} belongs here.")
        self.at += 1
        return int(text)

    def _label(self, first: int) -> str:
        """Spaced as R spaces it."""
        tokens = self.tokens[first : self.at]
        text = tokens[0].text
        for before, token in zip(tokens, tokens[1:], strict=False):  # noqa: RUF007
            between = token.is_sign("+", "-", "*", "=") and (
                before.kind != "sign" or before.text == ")"
            )
            text += f" {token.text} " if between else ", " if token.is_sign(",") else token.text
        return text

    @contextmanager
    def _brackets(self) -> Iterator[None]:
        self._expect("(")
        self._deeper()
        yield
        self.depth -= 1
        self._expect(")")

    def _deeper(self) -> None:
        self.depth += 1
        if self.depth > MAX_FORMULA_DEPTH:
            raise self._error(f"It is nested more deeply than the limit of {MAX_FORMULA_DEPTH}.")

    def _accept(self, *signs: str) -> str | None:
        if not self.token.is_sign(*signs):
            return None
        self.at += 1
        return self.tokens[self.at - 1].text

    def _expect(self, sign: str) -> None:
        if not self._accept(sign):
            raise self._unexpected(f"the sign {sign}")

    def _unexpected(self, wanted: str) -> BadInputError:
        problem = f"Here {wanted} belongs. Put an unusual name in backticks."
        if self.token.kind in ("name", "quoted", "number") or self.token.is_sign("(", "."):
            problem += " In a query string a + arrives as a space, so write it there as %2B."
        return self._error(problem)

    def _error(self, problem: str) -> BadInputError:
        return formula_error(problem, self.text, self.token.place)
