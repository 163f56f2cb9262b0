"""The list of kinds. A kind that is added here is trained, stored, scored and explained."""

from app.terms.category import Category
from app.terms.cross import Cross
from app.terms.curve import Curve
from app.terms.dated import Cycle, Trend
from app.terms.gap import Gap
from app.terms.number import Number
from app.terms.pair import Pair
from app.terms.product import Offset, Product
from app.terms.term import Term
from app.terms.text import Text

KINDS: list[type[Term]] = [
    Number,
    Gap,
    Category,
    Curve,
    Pair,
    Product,
    Offset,
    Trend,
    Cycle,
    Cross,
    Text,
]
