"""From an opened table to a version that is ready to be stored."""

from contextlib import suppress

from app import disk
from app.core.solvers.minimise import Watch
from app.errors import LogitdError
from app.model.fitted import Model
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
    live = None
    with suppress(LogitdError):
        live = context.registry.read(options.model, None)[2].model
    model, report, curves = train(
        opened,
        load,
        options,
        earlier=live.classes.values if live else (),
        max_memory=context.settings.max_memory,
        watch=watch,
    )
    if live and options.promote:
        report.notes += _differences(live, model)
    texts = report.model_dump_json().encode(), curves.model_dump_json().encode()
    return Stored(model, disk.now(), *texts), options.promote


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
