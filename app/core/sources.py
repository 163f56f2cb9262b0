"""Where row blocks live. All that works on a table asks for a function's sum over its blocks."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, reduce
from itertools import chain
from typing import Any, Generic, TypeVar

from app.errors import no_rows_error

T = TypeVar("T")
R = TypeVar("R")


def add(left: Any, right: Any) -> Any:
    """Merge two blocks' results: tuples item by item, anything else by `+`."""
    return tuple(map(add, left, right)) if type(left) is tuple else left + right


def total(results: Iterable[R]) -> R:
    rest = iter(results)
    for first in rest:
        return reduce(add, rest, first)
    raise no_rows_error()


class Source(ABC, Generic[T]):
    """Blocks in a fixed order, so that sums are the same on every run."""

    @abstractmethod
    def each(self, function: Callable[[T], R]) -> Iterable[R]:
        """The function's result for every block, in order."""

    @abstractmethod
    def split(self, function: Callable[[T], Sequence[R]]) -> "Source[R]":
        """A source in which every block is replaced by the blocks that the function makes."""

    def map(self, function: Callable[[T], R]) -> "Source[R]":
        return self.split(lambda block: [function(block)])

    def sum(self, function: Callable[[T], R]) -> R:
        return total(self.each(function))


class InMemory(Source[T]):
    def __init__(self, blocks: Iterable[T]) -> None:
        self.blocks = list(blocks)

    def each(self, function: Callable[[T], R]) -> Iterable[R]:
        if len(self.blocks) == 1:
            return [function(self.blocks[0])]
        return in_threads(function, self.blocks)

    def split(self, function: Callable[[T], Sequence[R]]) -> "InMemory[R]":
        return InMemory(chain.from_iterable(self.each(function)))


Part = Callable[[], Iterable[Callable[[], T]]]
"""Opens one piece of stored data and yields, for each block in it, the call that finishes it."""


class Streamed(Source[T]):
    """Blocks that are read afresh in every pass; only a few are in memory at a time."""

    def __init__(
        self, parts: Sequence[Part[Any]], steps: Callable[[Any], Sequence[T]] = lambda raw: [raw]
    ) -> None:
        self.parts = parts
        self.steps = steps

    def each(self, function: Callable[[T], R]) -> Iterable[R]:
        loaders = (load for part in self.parts for load in part())
        results = in_threads(lambda load: list(map(function, self.steps(load()))), loaders)
        return chain.from_iterable(results)

    def split(self, function: Callable[[T], Sequence[R]]) -> "Streamed[R]":
        steps = self.steps
        return Streamed(self.parts, lambda raw: [b for a in steps(raw) for b in function(a)])

    def load(self) -> InMemory[T]:
        return InMemory(self.each(lambda block: block))


def even_share(size: int, most: int) -> int:
    """How much to put in each task, so that they are alike and come in pairs; little is one."""
    if size < most // 4:
        return most
    return size // (2 * (size // (2 * most) + 1)) + 1


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Map on all cores, in order, without running far ahead of the consumer."""
    running: deque[Future[R]] = deque()
    for item in items:
        running.append(_threads().submit(function, item))
        if len(running) > 2 * cores():
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


@cache
def cores() -> int:
    """How many this process may use, within a container's quota."""
    import joblib  # noqa: PLC0415 - slow to import, and a serving worker starts no threads

    return int(joblib.cpu_count())


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores())
