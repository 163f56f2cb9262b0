"""A text, as its words, its pairs of neighbouring words, and the pieces of its words."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise, repeat
from typing import Any, Self

import numpy as np

from app.core.arrays import Floats, Ints, ones
from app.core.blocks import Columns
from app.core.sources import Source
from app.core.sparse import Bags, Sparse, starts_of
from app.tables.markers import Markers
from app.tables.schema.labels import Labelled
from app.tables.schema.schema import Schema
from app.tables.schema.texts import texts_of
from app.terms.strongest import strongest, strongest_of_all
from app.terms.term import Contrast, Encoder, Term, positions
from app.terms.vocabulary import Texts, learn_vocabulary, places_among
from app.terms.words import once_a_row, pieces_of, split

PIECE_WEIGHT = 0.45
"""A word has some twenty pieces, which at full weight would drown the word itself."""
NAMED_WORDS = 5
"""In an explanation."""
_REMEMBERED_IN_TRAINING, _REMEMBERED_IN_SCORING = 400_000, 50_000
"""Words whose columns are kept at hand, at about 200 bytes each."""


@dataclass(frozen=True, eq=False)
class Text(Term):
    """Its columns are the words, then the pairs, then the pieces."""

    kind = "text"
    entries = 30
    is_text = True
    keyed = True

    words: Sequence[str]
    pairs: Sequence[int]
    pieces: Sequence[str]
    """As `Vocabulary` has them."""
    weights: Sequence[float] | None = None
    """Each column's weight, once a fit has learnt it."""

    @classmethod
    def learn(cls, schema: Schema, rows: Source[Labelled]) -> Sequence[Self]:
        terms, markers = [], schema.markers
        for feature, position in zip(schema.texts, schema.training_places.texts, strict=True):
            blocks = rows.map(partial(_numbered, position, markers.of(feature.name)))
            terms.append(cls((feature,), *learn_vocabulary(blocks)))
        return [term for term in terms if term.width]

    @classmethod
    def encoder(cls, terms: Sequence[Self], schema: Schema) -> Encoder:
        (term,), (place,) = terms, positions(terms, schema.texts)

        def encode(columns: Columns) -> Bags:
            assert columns.texts is not None
            return term._reader.read(columns.texts[:, place])[0]

        return encode

    @property
    def width(self) -> int:
        return len(self.words) + len(self.pairs) + len(self.pieces)

    @property
    def first_piece(self) -> int:
        return len(self.words) + len(self.pairs)

    def described(self, estimates: Floats) -> list[Ints]:
        """A piece says little to a reader."""
        return strongest(estimates[:, : self.first_piece])

    def summary(self) -> dict[str, Any]:
        return {"size": len(self.words)}

    def contrasts(self) -> list[Contrast]:
        pieces = (f"…{piece}…".replace("… ", "").replace(" …", "") for piece in self.pieces)
        names = [*self.words, *map(self._pair, self.pairs), *pieces]
        return list(map(Contrast, names, range(len(names))))

    def emphasis(self) -> Floats:
        return np.repeat([1, PIECE_WEIGHT], [self.first_piece, len(self.pieces)])

    def weighted(self, rarities: Floats, coefficients: Floats) -> Self:
        """A known word takes over its pieces' part, in its weight and in its coefficient. Scores
        stay as they were, a word's coefficient is its whole effect, and scoring does less."""
        parts = self._reader.parts(self.words, np.zeros(0, np.intp))
        weights, known = rarities.copy(), len(self.words)
        parts = replace(parts, values=weights.take(parts.columns), in_fit=True)
        weights[:known] = np.sqrt(parts.squared().times(ones(self.width)[None])[0])
        coefficients[:, :known] = parts.times(coefficients) / np.maximum(weights[:known], 1e-100)
        return replace(self, weights=weights.tolist())

    def listed(self, coefficients: Floats) -> tuple[list[str], Floats]:
        chosen = strongest_of_all(coefficients[:, : len(self.words)])
        return [self.words[index] for index in chosen.tolist()], coefficients[:, chosen].T

    def words_behind(self, cells: Any, coefficients: Floats, outputs: Ints) -> list[Any]:
        """The words that add most to each row's score, or take most from it. A word has half
        the part of each pair that it is in."""
        bags, words, pairs = self._reader.read(cells)
        rows, tokens = bags.tokens.row_of_entries(), bags.tokens.columns
        moves = bags.parts.times(coefficients)[outputs[rows], tokens] * bags.scales[rows]
        names = [[word] for word in words] + [self._pair(key).split(" ") for key in pairs.tolist()]
        entries, found = list(zip(tokens.tolist(), moves.tolist(), strict=True)), []
        for start, stop in pairwise(bags.tokens.starts.tolist()):
            sums: dict[str, float] = {}
            for token, move in entries[start:stop]:
                for word in names[token]:
                    sums[word] = sums.get(word, 0.0) + move / len(names[token])
            top = sorted(sums.items(), key=lambda item: -abs(item[1]))[:NAMED_WORDS]
            found.append([{"word": word, "contribution": move} for word, move in top if move])
        return found

    def _pair(self, key: int) -> str:
        first, second = divmod(key, len(self.words))
        return f"{self.words[first]} {self.words[second]}"

    @cached_property
    def _reader(self) -> "_Reader":
        return _Reader(self)


