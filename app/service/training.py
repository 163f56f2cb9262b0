"""A training job, as a helper process runs it: read the rows, fit, store."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from app import disk
from app.core.solvers.minimise import Watch
from app.core.sources import Source, Streamed
from app.data.folder import open_source
from app.errors import LogitdError, UnavailableError
from app.jobs.store import JobStore
from app.limits import MB, memory_error
from app.model.fitted import Model
from app.model.training import Trained, train
from app.notes import Note
from app.options import TrainOptions, conflict
from app.registry.format import Stored
from app.service.calls import Call, Context, context_for, open_rows, read_request
from app.service.catalogue import describe
from app.service.schemas import TrainRequest, check_training
from app.settings import Settings
from app.tables.readers.arrow import release_memory
from app.tables.readers.opened import Opened, Wanted
from app.tables.schema.learn import NeedsTextError
from app.tables.schema.roles import assign_roles
from app.tables.table import Table

PROGRESS_SECONDS = 0.1


def run_job(settings: Settings, call: Call, key: str, body: int) -> tuple[str, int, bytes]:
    """The new version's name, number and description."""
    context, call = context_for(settings, inline=False), replace(call, body=body)
    jobs = JobStore(settings.models_dir, settings.max_queued_jobs)
    jobs.update(key, state="running")
    request = read_request(TrainRequest, call, context)
    check_training(request, call.is_json)
    name, live = request.model, _live_model(context, request.model)
    opened = _open(context, call, request)
    model, report, curves = _train(settings, opened, request, live, _reporter(jobs, key, name))
    release_memory(opened.size)
    model = replace(model, decimal_comma=opened.decimal_comma)
    report.notes[:0] = opened.notes
    if live and request.promote:
        report.notes += _differences(live, model)
    stored = Stored(
        model, disk.now(), report.model_dump_json().encode(), curves.model_dump_json().encode()
    )
    with jobs.unfinished(key) as job:
        state, version = context.registry.add(name, stored, request.promote)
        with suppress(OSError):  # the version is stored, and its caller must hear so
            jobs.change(job, state="succeeded", progress=1, model=name, version=version)
    return name, version, describe(name, state, version, stored)


def _train(
    settings: Settings, opened: Opened, options: TrainOptions, live: Model | None, watch: Watch
) -> Trained:
    earlier, text = live.classes.values if live else (), frozenset[int]()
    while True:
        try:
            with _tables(settings, opened, options, text) as tables:
                return train(
                    opened.header,
                    tables,
                    options,
                    earlier=earlier,
                    max_memory=settings.max_memory,
                    watch=watch,
                )
        except NeedsTextError as error:
            text |= error.columns


def _open(context: Context, call: Call, request: TrainRequest) -> Opened:
    named = (request.target, request.weight_column, *request.columns, *request.ignore)
    expected = [name for name in (*named, *request.categorical, *request.numeric) if name]
    if request.source is None:
        return open_rows(call, request, context, expected)
    return open_source(context.settings.data_dir, request.source, expected, request)


@contextmanager
def _tables(
    settings: Settings, opened: Opened, options: TrainOptions, text: frozenset[int]
) -> Iterator[Source[Table]]:
    """The rows in memory, streamed, or on the cluster."""
    header, roles = opened.header, assign_roles(opened.header, options)
    parts = opened.parts(
        Wanted(header, range(len(header.names)), roles.ignored, roles.categorical | text)
    )
    fits = opened.size <= settings.memory_budget_mb * MB
    if options.source is None:
        if opened.size > settings.max_memory:
            raise memory_error(settings.max_memory, "The table needs")
        yield Streamed(parts).load()
    elif options.solver == "sgd" and not fits:
        reason = "Solver sgd needs the rows in memory, and they pass LOGITD_MEMORY_BUDGET_MB."
        raise conflict("solver", "source", reason)
    elif settings.dask_scheduler and options.solver != "sgd":
        try:
            from app.data.cluster import on_cluster  # noqa: PLC0415 - an optional extra
        except ImportError:
            detail = (
                "LOGITD_DASK_SCHEDULER is set, but logitd was installed without its extra `dask`."
            )
            raise UnavailableError("cluster_lost", detail) from None
        with on_cluster(settings.dask_scheduler, parts) as cluster:
            yield cluster
    else:
        yield Streamed(parts).load() if fits else Streamed(parts)


def _live_model(context: Context, name: str) -> Model | None:
    with suppress(LogitdError):
        return context.registry.read(name, None)[2].model
    return None


def _reporter(jobs: JobStore, key: str, name: str) -> Watch:
    due, best = time.monotonic() + PROGRESS_SECONDS, 0.0

    def watch(done: float) -> None:
        nonlocal due, best
        if time.monotonic() > due:
            due, best = time.monotonic() + PROGRESS_SECONDS, max(best, min(done, 0.99))
            jobs.update(key, progress=round(best, 3), model=name)

    return watch


def _differences(live: Model, new: Model) -> list[Note]:
    def columns(model: Model) -> list[tuple[str, str]]:
        return [(feature.name, feature.kind) for feature in model.encoder.features]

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
