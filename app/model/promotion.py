"""Whether a retraining is so plainly broken that it should not replace the live version."""

from collections.abc import Iterator
from typing import NamedTuple

from app.errors import listing, quote
from app.model.description import MetricReport, Metrics
from app.model.fitted import Model
from app.notes import Note
from app.tables.names import loose

COLLAPSE = 0.1
"""Sound retrainings differ by chance, but next to never by a factor of ten."""
NOTABLE_CLASS = 0.05
"""A class that held this share of the rows does not vanish from a fresh table by chance."""
_CLEAR_GAIN = 15
"""The summed gain in log loss that chance does not give. It judges figures with no interval."""


class Version(NamedTuple):
    model: Model
    metrics: MetricReport
    notes: list[Note]

    def columns_with(self, code: str) -> set[str]:
        return {note.column or "" for note in self.notes if note.code == code}


def faults(live: Version, new: Version) -> list[str]:
    """Why `new` is to be held back. A model of another task has no faults of this kind."""
    if not _same_task(live.model, new.model):
        return []
    return [*_worse(live, new), *_other_classes(live.model, new.model)]


def _same_task(live: Model, new: Model) -> bool:
    before, now = ({loose(f.name) for f in model.schema.features} for model in (live, new))
    shared = 2 * len(before & now)
    same_target = loose(live.target or "") == loose(new.target or "")
    return same_target and shared > len(before) and shared >= len(now)


def _worse(live: Version, new: Version) -> Iterator[str]:
    before, now = live.metrics.validation, new.metrics.validation or new.metrics.train
    # Balanced class weights spoil the log loss on purpose.
    by_auc = any(version.columns_with("class_weight") for version in (live, new))
    if (
        before
        and _is_clear(before, by_auc)
        and _gain(now, by_auc) < COLLAPSE * _gain(before, by_auc)
    ):
        yield "it gains under a tenth as much over guessing as the live version does"
    rows, earlier = new.metrics.train.rows, live.metrics.train.rows
    if rows < COLLAPSE * earlier:
        yield f"it has {rows:,} rows where the live version has {earlier:,}"
    known = set(map(loose, live.columns_with("label_leak")))
    if leaks := sorted(name for name in new.columns_with("label_leak") if loose(name) not in known):
        yield f"{listing(leaks)} gives the label away"
    categories = {loose(feature.name) for feature in live.model.schema.categories}
    for name in new.columns_with("grouped_rows"):
        if loose(name) in categories:
            yield f"it takes {quote(name)} as the group, which the live version uses as a category"


def _gain(metrics: Metrics, by_auc: bool) -> float:
    return (
        (metrics.roc_auc or 1.0) - 0.5 if by_auc else metrics.baseline_log_loss - metrics.log_loss
    )


def _is_clear(metrics: Metrics, by_auc: bool) -> bool:
    if by_auc:
        return (metrics.roc_auc_low or 0.0) > 0.5
    if metrics.log_loss_high is None:
        return _gain(metrics, by_auc) * metrics.rows > _CLEAR_GAIN
    return metrics.log_loss_high < metrics.baseline_log_loss


def _other_classes(live: Model, new: Model) -> Iterator[str]:
    added = [label for label in new.classes.values if live.classes.find(label) is None]
    if len(added) == len(new.classes.values):
        return
    if added and len(live.classes.values) == 2:
        yield f"it has the class {listing(added)}, which the live version has not"
    shares = zip(live.classes.values, live.shares, strict=True)
    if lost := [c for c, share in shares if share >= NOTABLE_CLASS and new.classes.find(c) is None]:
        yield f"it has lost the class {listing(lost)}"
