"""Blocks that the workers of a Dask cluster read and keep; only results travel."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial, reduce
from itertools import chain
from typing import Any, TypeVar

from distributed import Client, KilledWorker, wait

from app.core.sources import Part, Source, add, total
from app.errors import UnavailableError, quote

T = TypeVar("T")
R = TypeVar("R")

CONNECT_SECONDS = 10
WORKERLESS_SECONDS = 60


class Cluster(Source[T]):
    """A future per part, each a list of blocks. Dask remakes those that a lost worker held."""

    def __init__(self, client: Any, futures: list[Any]) -> None:
        self.client, self.futures = client, futures

    def each(self, function: Callable[[T], R]) -> Iterable[R]:
        return self._gather(partial(_each, function))

    def sum(self, function: Callable[[T], R]) -> R:
        result: R = total(self._gather(partial(_sum, function)))
        return result

    def split(self, function: Callable[[T], Sequence[R]]) -> "Cluster[R]":
        return Cluster(
            self.client, self.client.map(partial(_split, function), self.futures, pure=False)
        )

    def _gather(self, task: Callable[[list[T]], list[R]]) -> Iterable[R]:
        futures = self.client.map(task, self.futures, pure=False)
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
        yield lambda parts: Cluster(client, client.map(_load, parts, pure=False))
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


def _load(part: Part[T]) -> list[T]:
    return [load() for load in part()]


def _each(function: Callable[[T], R], blocks: list[T]) -> list[R]:
    return list(map(function, blocks))


def _sum(function: Callable[[T], R], blocks: list[T]) -> list[R]:
    return [reduce(add, map(function, blocks))] if blocks else []


def _split(function: Callable[[T], Sequence[R]], blocks: list[T]) -> list[R]:
    return list(chain.from_iterable(map(function, blocks)))
