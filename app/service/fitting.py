"""From an opened table to a version that is ready to be stored."""

from contextlib import suppress

import orjson

from app import disk
from app.core.solvers.minimise import Watch
from app.errors import LogitdError
from app.model.description import MetricReport
from app.model.fitted import Model
from app.model.promotion import Version, faults
from app.model.training import train
from app.notes import Note
from app.options import TrainOptions
from app.registry.format import Stored
from app.service.calls import Context
from app.tables.readers.opened import Opened
from app.tables.schema.learn import Load


def fit_version(
    context: Context, opened: Opened, load: Load, options: TrainOptions, watch: Watch
) -> tuple[Stored, bool]:
    """The version, and whether it is to go live."""
    live = _live_version(context, options.model)
    model, estimates, report, curves = train(
        opened,
        load,
        options,
        earlier=live.model.classes.values if live else (),
        max_memory=context.settings.max_memory,
        watch=watch,
    )
    promote = bool(options.promote)
    if live and promote:
        new = Version(model, report.metrics, report.notes)
        if options.promote == "auto" and (reasons := faults(live, new)):
            report.notes.append(_not_promoted(reasons, options.model))
            promote = False
        report.notes += _differences(live.model, model)
    texts = report.model_dump_json().encode(), curves.model_dump_json().encode()
    return Stored(model, disk.now(), estimates, *texts), promote


def _live_version(context: Context, name: str) -> Version | None:
    with suppress(LogitdError):
        stored = context.registry.read(name, None)[2]
        found = orjson.loads(stored.findings)
        notes = [Note(**note) for note in found["notes"]]
        return Version(stored.model, MetricReport(**found["metrics"]), notes)
    return None


def _not_promoted(reasons: list[str], name: str) -> Note:
    message = (
        f"This version was stored but not made live, because {', and '.join(reasons)}. To use it "
        f"all the same, send its number to PUT /models/{name}/live or to `logitd promote {name}`, "
        "or train with `promote` true."
    )
    return Note("not_promoted", message)


def _differences(live: Model, new: Model) -> list[Note]:
    def columns(model: Model) -> list[tuple[str, str]]:
        return [(feature.name, feature.kind) for feature in model.schema.features]

    changed = {
        "columns": columns(live) != columns(new),
        "classes": list(map(repr, live.classes.values)) != list(map(repr, new.classes.values)),
    }
    return [
        Note(
            f"changed_{what}",
            f"Its {what} differ from the last live version's; callers may need to change.",
        )
        for what, differs in changed.items()
        if differs
    ]
