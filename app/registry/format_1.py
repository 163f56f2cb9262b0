"""The migration from format 1, which kept an encoder and a report with its coefficient rows."""

from typing import Any

import numpy as np
import orjson

_NEVER_RECORDED = [
    f"{metric}_{end}" for metric in ("accuracy", "log_loss", "roc_auc") for end in ("low", "high")
]
_INFERENCE = ("std_error", "p_value", "odds_ratio_low", "odds_ratio_high")


def migrate(old: dict[str, Any]) -> dict[str, Any]:
    """The contents of a file of format 1, as those of format 2."""
    settings, report = orjson.loads(old["settings"]), orjson.loads(old["report"])
    features, classes = settings["encoder"]["features"], len(settings["classes"])
    described = {feature["name"]: feature for feature in report["features"]}
    terms = _terms(features, described)
    coefficients = np.frombuffer(old["coefficients"], "<f8").reshape(
        1 if classes == 2 else classes, -1
    )
    by_class = np.sum(report["metrics"]["train"]["confusion_matrix"], axis=1)
    rows, shown = report.pop("coefficients"), classes - (not settings["one_vs_rest"])
    table = np.array([[row[key] for row in rows] for key in ("estimate", *_INFERENCE)], float)
    model = {
        "schema": settings["encoder"] | {"decimal_comma": settings["decimal_comma"]},
        "terms": terms,
        "intercept": report["training"]["options"]["intercept"],
        **{key: settings[key] for key in ("classes", "one_vs_rest", "threshold", "target")},
    }
    for metrics in filter(None, report["metrics"].values()):
        metrics.update(dict.fromkeys(_NEVER_RECORDED))
    arrays = {
        "coefficients": coefficients,
        "averages": _averages(
            terms, described, coefficients, np.frombuffer(old["averages"], "<f8")
        ),
        "shares": by_class / by_class.sum(),
        "estimates": table[0].reshape(shown, -1),
        "inference": table[1:].reshape(len(_INFERENCE), shown, -1),
    }
    head = {"target": settings["target"], "summary": None, "drivers": None}
    report |= dict.fromkeys(("tests", "marginal_effects"))
    report["training"] |= dict.fromkeys(("bic", "pseudo_r2", "lr_p_value"))
    return old | {
        "format": 2,
        "model": orjson.dumps(model),
        "arrays": {name: (a.shape, a.astype("<f8").tobytes()) for name, a in arrays.items()},
        "report": orjson.dumps(head | report),
    }


def _terms(features: list[dict[str, Any]], described: dict[str, Any]) -> list[dict[str, Any]]:
    """In the order of format 1's coefficients. It takes the terms' fields out of the features."""
    numbers, gaps, categories = [], [], []
    for feature in features:
        origin, unit, mean = (feature.pop(key) for key in ("origin", "unit", "fill"))
        own, term = described[feature["name"]], {"features": [feature["name"]]}
        if feature["kind"] == "number":
            moments = {"mean": mean, "deviation": own["deviation"] / unit}
            numbers.append(term | {"kind": "number", "origin": origin, "unit": unit} | moments)
            gaps += [term | {"kind": "gap"}] * feature["gaps"]
        elif feature["kind"] == "category":
            reference = None if own["reference"] is None else own["levels"].index(own["reference"])
            categories.append(term | {"kind": "category", "reference": reference})
    return numbers + gaps + categories


def _averages(
    terms: list[dict[str, Any]], described: dict[str, Any], coefficients: Any, means: Any
) -> Any:
    """Format 1 kept the means of the dense columns, and a category's average as its last level."""
    parts: dict[str, Any] = {}
    column = 0
    for term in terms:
        name = term["features"][0]
        if term["kind"] == "category":
            column += len(described[name]["levels"])
            parts[name] = coefficients[:, column]
        else:
            parts[name] = parts.get(name, 0.0) + coefficients[:, column] * means[column]
        column += 1
    return np.reshape(list(parts.values()), (len(parts), len(coefficients))).T
