"""The weight of each word, learnt from the fitted rows alone: its inverse document frequency.

A word that fewer than two of those rows have gets the weight 0. So every split has its own
vocabulary, while all share one encoding of the texts.
"""

import numpy as np

from app.core.arrays import Floats
from app.core.blocks import Block
from app.core.design import Design, Layout
from app.core.sources import Source
from app.core.sparse import Bags

_ROUNDING = 1e-13


def learn_rarities(blocks: Source[Block], layout: Layout) -> Floats:
    """A factor for every design column. Only those of texts are used."""
    sums = blocks.sum(lambda block: _counts(block, layout.width))
    (weights, count, tags, squares), (weight, rows) = sums, sums[:2, -1]
    # Two words of one row may share a piece, so a count of 2 does not show two rows. Each row
    # has a random tag, and a column's tags vary only if they come from several.
    shared = count * squares - tags * tags > _ROUNDING * count * squares
    shares = np.minimum(weights / weight, 1.0)
    rarities: Floats = shared * (1 + np.log((1 + rows) / (1 + rows * shares)))
    return rarities


def with_rarities(block: Block, rarities: Floats) -> Block:
    pieces = [
        piece.weighted(rarities[span]) if isinstance(piece, Bags) else piece
        for span, piece in block.design.spans()
    ]
    return block._replace(design=Design(block.design.dense, pieces[1:]))


def _counts(block: Block, width: int) -> Floats:
    """(4, columns): the sums of weights, ones, tags and squared tags over the fitted rows."""
    weights, tags = block.rows.weights, np.random.default_rng(block.seed).normal(size=block.size)
    values = np.array([weights, np.ones(block.size), tags, tags * tags]) * (weights > 0)
    sums = np.zeros((4, width))
    sums[:, -1] = values.sum(axis=1)
    for span, piece in block.design.spans():
        if isinstance(piece, Bags):
            by_token = piece.tokens.transposed_times(values)
            sums[:, span] = piece.parts.transposed_times(by_token)
    return sums
