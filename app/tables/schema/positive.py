"""Which of two classes of text is the positive one."""

from collections.abc import Sequence

from app.tables import words
from app.tables.cells import bare, fold, is_plain
from app.tables.words import words_of

_SHORTEST_STEM = 3
"""Letters left after a prefix, in an alphabet: "inner" does not negate "ner", nor "no" "o"."""


def positive_index(texts: Sequence[str], counts: Sequence[int], earlier: int | None) -> int:
    """`texts` are in sorted order. `earlier` is the index of the live version's positive class."""
    if all(map(is_plain, texts)):
        return 1
    folded = list(map(fold, texts))
    for word in words.PLAINLY_AFFIRMATIVE:
        if word in folded:
            return folded.index(word)
    if earlier is not None:
        return earlier
    for affirms in (_is_opposite_word, _is_negated_by):
        first, second = affirms(texts[0], texts[1]), affirms(texts[1], texts[0])
        if first != second:
            return int(second)
    return int(counts[1] <= counts[0])


def _is_opposite_word(text: str, other: str) -> bool:
    """Both must be known, since t may mean treated and f female."""
    return _word(text) in words.AFFIRMATIVE and _word(other) in words.NEGATIVE


def _is_negated_by(text: str, other: str) -> bool:
    """As Renewed is by "Not renewed" or "Did not renew", and ckd by notckd."""
    own, others = words_of(text), words_of(other)
    if not words.NEGATIONS.isdisjoint(own):
        return False
    if not words.NEGATIONS.isdisjoint(others):
        return len(_word(other)) > 2 or _word(other) == "no"  # NE is also a direction
    stem, whole = "".join(own), "".join(others)
    long_enough = len(stem) >= (_SHORTEST_STEM if stem.isascii() else 1)
    return (
        long_enough and whole.endswith(stem) and whole.removesuffix(stem) in words.NEGATING_PREFIXES
    )


def _word(text: str) -> str:
    return bare(text).removesuffix(".")
