"""Tests of whole terms, and of the whole model against its intercept."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from app.core.arrays import Floats, Ints
from app.core.inference.covariance import Covariance
from app.core.problem import Problem
from app.core.solvers.minimise import minimise
from app.core.solvers.newton import QuasiNewton
from app.core.solvers.solver import solve
from app.model.description import TermTest
from app.model.fit import Fit
from app.model.straight import Solved, StraightFit
from app.terms.terms import Terms

REFITS_UP_TO = {False: 200_000, True: 5_000_000}
"""Rows × terms, without and with a formula. Each likelihood-ratio test is one more fit."""
_MOST_REFITS = 100
_TOLERANCE = 1e-4
"""On the gap, which leaves a likelihood ratio within its square."""
_SINGULAR = 1e-10


def term_tests(
    fit: StraightFit, covariance: Covariance, *, likelihood: bool, formula: bool
) -> list[TermTest]:
    """`likelihood` says whether the likelihood is a true one, whose ratios may be tested."""
    solved, free = fit.solved[0], fit.scaling.free
    theta, width = solved.solution.theta, len(free)
    outputs = np.arange(int(len(theta) > 1), len(theta))
    tested = [(name, columns[free[columns]]) for name, columns in _outermost(fit.terms)]
    small = len(tested) <= _MOST_REFITS and fit.scaling.rows * len(tested) <= REFITS_UP_TO[formula]
    refits = _Refits(solved) if likelihood and small else None
    root, tests = covariance.root.reshape(len(covariance.root), -1), []
    for name, columns in tested:
        places = (outputs[:, None] * width + columns).ravel()
        wald, count = _wald(theta.ravel()[places], root[:, places]), len(places)
        ratio = refits.ratio(places) if refits and count else None
        tests.append(
            TermTest(
                term=name,
                df=count,
                wald=wald,
                p_value=None if wald is None else _upper_tail(wald, count, covariance.freedom),
                likelihood_ratio=ratio,
                lr_p_value=None if ratio is None else _upper_tail(ratio, count, math.inf),
            )
        )
    return tests


def null_loss(fit: Fit) -> float:
    """Of the best model with only the intercept and any offset."""
    scaling = fit.scaling
    if not isinstance(fit, StraightFit) or not scaling.layout.fixed:
        return scaling.null_loss(scaling.class_weights)
    free = np.append(np.zeros(len(scaling.free) - 1, bool), scaling.free[-1])
    factors = 1 / fit.class_factors
    rows = fit.solved[0].problem.source.map(
        lambda block: block.carrying(weights=block.rows.weights * factors[block.rows.labels])
    )
    problem = Problem(rows, replace(scaling, free=free), scaling.class_weights)
    return problem.at(solve(problem)[0].theta if free.any() else problem.null_model()).loss


def _outermost(terms: Terms) -> Iterator[tuple[str, Ints]]:
    """The terms that no other contains, with their design columns. A gap goes with its number."""
    columns: dict[tuple[str, ...], list[int]] = {}
    for term, span in terms.in_order():
        if not term.fixed:
            columns.setdefault(term.labels, []).extend(range(span.start, span.stop))
    products = [set(labels) for labels in columns if len(labels) > 1]
    for labels, own in columns.items():
        if not any(set(labels) < other for other in products):
            yield ":".join(labels), np.array(own)


def _wald(estimates: Floats, root: Floats) -> float | None:
    errors = np.linalg.norm(root, axis=0)
    if not len(errors) or not errors.all():
        return None
    values, vectors = np.linalg.eigh((root / errors).T @ (root / errors))
    if values[0] < _SINGULAR:  # as with more coefficients than groups
        return None
    return float(np.square((estimates / errors) @ vectors) @ (1 / values))


def _upper_tail(statistic: float, count: int, freedom: float) -> float:
    """Of χ², or of F where the covariance itself is estimated from so many groups."""
    if math.isinf(freedom):
        return float(special.chdtrc(count, statistic))
    return float(special.fdtrc(count, freedom, statistic / count))


class _Refits:
    def __init__(self, solved: Solved) -> None:
        assert solved.root is not None
        self.problem, self.theta = solved.problem, solved.solution.theta
        self.root = solved.root.reshape(len(solved.root), -1)
        self.loss = self.problem.at(self.theta).loss

    def ratio(self, places: Ints) -> float | None:
        """Twice the rise in loss when these coefficients are held at 0."""
        root, shape = self.root, self.theta.shape
        held, triangle = np.linalg.qr(root[:, places])
        # What the full model's Hessian expects of the other coefficients.
        start = self.theta.ravel() - root.T @ (
            held @ np.linalg.solve(triangle.T, self.theta.ravel()[places])
        )

        def by_covariance(gradient: Floats) -> Floats:
            whitened = root @ gradient.ravel()
            return np.reshape(root.T @ (whitened - held @ (held.T @ whitened)), shape)

        at = self.problem.at
        found = minimise(at, QuasiNewton(by_covariance), at(start.reshape(shape)), _TOLERANCE)
        return max(2 * (found.losses[-1][0] - self.loss), 0.0) if found.converged else None
