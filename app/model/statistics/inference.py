"""Everything that a straight fit's covariance and likelihood give, gathered once."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from app.core.blocks import Block
from app.core.inference.covariance import Covariance, robust
from app.core.solvers.minimise import Watch, within
from app.model.description import MarginalEffect, TermTest
from app.model.estimates import Estimates
from app.model.fitted import Model
from app.model.sampling.plan import Plan
from app.model.statistics.coefficients import estimate
from app.model.statistics.margins import marginal_effects
from app.model.statistics.tests import term_tests
from app.model.straight import Solved, StraightFit
from app.options import TrainOptions
from app.terms.contrasts import Contrasts

STORED_COVARIANCE_CELLS = 1_100_000
"""A model of up to 1,000 coefficients keeps its covariance, for intervals of predictions."""


class Inference(NamedTuple):
    model: Model
    estimates: Estimates
    tests: list[TermTest] | None = None
    marginal_effects: list[MarginalEffect] | None = None


def infer(
    model: Model,
    fit: StraightFit,
    contrasts: Contrasts,
    plan: Plan,
    options: TrainOptions,
    watch: Watch,
) -> Inference:
    covariances = [
        _covariance(solved, index if model.one_vs_rest else None, plan, within(watch, 0, 0.3))
        for index, solved in enumerate(fit.solved)
    ]
    estimates = estimate(fit, covariances, contrasts, options.firth, within(watch, 0.3, 1))
    covariance, scaling, formula = covariances[0], fit.scaling, bool(options.formula)
    if covariance is None or model.one_vs_rest:
        return Inference(model, estimates)
    root = scaling.with_filled_gaps(scaling.changes(covariance.root.reshape(-1, model.terms.width)))
    model.terms.complete(root, scaling.totals / scaling.weight)
    root = root.reshape(covariance.root.shape)
    likelihood = is_likelihood(model, plan, options)
    tests = term_tests(fit, covariance, likelihood=likelihood, formula=formula)
    margins = marginal_effects(model, root, plan.blocks, scaling.rows, formula)
    if root.size <= STORED_COVARIANCE_CELLS:
        model = replace(model, margin=root * special.stdtrit(covariance.freedom, 0.975))
    return Inference(model, estimates, tests, margins)


def is_likelihood(model: Model, plan: Plan, options: TrainOptions) -> bool:
    """Whether the fit is the maximum of a likelihood of independent rows."""
    plain = plan.covariance == "classical" and model.weight_kind != "sampling"
    return plain and not options.firth and not model.one_vs_rest


def fit_statistics(
    loss: float, null: float, parameters: tuple[int, int] | None, rows: int
) -> dict[str, Any]:
    """`parameters` are the model's and the null model's, where the likelihood is a true one."""
    found = {
        "aic": None,
        "bic": None,
        "lr_p_value": None,
        "pseudo_r2": 1 - loss / null if null else None,
    }
    if parameters:
        count, extra = parameters[0], parameters[0] - parameters[1]
        found |= {"aic": 2 * (count + loss), "bic": count * math.log(rows) + 2 * loss}
        found["lr_p_value"] = (
            float(special.chdtrc(extra, max(2 * (null - loss), 0))) if extra else None
        )
    return found | {"log_likelihood": -loss, "null_deviance": 2 * null}


@np.errstate(all="ignore")
def _covariance(solved: Solved, own: int | None, plan: Plan, watch: Watch) -> Covariance | None:
    """Under one-vs-rest, `own` is the class that was fitted against the others."""
    problem, root = solved.problem, solved.root
    if root is None or not len(root) or plan.covariance is None:
        return None
    if plan.covariance == "classical":  # weights that are no counts say nothing of how many rows
        return Covariance(root if plan.counts else root * math.sqrt(problem.mean_weight))
    grouped = plan.grouped  # else only copies carry a group, for the splits

    def as_fitted(block: Block) -> Block:
        labels = block.rows.labels if own is None else (block.rows.labels == own).astype(np.intp)
        return block.carrying(labels=labels, groups=block.rows.groups if grouped else None)

    problem = replace(problem, source=problem.source.map(as_fitted))
    return robust(problem, solved.solution.theta, root, plan.counts, watch)