def _numbered(position: int, markers: Markers, rows: Labelled) -> Texts:
    table = rows.table
    return (table.part << 40) + table.first_row, split(texts_of(table, position, markers))


class _Reader:
    """From texts to their rows of the design."""

    def __init__(self, term: Text) -> None:
        self.words = {word: column for column, word in enumerate(term.words)}
        self.pieces = {piece: column for column, piece in enumerate(term.pieces, term.first_piece)}
        self.pairs = np.array([*term.pairs, np.iinfo(np.int64).max])
        self.width, self.fitted = term.width, term.weights is not None
        self.weights = None if term.weights is None else np.array(term.weights)
        self.remembered: dict[str, bytes] = {}

    def read(self, texts: Any) -> tuple[Bags, list[str], Ints]:
        """With the tokens: the distinct words, and then the keys of the known pairs."""
        found, known = split(texts), len(self.words)
        keys, rows = found.pairs(places_among(found.words, self.words), known)
        places = self.pairs.searchsorted(keys)
        fitted = self.pairs.take(places) == keys
        pairs, codes = np.unique(places[fitted], return_inverse=True)
        count = len(found.words) + len(pairs)
        rows, codes = once_a_row(
            np.concatenate([found.rows, rows[fitted]]),
            np.concatenate([found.codes, codes + len(found.words)]),
            count,
        )
        starts = rows.searchsorted(np.arange(len(texts) + 1)).astype(np.int32)

        tokens = Sparse(starts, codes.astype(np.int32), count)
        return Bags.of(tokens, self.parts(found.words, pairs)), found.words, self.pairs.take(pairs)

    def parts(self, words: Sequence[str], pairs: Ints) -> Sparse:
        """The columns that each of these words stands for, and then each of these pairs."""
        own = [self.remembered.get(word) or self._columns(word) for word in words]
        packed = b"".join([*own, (len(self.words) + pairs).astype(np.int32).data])
        columns, sizes = np.frombuffer(packed, np.int32), [len(one) // 4 for one in own]
        starts = starts_of(sizes + [1] * len(pairs))
        values = None if self.weights is None else self.weights.take(columns)
        return Sparse(starts, columns, self.width, values)

    def _columns(self, word: str) -> bytes:
        """Packed as 32-bit integers."""
        pieces = () if self.fitted and word in self.words else pieces_of(word)
        columns = {self.words.get(word, -1), *map(self.pieces.get, pieces, repeat(-1))}
        columns.discard(-1)
        if len(self.remembered) >= (
            _REMEMBERED_IN_SCORING if self.fitted else _REMEMBERED_IN_TRAINING
        ):
            self.remembered.clear()
        packed = array("i", columns).tobytes()
        self.remembered[word] = packed
        return packed
