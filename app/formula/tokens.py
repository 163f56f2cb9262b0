"""A formula as names, numbers and signs, and errors that point at one of them."""

import re
from typing import NamedTuple

from app.errors import BadInputError, quote

_TOKEN = re.compile(
    r"(?P<number>(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?(?![\w.]))|(?P<name>[\w.]*\w[\w.]*)"
    r"|`(?P<quoted>[^`]+)`|(?P<sign>\*\*|[-+*/:^~(),=.])|(?P<other>\S)"
)


class Token(NamedTuple):
    kind: str
    """number, name, quoted, sign, other or end."""
    text: str
    place: int

    def is_sign(self, *signs: str) -> bool:
        return self.kind == "sign" and self.text in signs


def tokens_of(formula: str) -> list[Token]:
    found = [
        Token(kind, "^" if match[0] == "**" else match[kind], match.start())
        for match in _TOKEN.finditer(formula)
        if (kind := match.lastgroup)
    ]
    return [*found, Token("end", "", len(formula))]


def formula_error(problem: str, formula: str = "", place: int | None = None) -> BadInputError:
    where = "In `formula`:"
    if place is not None:
        rest = f"at {quote(formula[place:][:25])}" if formula[place:] else "its end"
        where = f"In `formula`, character {place + 1}, {rest}:"
    return BadInputError("invalid_formula", f"{where} {problem}", [(["formula"], problem)])
