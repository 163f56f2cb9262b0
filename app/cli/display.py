"""Replies as a person reads them in a terminal."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

MOST_TERMS = 60
MOST_DRIVERS = 10

_METRICS = {
    "rows": "rows",
    "accuracy": "accuracy",
    "baseline_accuracy": "  of the commonest class",
    "log_loss": "log loss",
    "baseline_log_loss": "  of the class shares",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "brier_score": "Brier score",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
}
_COLUMNS = {
    "class": "class",
    "term": "term",
    "estimate": "estimate",
    "std_error": "std. error",
    "p_value": "p",
    "odds_ratio": "odds ratio",
    "odds_ratio_low": "2.5%",
    "odds_ratio_high": "97.5%",
}
_TESTS = {
    "term": "test of",
    "df": "df",
    "wald": "Wald χ²",
    "p_value": "p",
    "likelihood_ratio": "likelihood ratio",
    "lr_p_value": "its p",
}
_MARGINS = {
    "term": "marginal effect of",
    "estimate": "on the probability",
    "std_error": "std. error",
}
_FIT = {
    "log_likelihood": "log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "pseudo_r2": "McFadden's R²",
    "lr_p_value": "p against no features",
}


@contextmanager
def progress(title: str) -> Iterator[Callable[[float | None], None]]:
    """A bar, if standard error is a terminal. It is told the share done, or None to go away."""
    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, redirect_stdout=False, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task(title, total=1)
        yield lambda done: bar.stop() if done is None else bar.update(task, completed=done)


def headline(model: dict[str, Any]) -> None:
    state = "live" if model["live"] else "stored, but not live"
    _say(f"{model['model']} version {model['version']} is {state}.")


def description(model: dict[str, Any]) -> None:
    headline(model)
    if model["summary"]:
        _say(model["summary"])
    positive = (
        ""
        if model["positive_label"] is None
        else f"; the positive one is {model['positive_label']}"
    )
    _say(f"Classes: {', '.join(map(str, model['classes'][:30]))}{positive}.")
    _metrics({"held out": model["metrics"]["validation"], "training": model["metrics"]["train"]})
    drivers = model["drivers"] or []
    if drivers:
        strongest = ([driver["term"], driver["importance"]] for driver in drivers[:MOST_DRIVERS])
        _table(["what drives it", "importance"], strongest)
    _coefficients(model)
    _statistics(model)
    _notes(model)


def coefficients_csv(model: dict[str, Any]) -> None:
    """The whole table. Text that a spreadsheet would run gets a leading apostrophe."""
    from app.service.csv_reply import cell  # noqa: PLC0415 - it loads NumPy

    rows = [list(_COLUMNS), *([row[key] for key in _COLUMNS] for row in model["coefficients"])]
    sys.stdout.writelines(",".join(map(cell, row)) + "\n" for row in rows)


def _coefficients(model: dict[str, Any]) -> None:
    """With standard errors in the model's own order, and else the strongest drivers first."""
    terms, places = model["coefficients"], {c: i for i, c in enumerate(model["classes"])}
    keys = [key for key in _COLUMNS if any(term[key] is not None for term in terms)]
    keys = [key for key in keys if key != "class" or len(places) > 2]
    if "std_error" not in keys:
        ranks = {None: -1} | {d["term"]: rank for rank, d in enumerate(model["drivers"] or ())}
        terms = sorted(terms, key=lambda t: (ranks.get(t["feature"], 0), places[t["class"]]))
    shown = terms if "std_error" in keys else terms[:MOST_TERMS]
    _table([_COLUMNS[key] for key in keys], ([term[key] for key in keys] for term in shown))
    if len(terms) > len(shown):
        _say(f"And {len(terms) - len(shown):,} more terms; --csv gives them all.")
    references = [f"{f['name']}={f['reference']}" for f in model["features"] if f["reference"]]
    if len(places) > 2 and model["training"]["options"]["multiclass"] != "ovr":
        references.insert(0, f"the class {model['classes'][0]}")
    if references:
        _say(f"Compared with: {', '.join(references[:MOST_TERMS])}.")


def _statistics(model: dict[str, Any]) -> None:
    training, many = model["training"], len(model["classes"]) > 2
    margins = {"class": "class", **_MARGINS} if many else _MARGINS
    for rows, titles in ((model["tests"], _TESTS), (model["marginal_effects"], margins)):
        if rows:
            keys = [key for key in titles if any(row[key] is not None for row in rows)]
            _table([titles[key] for key in keys], ([row[key] for key in keys] for row in rows))
    if covariance := training["options"].get("covariance"):
        figures = [
            f"{title} {training[k]:.6g}" for k, title in _FIT.items() if training[k] is not None
        ]
        _say(f"{training['rows']:,} rows, {covariance} standard errors; {', '.join(figures)}.")


def evaluation(result: dict[str, Any]) -> None:
    _metrics({"this file": result})
    if result["curves"]:
        _say("--json gives the curves.")
    _notes(result)


def model_list(reply: dict[str, Any]) -> None:
    if not reply["models"]:
        _say("There are no models yet. `logitd train FILE --target COLUMN` makes one.")
        return
    rows = (
        [m["model"], m["live_version"], ", ".join(map(str, m["versions"])), m["updated_at"]]
        for m in reply["models"]
    )
    _table(["model", "live", "versions", "updated"], rows)


def _metrics(sets: dict[str, Any]) -> None:
    sets = {title: values for title, values in sets.items() if values}
    first = next(iter(sets.values()))

    def interval(key: str) -> str | None:
        low, high = first.get(f"{key}_low"), first.get(f"{key}_high")
        return None if low is None else f"{low:.3g} to {high:.3g}"

    rows = [[label, *(own[key] for own in sets.values())] for key, label in _METRICS.items()]
    titles = ["", *sets]
    if interval("accuracy"):
        titles.insert(2, "95% interval")
        for row, key in zip(rows, _METRICS, strict=True):
            row.insert(2, interval(key))
    _table(titles, rows)


def _notes(reply: dict[str, Any]) -> None:
    for note in reply["notes"]:
        _say(f"Note: {note['message']}")


def _table(titles: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    rows, table = list(rows), Table(box=box.SIMPLE_HEAD)
    for index, title in enumerate(titles):
        textual = any(isinstance(row[index], str) for row in rows)
        table.add_column(title, justify="left" if textual else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(_text, row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def _say(message: str) -> None:
    Console().print(_text(message), soft_wrap=True)


def _text(value: object) -> Text:
    """Names from a table stay text: neither markup nor a terminal's control codes."""
    text = "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
    return Text("".join(c if c.isprintable() else "\ufffd" for c in text))
