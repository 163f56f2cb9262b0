"""A model in two or three plain sentences."""

from collections.abc import Sequence

from app.errors import quote
from app.model.description import Driver, Metrics
from app.model.fitted import Model
from app.notes import Note

_DOUBTS = {
    "label_leak": "{column} alone tells the label, so check that it is known before the outcome.",
    "no_features": "No column could be used, so every row gets the same answer.",
    "no_better_than_baseline": "That is no better than guessing, so do not rely on it.",
    "not_converged": "The fit stopped short of the best one.",
    "loss_rose": "The fit got worse as it went on.",
    "class_in_one_group": "A class lies in one group, so those figures say nothing of it.",
    "rare_class": "A class has only one row, which may be a slip.",
    "class_never_predicted": "There is a class that it never predicts.",
    "flexible_would_help": "Straight lines miss some of the pattern, which `flexible` would learn.",
    "class_weight": "Its probabilities are shifted toward the rare classes.",
}
"""By note, the gravest first."""
_MOST_NAMED = 3
_SLIGHT = 0.2
"""A driver with less than this share of the strongest one's importance is not named."""


def summary(
    model: Model, drivers: Sequence[Driver], held: Metrics | None, notes: Sequence[Note]
) -> str:
    classes = model.classes.values
    target = "the label" if model.target is None else quote(model.target)
    aim = f"whether {target} is {quote(classes[1])}"
    if len(classes) > 2:
        aim = f"which of {len(classes):,} classes {target} is"
    strong = [d for d in drivers[:_MOST_NAMED] if d.importance > _SLIGHT * drivers[0].importance]
    *first, last = [" with ".join(map(quote, driver.features)) for driver in strong] or [""]
    basis = f", mostly from {', '.join(first)}{' and ' * bool(first)}{last}" if strong else ""
    columns = {note.code: note.column for note in reversed(notes)}
    doubts = [
        text.format(column=quote(columns[code]))
        for code, text in _DOUBTS.items()
        if code in columns
    ]
    return " ".join([f"The model predicts {aim}{basis}.", _quality(held), *doubts[:1]])


def _quality(held: Metrics | None) -> str:
    if held is None:
        return "It was not tried on rows that it had not seen, so how well it does is unknown."
    text = (
        f"On rows that it had not seen it is right {held.accuracy:.1%} of the time, against "
        f"{held.baseline_accuracy:.1%} for always guessing the commonest class"
    )
    if held.roc_auc is None:
        return f"{text}."
    low, high = held.roc_auc_low, held.roc_auc_high
    span = "" if low is None else f" (likely {low:.2f} to {high:.2f})"
    return f"{text}, and its ROC AUC is {held.roc_auc:.2f}{span}, where guessing gets 0.5."
