"""A training job, as a helper process runs it: read the rows, fit, store."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from app.core.solvers.minimise import Watch
from app.core.sources import Part, Source, Streamed
from app.data.folder import open_source
from app.errors import UnavailableError
from app.jobs.runner import Trained
from app.jobs.store import JobStore
from app.limits import MB, memory_error
from app.options import TrainOptions, conflict
from app.service.calls import Call, Context, context_for, open_rows, read_request
from app.service.catalogue import describe
from app.service.fitting import fit_version
from app.service.schemas import TrainRequest, check_training
from app.settings import Settings
from app.tables.readers.arrow import release_memory
from app.tables.readers.opened import Opened
from app.tables.schema.learn import Load
from app.tables.table import Table

PROGRESS_SECONDS = 0.1


def run_job(settings: Settings, call: Call, key: str) -> Trained:
    context = context_for(settings, inline=False)
    jobs = JobStore(settings.models_dir, settings.max_queued_jobs, context.registry.stored_by)
    jobs.update(key, state="running")
    request = read_request(TrainRequest, call, context)
    check_training(request, call.is_json)
    name, opened = request.model, _open(context, call, request)
    with _placement(settings, opened, request) as load:
        stored, promote = fit_version(context, opened, load, request, _reporter(jobs, key, name))
    release_memory(opened.size)
    state, version = jobs.succeed(
        key, name, lambda: context.registry.add(name, stored, promote, key)
    )
    return Trained(name, version, describe(name, state, version, stored))


def _open(context: Context, call: Call, request: TrainRequest) -> Opened:
    expected = request.column_names
    if request.source is None:
        return open_rows(call, request, context, expected)
    spread = _on_cluster(context.settings, request)
    return open_source(context.settings.data_dir, request.source, expected, request, spread=spread)


def _on_cluster(settings: Settings, options: TrainOptions) -> bool:
    return bool(settings.dask_scheduler) and options.solver != "sgd"


@contextmanager
def _placement(settings: Settings, opened: Opened, options: TrainOptions) -> Iterator[Load]:
    """What loads the rows: into memory, as a stream, or on the cluster."""
    fits = opened.size <= settings.memory_budget_mb * MB
    if options.source is None:
        if opened.size > settings.max_memory:
            raise memory_error(settings.max_memory, "The table needs")
        yield _in_memory
    elif options.solver == "sgd" and not fits:
        reason = "Solver sgd needs the rows in memory, and they pass LOGITD_MEMORY_BUDGET_MB."
        raise conflict("solver", "source", reason)
    elif settings.dask_scheduler and _on_cluster(settings, options):
        try:
            from app.data.cluster import on_cluster  # noqa: PLC0415 - an optional extra
        except ImportError:
            detail = (
                "LOGITD_DASK_SCHEDULER is set, but logitd was installed without its extra `dask`."
            )
            raise UnavailableError("cluster_lost", detail) from None
        with on_cluster(settings.dask_scheduler) as load:
            yield load
    else:
        yield _in_memory if fits else Streamed


def _in_memory(parts: list[Part[Table]]) -> Source[Table]:
    return Streamed(parts).load()


def _reporter(jobs: JobStore, key: str, name: str) -> Watch:
    due, best = time.monotonic() + PROGRESS_SECONDS, 0.0

    def watch(done: float) -> None:
        nonlocal due, best
        if time.monotonic() > due:
            due, best = time.monotonic() + PROGRESS_SECONDS, max(best, min(done, 0.99))
            jobs.update(key, progress=round(best, 3), model=name)

    return watch
