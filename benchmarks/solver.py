"""The shipped solver against scikit-learn's and glum's: python -m benchmarks.solver [words]

All get arrays in memory and λ = 1. Peers get them standardised; our time includes standardising.
Each peer runs at the loosest tolerance that keeps every probability within 1e-5 of the optimum's,
with the better of one and all BLAS threads and, for categories, its best form of the design.
"""

import statistics
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from glum import GeneralizedLinearRegressor
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder, scale
from threadpoolctl import threadpool_limits

from app.core.blocks import Block, Rows, cut
from app.core.design import Design, Layout
from app.core.loss import class_probabilities
from app.core.pieces import Coded, Dense
from app.core.problem import Problem
from app.core.scaling import learn_scaling
from app.core.solvers.solver import solve
from app.core.sources import InMemory
from benchmarks.common import SEED, best_time, chosen, head, line, ms, synthetic, times
from tests.support import REAL_DATA


def real(name, target, **options):
    frame = pd.read_csv(REAL_DATA / name, **options)
    y, numbers = pd.factorize(frame.pop(target))[0], frame.select_dtypes("number")
    codes = [pd.factorize(frame[name])[0] for name in frame if name not in numbers]
    return np.ascontiguousarray(numbers, float), y, codes


def many_levels():
    random, (x, _) = np.random.default_rng(SEED), synthetic(10**6, 10)
    shares = 1 / np.arange(1, 1_001)
    codes = random.choice(1_000, len(x), p=shares / shares.sum())
    score = x @ random.normal(0, 0.5, 10) + random.normal(0, 1, 1_000)[codes]
    return x, (score + random.logistic(size=len(x)) > 0).astype(int), [codes]


def shared_factors(rows, columns):
    """As in gene expression: a few causes move all the columns."""
    random = np.random.default_rng(SEED)
    loadings = random.standard_normal((20, columns)) / np.sqrt(np.arange(1, 21))[:, None]
    x = random.standard_normal((rows, 20)) @ loadings + random.standard_normal((rows, columns))
    return x, (x[:, :5].sum(axis=1) + random.logistic(size=rows) > 1).astype(int), []


SHAPES = {
    "569 × 30 (breast cancer)": lambda: (*load_breast_cancer(return_X_y=True), []),
    "4,601 × 58 (spambase)": lambda: real("spambase.csv", "spam"),
    "1M × 50, independent": lambda: (*synthetic(10**6, 50), []),
    "1M × 50, correlated 0.9": lambda: (*synthetic(10**6, 50, correlation=0.9), []),
    "50k × 1,000, correlated 0.9": lambda: (*synthetic(50_000, 1_000, correlation=0.9), []),
    "100k × 50, 10 classes": lambda: (*synthetic(10**5, 50, 10), []),
    "20k × 16, 26 classes (letter)": lambda: real("letter.csv", "letter"),
    "32,561 × 108, categories (adult)": lambda: real("adult.csv", 14, header=None),
    "1M × 50, 1% positives": lambda: (*synthetic(10**6, 50, positives=0.01), []),
    "500 × 5,000": lambda: (*synthetic(500, 5_000), []),
    "500 × 5,000, 20 shared factors": partial(shared_factors, 500, 5_000),
    "1M × 10 and 1,000 levels": many_levels,
}


def ours(x, y, categories):
    starts = np.cumsum([0, *(c.max() + 1 for c in categories)])
    layout = Layout(x.shape[1], int(y.max()) + 1, int(starts[-1]), len(categories))
    design = Design(Dense.of(x))
    if categories:
        codes = (np.column_stack(categories) + starts[:-1]).astype(np.int32)
        design = Design(design.dense, [Coded(codes, layout.others)])

    def fit():
        source = InMemory(cut(Block(design, Rows(y, np.ones(len(y)))), layout))
        scaling = learn_scaling(source, layout, standardize=True, intercept=True, centre=True)
        solution, _ = solve(Problem(source, scaling, scaling.class_weights, l2=1.0))
        return scaling.coefficients(solution.theta)

    with threadpool_limits(1):
        seconds, coefficients = best_time(fit)
    return seconds, class_probabilities(design.times(coefficients)).T


def peers(x, y, categories):
    """By name: the design, and a model for a tolerance."""
    forms, frame = {"": x}, x
    if categories:
        indicators = OneHotEncoder().fit_transform(np.column_stack(categories))
        forms = {" (sparse)": sparse.hstack([x, indicators], "csr")}
        if indicators.shape[1] < 200:
            forms[" (dense)"] = forms[" (sparse)"].toarray()
        frame = pd.DataFrame(x).add_prefix("x")
        frame = frame.assign(**{f"c{j}": pd.Categorical(c) for j, c in enumerate(categories)})

    def scikit(solver, **options):
        return lambda tol: LogisticRegression(solver=solver, tol=tol, max_iter=5_000, **options)

    found = {}
    for form, design in forms.items():
        for solver in ("newton-cg", "newton-cholesky", "lbfgs"):
            if solver != "newton-cholesky" or design.shape[1] < 2_000:
                found[solver + form] = design, scikit(solver)
        if y.max() == 1 and design.size < 10**7:  # it is far behind on larger tables
            # It penalises the intercept, which a large scaling undoes.
            found["liblinear" + form] = design, scikit("liblinear", intercept_scaling=1e3)
    if y.max() == 1 and x.shape[1] < 2_000:
        found["glum"] = frame, partial(glum, len(y), 1, 0)
    return found


def glum(rows, strength, l1_ratio, tol):
    return GeneralizedLinearRegressor(
        family="binomial", alpha=strength / rows, l1_ratio=l1_ratio, gradient_tol=tol
    )


def probabilities(model, design):
    if hasattr(model, "predict_proba"):
        return model.predict_proba(design)
    return np.column_stack([1 - (p := model.predict(design)), p])


def fastest_peer(candidates, y, optimum):
    """A peer is given up once a fit that is still too rough takes well longer than the best."""
    best = (np.inf, "none")
    for name, (design, make) in candidates.items():
        tolerance = 3e-3
        while tolerance > 1e-14:
            began = time.perf_counter()
            model = make(tolerance).fit(design, y)
            first = time.perf_counter() - began
            error = np.abs(probabilities(model, design) - optimum).max()
            if error <= 1e-5 and first < 2 * best[0] + 0.5:
                for threads in (None, 1):
                    with threadpool_limits(threads):
                        seconds, _ = best_time(partial(make(tolerance).fit, design, y), 0.5, 1)
                    best = min(best, (seconds, name))
            if error <= 1e-5 or first > 1.2 * best[0] + 0.5:
                break
            tolerance /= 10 if error > 1e-3 else 3
    return best


def main():
    warnings.simplefilter("ignore")
    head("shape", "logitd ms", "largest error", "fastest peer", "its ms", "ratio")
    ratios = []
    for name, make in chosen(SHAPES).items():
        x, y, categories = make()
        seconds, found = ours(x, y, categories)
        candidates = peers(scale(x), y, categories)
        design, exact = next(iter(candidates.values()))
        optimum = exact(1e-11).fit(design, y).predict_proba(design)
        error = np.abs(found - optimum).max()
        assert error <= 1e-5, error
        theirs, peer = fastest_peer(candidates, y, optimum)
        ratios.append(theirs / seconds)
        line(name, ms(seconds), f"{error:.0e}", peer, ms(theirs), times(ratios[-1]))
    line("geometric mean", "", "", "", "", times(statistics.geometric_mean(ratios)))


if __name__ == "__main__":
    main()
