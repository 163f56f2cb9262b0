"""Blocks that the workers of a Dask cluster read and keep; only results travel."""

import pkgutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain
from pickle import PickleBuffer
from typing import Any, Generic, TypeVar

import cloudpickle
from distributed import Client, KilledWorker, wait

from app import __version__
from app.core.sources import Part, Source, add, total
from app.errors import UnavailableError, quote

T = TypeVar("T")
R = TypeVar("R")

CONNECT_SECONDS = 10
WORKERLESS_SECONDS = 60


@dataclass
class Blocks(Generic[T]):
    """One part's blocks. Dask asks their size, to know when to spill them to disk."""

    items: list[T]

    def __sizeof__(self) -> int:
        """Pickling finds every array, whatever holds it, and hands it over without a copy."""
        arrays: list[PickleBuffer] = []
        rest = cloudpickle.dumps(self.items, protocol=5, buffer_callback=arrays.append)
        return len(rest) + sum(array.raw().nbytes for array in arrays)


class Cluster(Source[T]):
    """A future per part, each its `Blocks`. Dask remakes those that a lost worker held."""

    def __init__(self, client: Any, futures: list[Any]) -> None:
        self.client, self.futures = client, futures

    def __reduce__(self) -> tuple[Any, ...]:
        """A function for the workers may hold a fit, and so its source, which they never use."""
        return Cluster, (None, [])

    def each(self, function: Callable[[T], R]) -> Iterable[R]:
        return self._gather(partial(_each, function))

    def sum(self, function: Callable[[T], R]) -> R:
        result: R = total(self._gather(partial(_sum, function)))
        return result

    def split(self, function: Callable[[T], Sequence[R]]) -> "Cluster[R]":
        return Cluster(self.client, _submit(self.client, partial(_split, function), self.futures))

    def _gather(self, task: Callable[[Blocks[T]], list[R]]) -> Iterable[R]:
        futures = _submit(self.client, task, self.futures)
        last_seen = time.monotonic()
        while True:
            with suppress(TimeoutError):
                wait(futures, timeout=5)  # type: ignore[no-untyped-call]
                return chain.from_iterable(self.client.gather(futures))
            if self.client.nthreads():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > WORKERLESS_SECONDS:
                raise ConnectionError("it has no workers")


@contextmanager
def on_cluster(address: str) -> Iterator[Callable[[Sequence[Part[Any]]], Cluster[Any]]]:
    """Gives what loads parts on the cluster's workers."""
    client: Any = None
    try:
        client = Client(address, timeout=CONNECT_SECONDS)  # type: ignore[no-untyped-call]
        _check_releases(client)
        try:
            yield lambda parts: Cluster(client, _submit(client, _load, parts))
        except Exception:
            with suppress(OSError, CancelledError):
                if client.status == "running":
                    _check_releases(client)  # of a worker that has joined since
            raise
    except Exception as error:
        lost = client is None or client.status != "running"
        network = isinstance(error, OSError | CancelledError | KilledWorker)
        if not lost and not network:
            raise
        detail = f"The Dask scheduler at {quote(address)} cannot be used: {str(error)[:200]}"
        raise UnavailableError("cluster_lost", detail) from None
    finally:
        with suppress(Exception):
            client.close(timeout=2)


def _check_releases(client: Any) -> None:
    """It sends no function of ours, which another release might lack."""
    ask = partial(pkgutil.resolve_name, "app:__version__")
    releases = client.run(ask, on_error="return")
    try:
        releases["the scheduler"] = client.run_on_scheduler(ask)
    except (ImportError, AttributeError) as error:
        releases["the scheduler"] = error
    for name, release in releases.items():
        if release != __version__ and not isinstance(release, OSError):  # that one has just left
            raise _release_error(name, release, __version__)


def _release_error(name: str, found: object, needed: str) -> UnavailableError:
    has = f"release {found} of logitd" if isinstance(found, str) else "no logitd"
    detail = (
        f"In the Dask cluster, {name} has {has}, and this service has release {needed}. "
        "Install the same release on the scheduler and every worker."
    )
    return UnavailableError("cluster_mismatch", detail)


def _submit(client: Any, task: Callable[[Any], Any], inputs: Sequence[Any]) -> list[Any]:
    return list(client.map(partial(_on_release, __version__, task), inputs, pure=False))


def _on_release(release: str, task: Callable[[T], R], given: T) -> R:
    if release != __version__:
        raise _release_error("a worker", __version__, release)
    return task(given)


def _load(part: Part[T]) -> Blocks[T]:
    return Blocks([load() for load in part()])


def _each(function: Callable[[T], R], blocks: Blocks[T]) -> list[R]:
    return list(map(function, blocks.items))


def _sum(function: Callable[[T], R], blocks: Blocks[T]) -> list[R]:
    return [reduce(add, map(function, blocks.items))] if blocks.items else []


def _split(function: Callable[[T], Sequence[R]], blocks: Blocks[T]) -> Blocks[R]:
    return Blocks(list(chain.from_iterable(map(function, blocks.items))))
