"""The scikit-learn pipelines that equal logitd's default model. Run it to store both."""

import joblib
import pandas as pd
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

sklearn.set_config(assume_finite=True)


def classifier(solver, tol):
    return LogisticRegression(solver=solver, tol=tol, max_iter=5_000)


def pipeline(frame, dense=True):
    model = classifier("newton-cholesky", 1e-10)
    numbers = list(frame.select_dtypes("number"))
    gaps = [name for name in numbers if frame[name].hasnans]
    categories = [name for name in frame if name not in numbers]
    if not categories and not gaps:
        return make_pipeline(StandardScaler(), model)
    steps = [
        (make_pipeline(*[SimpleImputer()] * bool(gaps), StandardScaler()), numbers),
        (MissingIndicator(features="all"), gaps),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=not dense), categories),
    ]
    return make_pipeline(make_column_transformer(*steps, sparse_threshold=float(not dense)), model)


def load():
    return joblib.load("numbers.joblib"), joblib.load("named.joblib")


if __name__ == "__main__":
    for name in ("numbers", "named"):
        x = pd.read_csv(f"{name}.csv")
        y = x.pop("y")
        fitted = pipeline(x).fit(x.to_numpy() if name == "numbers" else x, y)
        joblib.dump(fitted, f"{name}.joblib")
