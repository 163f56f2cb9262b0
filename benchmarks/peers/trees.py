"""LightGBM, tuned, and InterpretML's explainable boosting machine. Each gives what predicts."""

import lightgbm
import numpy as np
from interpret.glassbox import ExplainableBoostingClassifier


def as_categories(frame, like):
    kinds = {
        name: like[name].astype("category").dtype for name in like if like[name].dtype == object
    }
    known = {n: frame[n].where(frame[n].isin(kind.categories)) for n, kind in kinds.items()}
    return frame.assign(**known).astype(kinds).set_axis(range(frame.shape[1]), axis=1)


def tuned_lightgbm(frame, labels, threads=0):
    """4 or 31 leaves, and the number of trees, by five-fold cross-validation."""
    classes = labels.max() + 1
    common = (
        {"objective": "binary"}
        if classes == 2
        else {"objective": "multiclass", "num_class": classes}
    )
    common |= {"learning_rate": 0.05, "verbose": -1, "num_threads": threads}
    rows, tried = lightgbm.Dataset(as_categories(frame, frame), labels, free_raw_data=False), []
    for leaves in (4, 31):
        settings = common | {"num_leaves": leaves}
        stop = lightgbm.early_stopping(50, verbose=False)
        losses = next(iter(lightgbm.cv(settings, rows, 3_000, callbacks=[stop]).values()))
        tried.append((losses[-1], len(losses), settings))
    _, trees, settings = min(tried, key=lambda result: result[0])
    booster = lightgbm.train(settings, rows, trees)

    def predict(fresh):
        found = booster.predict(as_categories(fresh, frame))
        return found if classes > 2 else np.column_stack([1 - found, found])

    return predict


def interpretml(frame, labels, threads=-1):
    machine = ExplainableBoostingClassifier(outer_bags=2, n_jobs=threads)
    return machine.fit(frame, labels).predict_proba
