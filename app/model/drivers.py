"""Which columns move the scores most."""

from collections.abc import Sequence

import numpy as np

from app.core.blocks import Block
from app.core.loss import decide
from app.model.description import Driver
from app.model.fitted import Model


def drivers(model: Model, sample: Sequence[Block]) -> list[Driver]:
    """By the mean size of the contributions that `explain` gives the training rows."""
    sizes, weight = np.zeros(len(model.terms.drivers)), 0.0
    for chunk in (c for block in sample for c in block.chunks(model.layout.chunk_rows)):
        assert chunk.columns is not None
        design, outputs = model.terms.encode(chunk.columns), np.zeros(chunk.size, np.intp)
        if model.layout.outputs > 1:
            outputs = decide(design.times(model.coefficients), None)
        sizes += chunk.rows.weights @ np.abs(model.contributions(design, outputs))
        weight += chunk.rows.weights.sum()
    names, importances = model.terms.drivers, (sizes / weight).tolist()
    return [
        Driver(term=":".join(names[i]), features=list(names[i]), importance=importances[i])
        for i in np.argsort(-sizes, kind="stable").tolist()
    ]
