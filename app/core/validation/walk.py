"""Choosing a strength where fits are dear: a walk from a guess until the held-out loss rises."""

import math
from collections.abc import Callable, Sequence

from app.core.problem import Problem
from app.core.solvers.minimise import Watch
from app.core.solvers.solver import Start, solve

ENOUGH_SCORES = 20_000
"""Held-out rows × outputs. More folds than give so many would hardly move the choice."""
_STEP = 10**0.5
_WEAKEST = 1e-4
_GAP, _GAP_OF_A_ROW = 0.3, 0.01
"""A gap δ costs about δ²/2 of the summed loss, so many rows allow a wider one."""
_FLAT = 1e-4
"""A share of the loss. A stronger penalty that gains less has left nothing to shrink."""
_USUAL_STEPS = 6


def scoring_gap(problem: Problem) -> float:
    """The tolerance of a dear fit that is only made to be scored."""
    return max(_GAP, _GAP_OF_A_ROW * math.sqrt(problem.scaling.rows))


def walk(
    folds: Sequence[Problem],
    penalised: Callable[[Problem, float], Problem],
    guess: float,
    near: float | None,
    watch: Watch,
) -> float:
    """`guess` is for rows of weight 1, and sets the steps. The walk starts at the one nearest
    `near`, which saves fits, and changes nothing where the loss has one lowest point."""
    unit, starts = folds[0].mean_weight, [Start(fold.null_model()) for fold in folds]
    losses: dict[int, float] = {}

    def loss(step: int) -> float:
        if step not in losses:
            losses[step] = 0.0
            for index, fold in enumerate(folds):
                problem = penalised(fold, unit * guess * _STEP**step)
                solution, starts[index] = solve(problem, starts[index], scoring_gap(fold))
                losses[step] += problem.at(solution.theta).held_loss
            watch(min(len(losses) / _USUAL_STEPS, 1.0))
        return losses[step]

    best = first = round(math.log(near / unit / guess, _STEP)) if near else 0
    while loss(best) >= loss(best - 1) and guess * _STEP ** (best - 1) > _WEAKEST:
        best -= 1
    while best >= first and loss(best + 1) < (1 - _FLAT) * loss(best):
        best += 1
    # The lowest point of the parabola through it and its neighbours.
    weaker, own, stronger = loss(best - 1), loss(best), loss(best + 1)
    bend = weaker - 2 * own + stronger
    shift = (weaker - stronger) / (2 * bend) if bend > 0 else 0.0
    return float(f"{unit * guess * _STEP ** (best + math.copysign(min(abs(shift), 1), shift)):.2g}")
