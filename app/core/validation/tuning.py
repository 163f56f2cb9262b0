"""Choosing the penalty's strength by cross-validated loss, along a warm-started path."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from app.core.problem import Problem
from app.core.solvers.minimise import Watch
from app.core.solvers.solver import Start, solve

PER_DECADE = 4
WEAKEST = 1e-3
PATIENCE = 4
"""The path ends after this many strengths in a row that are no better than the best."""


def with_strength(problem: Problem, strength: float, l1_ratio: float) -> Problem:
    return replace(problem, l2=strength * (1 - l1_ratio), l1=strength * l1_ratio)


def strengths(problem: Problem, l1_ratio: float) -> list[float]:
    """Powers of ten and their steps, from one that leaves next to no model down to a slight one."""
    top = 10 * problem.weight
    if l1_ratio:
        pull = np.abs(problem.at(problem.null_model()).gradient[:, :-1]).max(initial=0.0)
        top = min(top, float(pull) / l1_ratio)
    low = int(np.floor(PER_DECADE * np.log10(WEAKEST * problem.mean_weight)))
    high = int(np.ceil(PER_DECADE * np.log10(max(top, WEAKEST * problem.mean_weight))))
    return [float(f"{10 ** (step / PER_DECADE):.3g}") for step in range(high, low - 1, -1)]


def best_strength(
    folds: Sequence[Problem], path: Sequence[float], l1_ratio: float, watch: Watch
) -> float:
    starts = [Start(fold.null_model()) for fold in folds]
    losses: list[float] = []
    for strength in path:
        losses.append(0.0)
        for index, fold in enumerate(folds):
            problem = with_strength(fold, strength, l1_ratio)
            # Held-out loss is compared between strengths, which needs few digits.
            solution, starts[index] = solve(problem, starts[index], tolerance=0.02)
            losses[-1] += solution.losses[-1][1]
        watch(len(losses) / len(path))
        if len(losses) - 1 - np.argmin(losses) >= PATIENCE and losses[-1] > min(losses):
            break
    return path[int(np.argmin(losses))]
