"""Whether a straight model's residuals show curves or pairs, by score tests on a sample."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from app.core.arrays import Floats
from app.core.blocks import Block
from app.core.loss import class_logits, cross_entropy
from app.errors import listing
from app.model.fitted import Model
from app.notes import Note

_FALSE_ALARMS = 0.01
"""The chance of a note on a table that is truly linear, over all the tests together."""
_CELLS = 60_000
_FEWEST_ROWS = 500
"""The tests' size. What they miss on so many rows is too slight to change a model for."""
_PAIRED = 24
"""Only the strongest columns are tried in pairs."""
_CLASSES = 3
_CLIP = 2.0
"""In standard deviations. It keeps a few outliers from deciding a test."""
_MOST_NAMED = 4
_TINY = 1e-4
"""A variance that keeps a shape which is all but fitted from testing its rounding."""


def flexibility_notes(model: Model, sample: Sequence[Block], counts: bool) -> list[Note]:
    names = [name for name, *_ in model.terms.drivers]
    # The residuals of a text's own rows are too small to test.
    if not names or model.layout.texts:
        return []
    parts, residuals, weights = _sampled(model, sample)
    counts = counts and sample[0].rows.groups is None  # the counts of one group are one draw
    if not counts:
        weights = weights / weights.mean()
    sizes = np.sqrt(np.square(parts).mean(axis=0))
    straight = (parts / (sizes + 1e-300)).astype(np.float32)
    clipped, count = straight.clip(-_CLIP, _CLIP), len(model.schema.numbers)
    strongest = np.sort(np.argsort(-sizes, kind="stable")[:_PAIRED])
    sides, numbers = clipped[:, strongest], clipped[:, :count]
    shapes = (numbers, np.square(numbers), numbers * np.square(numbers))
    curves, pairs = np.zeros(count), np.zeros(1)
    for residual in residuals[np.argsort(-model.shares[-len(residuals) :])[:_CLASSES]]:
        pulls = (residual * weights).astype(np.float32)
        noise = (residual**2 * weights ** (1 if counts else 2)).astype(np.float32)
        shares = noise / (noise.sum() + _TINY)
        lines = straight[:, :count] - shares @ straight[:, :count]
        spreads = shares @ np.square(lines) + _TINY
        for shape in shapes:  # less what the intercept and the column's own line have fitted
            rest = shape - shares @ shape - lines * (shares @ (shape * lines) / spreads)
            curves = np.maximum(curves, (pulls @ rest) ** 2 / (noise @ np.square(rest) + _TINY))
        squares = np.square(sides)
        products = ((sides.T * pulls) @ sides) ** 2 / ((squares.T * noise) @ squares + _TINY)
        pairs = np.maximum(pairs, np.triu(products, 1))
    tests = (3 * len(curves) + pairs.size // 2 + 1) * min(len(residuals), _CLASSES)
    clear = special.chdtri(1, _FALSE_ALARMS / tests)
    found = [(curves[j], names[j]) for j in np.flatnonzero(curves > clear)]
    found += [
        (pairs[a, b], f"{names[strongest[a]]}:{names[strongest[b]]}")
        for a, b in np.argwhere(pairs > clear)
    ]
    if not found:
        return []
    ranked = [name for _, name in sorted(found, reverse=True)]
    message = (
        f"Straight lines miss curves or pairs of columns in {listing(ranked, _MOST_NAMED)}. "
        "Set `flexible` to true to learn them."
    )
    return [Note("flexible_would_help", message, ranked[0] if ranked[0] in names else None)]


def _sampled(model: Model, sample: Sequence[Block]) -> tuple[Floats, Floats, Floats]:
    """Some rows' contributions, residuals and weights. A group gives one row."""
    wanted = max(_CELLS // len(model.terms.drivers), _FEWEST_ROWS)
    stride = sum(block.size for block in sample) // wanted + 1
    parts, residuals, weights, groups = [], [], [], []
    for block in sample:
        assert block.columns is not None
        design = model.terms.encode(block.columns.take(slice(None, None, stride)))
        rows = block.rows.take(slice(None, None, stride))
        scores = class_logits(design.times(model.coefficients), model.one_vs_rest)
        parts.append(model.contributions(design, np.zeros(len(rows.labels), np.intp)))
        residuals.append(cross_entropy(scores, rows.labels)[1].T)
        weights.append(rows.weights)
        groups += [] if rows.groups is None else [rows.groups]
    kept = np.unique(np.concatenate(groups), return_index=True)[1] if groups else slice(None)
    return (
        np.concatenate(parts)[kept],
        np.concatenate(residuals)[kept].T,
        np.concatenate(weights)[kept],
    )
