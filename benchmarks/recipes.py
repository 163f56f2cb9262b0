"""Whole trainings, from a table in memory to the report: python -m benchmarks.recipes [words]"""

import json
import tempfile
import warnings
from functools import partial

import numpy as np
import statsmodels.api as sm
from glum import GeneralizedLinearRegressorCV
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from app.core.loss import class_probabilities
from app.core.sources import InMemory
from app.core.validation import tuning
from app.model.training import train
from app.options import TrainOptions
from app.tables.names import unnamed
from app.tables.readers.opened import Opened
from app.tables.table import Provenance, Table
from benchmarks import solver
from benchmarks.common import best_time, chosen, head, line, ms, synthetic, times
from benchmarks.peers.environments import run


def ours(x, y, **options):
    """The time, what was trained, and the probabilities."""
    header, cells, step = unnamed(x.shape[1] + 1), np.column_stack([x, y]), 2**20 // x.shape[1]
    tables = [
        Table(header, np.asfortranarray(cells[i : i + step]), provenance=Provenance(first_row=i))
        for i in range(0, len(y), step)
    ]
    settings = TrainOptions(target=header.names[-1], **{"validation_fraction": 0, **options})
    opened = Opened(header, len(y), lambda wanted: [])
    with threadpool_limits(1):
        seconds, trained = best_time(lambda: train(opened, lambda _: InMemory(tables), settings))
    scores = trained.model.score(Table(header, cells), trained.model.schema.markers).scores
    return seconds, trained, class_probabilities(scores).T


def full_table():
    x, y = synthetic(200_000, 50, correlation=0.5)
    seconds, trained, _ = ours(x, y, regularization=0)

    def table():
        result = sm.Logit(y, sm.add_constant(x), check_rank=False).fit(disp=0, tol=1e-5)
        return result.params, result.bse, result.pvalues, result.conf_int(), result.aic

    theirs, (estimates, errors, *_) = best_time(table)
    np.testing.assert_allclose(
        np.c_[trained.estimates.values[0], trained.estimates.inference[0, 0]],
        np.c_[estimates, errors],
        atol=1e-7,
    )
    return seconds, theirs, "statsmodels"


def lasso(rows, columns, strength):
    x, y = synthetic(rows, columns, correlation=0.5)
    seconds, _, found = ours(x, y, regularization=strength, l1_ratio=1)
    z = scale(x)
    optimum = solver.probabilities(solver.glum(rows, strength, 1, 1e-11).fit(z, y), z)
    assert np.abs(found - optimum).max() < 1e-5

    def scikit(name, tol):
        return LogisticRegression(
            C=1 / strength, l1_ratio=1, solver=name, tol=tol, max_iter=5_000, intercept_scaling=1e3
        )

    makers = {
        "glum": partial(solver.glum, rows, strength, 1),
        **{n: partial(scikit, n) for n in ("liblinear", "saga")},
    }
    return seconds, *solver.fastest_peer(
        {name: (z, make) for name, make in makers.items()}, y, optimum
    )


def lasso_of_many_classes(rows, columns, classes):
    """saga is the only solver of scikit-learn's for it."""
    x, y = synthetic(rows, columns, classes, correlation=0.5)
    seconds, _, found = ours(x, y, regularization=1, l1_ratio=1)
    peer, z = LogisticRegression(l1_ratio=1, solver="saga", max_iter=5_000), scale(x)
    theirs = best_time(partial(peer.fit, z, y), 1, 1)[0]
    assert np.abs(peer.predict_proba(z) - found).max() < 0.01
    return seconds, theirs, "saga"


def path(rows, columns, ratio):
    """Peers get five folds and only the strengths that our path went on to try."""
    x, y = synthetic(rows, columns, correlation=0.5)
    tried, inner = set(), tuning.with_strength
    tuning.with_strength = lambda problem, strength, share: (
        tried.add(strength),
        inner(problem, strength, share),
    )[1]
    seconds, _, found = ours(x, y, regularization="auto", l1_ratio=ratio)
    tuning.with_strength = inner
    z, strengths = scale(x), np.array(sorted(tried, reverse=True))
    peers = {
        "glum": GeneralizedLinearRegressorCV(
            family="binomial", alphas=strengths / rows, l1_ratio=ratio, cv=5, gradient_tol=1e-4
        )
    }
    for name in ("liblinear",) if ratio else ("lbfgs", "newton-cholesky"):
        peers[name] = LogisticRegressionCV(
            Cs=1 / strengths, l1_ratios=[ratio], solver=name, cv=5, scoring="neg_log_loss"
        )
    theirs, name = min(
        (best_time(partial(model.fit, z, y), 1, 1)[0], name) for name, model in peers.items()
    )
    assert np.abs(solver.probabilities(peers[name], z) - found).mean() < 0.01  # their folds differ
    return seconds, theirs, name


def report(*shape):
    x, y = synthetic(*shape)
    return ours(x, y, validation_fraction=None)[0], ours(x, y)[0], "logitd without validation"


def descent(rows, columns, name, epochs):
    x, y = synthetic(rows, columns)
    seconds, found, _ = ours(x, y, solver=name, epochs=epochs, init="constant")
    used = found.report.training.options
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, x=scale(x), y=y)
        theirs, loss = json.loads(
            run(
                "torch",
                "with_torch.py",
                file.name,
                used["learning_rate"],
                epochs,
                used["batch_size"] or 0,
            )
        )
    assert abs(loss - found.report.training.history[-1].train_loss) < 2e-3
    return seconds, theirs, "PyTorch"


CASES = {
    "full table, 200k × 50": full_table,
    "lasso, 200k × 50": partial(lasso, 200_000, 50, 200),
    "lasso, 5k × 500": partial(lasso, 5_000, 500, 20),
    "lasso, 5k × 20, 100 classes": partial(lasso_of_many_classes, 5_000, 20, 100),
    "lasso path, 50k × 50": partial(path, 50_000, 50, 1),
    "ridge path, 50k × 50": partial(path, 50_000, 50, 0),
    "default report, 600 × 30": partial(report, 600, 30),
    "default report, 200k × 50": partial(report, 200_000, 50),
    "default report, 50k × 50, 10 classes": partial(report, 50_000, 50, 10),
    "gd, 600 × 30, 1,000 epochs": partial(descent, 600, 30, "gd", 1_000),
    "gd, 200k × 50, 100 epochs": partial(descent, 200_000, 50, "gd", 100),
    "sgd, 600 × 30, 60 epochs": partial(descent, 600, 30, "sgd", 60),
    "sgd, 200k × 50, 3 epochs": partial(descent, 200_000, 50, "sgd", 3),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    head("work", "logitd ms", "against", "its ms", "ratio")
    for title, case in chosen(CASES).items():
        own, other, peer = case()
        line(
            title,
            ms(own),
            peer,
            ms(other),
            f"{other / own:.2f}×" if other < own else times(other / own),
        )
