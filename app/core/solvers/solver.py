"""The `auto` solver: start from the optimum of a smaller problem, then finish on the whole one."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats
from app.core.blocks import Block, cut, join
from app.core.problem import Problem
from app.core.solvers.conjugate import Conjugate
from app.core.solvers.hessian import Detail, Hessian
from app.core.solvers.lasso import Proximal
from app.core.solvers.minimise import Solution, Watch, minimise, unwatched
from app.core.solvers.newton import FIRST_BUDGET, Newton
from app.core.solvers.orthant import Orthant
from app.core.solvers.rowspace import RowSpace, is_wide
from app.core.sources import InMemory

TOLERANCE = 1e-5
"""On the gap, half of which bounds any probability's distance from the optimum's."""

SAMPLE_CELLS = 8_000_000
"""The largest sample that a fit starts from; a larger one saves no further pass."""
ROWS_PER_LEVEL = 30
"""A sample has about this many rows of even a rare level, or all that there are."""
DENSE_ELASTIC_NET = 1_000
"""With more coefficients, most of which a mild lasso leaves in use, a full Hessian is too dear."""


class Start(NamedTuple):
    """What a fit hands on to a similar one."""

    theta: Floats
    hessian: Hessian | None = None
    weight: float = 1.0


def solve(
    problem: Problem,
    start: Start | None = None,
    tolerance: float = TOLERANCE,
    watch: Watch = unwatched,
) -> tuple[Solution, Start]:
    # A rough fit from a near start is over too soon to gain by the row space.
    if is_wide(problem) and (start is None or tolerance <= TOLERANCE):
        space = RowSpace(problem)
        start = Start(space.lift(solve(space.problem, None, tolerance / 30, watch)[0].theta))
    start = start or _from_sample(problem) or Start(problem.null_model())
    point = problem.at(start.theta * problem.scaling.free)
    null_loss = problem.scaling.null_loss(problem.class_weights)
    if not point.value <= 1.01 * null_loss:  # a start that is worse than none
        start = Start(problem.null_model())
        point = problem.at(start.theta)
    known = start.hessian
    if known and start.weight != problem.weight:
        known = known._replace(values=known.values * (problem.weight / start.weight))
    tolerance *= math.sqrt(problem.unit_weight)
    guide = _guide(problem, tolerance, known)
    solution = minimise(problem.at, guide, point, tolerance, watch)
    return solution, Start(solution.theta, guide.hessian, problem.weight)


def _from_sample(problem: Problem) -> Start | None:
    scaling, layout = problem.scaling, problem.layout
    size = max(min(scaling.rows // 16, SAMPLE_CELLS // layout.row_work), 12 * layout.width, 2_000)
    if layout.wide or 3 * size > scaling.rows or size * layout.dense > 4 * SAMPLE_CELLS:
        return None
    rate = size / scaling.rows
    # Rare classes and levels are drawn more often, and weighted down to match.
    by_class = size / layout.classes / (scaling.class_weights / scaling.weight * scaling.rows)
    by_level = ROWS_PER_LEVEL / np.maximum(scaling.sizes / scaling.weight * scaling.rows, 1.0)
    drawn = join(problem.source.sum(lambda block: [_draw(block, by_class, by_level)]))
    if not drawn.size:
        return None
    sample = replace(
        problem,
        source=InMemory(cut(drawn, layout)),
        scaling=replace(scaling, rows=drawn.size),
        # A sample supports only as bold a model as a table of its own size would.
        l2=max(problem.l2, problem.mean_weight / rate),
    )
    # The sample's optimum is itself about √(coefficients / rate) from the table's.
    tolerance = 0.5 * math.sqrt(problem.mean_weight * layout.outputs * layout.width / rate)
    guide = _guide(sample, tolerance, None)
    assert not isinstance(guide, Conjugate)
    theta = minimise(sample.at, guide, sample.at(problem.null_model()), tolerance).theta
    known = guide.measure(theta, FIRST_BUDGET / rate)
    return Start(theta, _floored(known, 0.1 * problem.mean_weight), problem.weight)


def _guide(
    problem: Problem, tolerance: float, known: Hessian | None
) -> Newton | Conjugate | Proximal | Orthant:
    layout = problem.layout
    if layout.wide and problem.l2 and not problem.l1:
        return Conjugate(problem)
    if not problem.l1:
        return Newton(problem, tolerance, known)
    many_in_use = problem.l2 >= problem.l1 or layout.outputs > 1 or layout.wide
    if many_in_use and layout.outputs * layout.width > DENSE_ELASTIC_NET:
        return Orthant(problem)
    return Proximal(problem, tolerance, known)


def _draw(block: Block, by_class: Floats, by_level: Floats) -> Block:
    chances = by_class.take(block.rows.labels)
    for span, piece in list(block.design.spans())[1:]:
        np.maximum(chances, piece.squared().times(by_level[None, span])[0], out=chances)
    luck = np.random.default_rng(block.seed).random(block.size, np.float32)
    rows = np.flatnonzero((luck < chances) & (block.rows.weights > 0))
    drawn = block.bare().take(rows)
    return drawn.carrying(weights=drawn.rows.weights / np.minimum(chances[rows], 1.0))


def _floored(known: Hessian, floor: float) -> Hessian:
    """Keep a direction that the sample happens to miss from looking flat."""
    if known.detail is Detail.DIAGONAL:
        return known
    return known._replace(values=known.values + floor * np.eye(known.values.shape[-1]))
