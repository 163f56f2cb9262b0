"""One limit on memory for all the processes of a server.

A call starts when what it is expected to need is free. Since that is a guess, running calls are
watched too: idle helpers give way first, and then the youngest call, which starts again later.
"""

import time

from app.jobs.census import Census, Entry, Role
from app.limits import MB, memory_error

HELPER_BYTES = 150 * MB
"""A helper with its libraries loaded."""
HEADROOM = 0.05
"""This share of the limit is kept for what calls take between two looks."""
PROMISE_SECONDS = 10
"""A call has taken what it needs by now, so that the measure replaces the guess."""
SHORTAGE_SECONDS = 0.5
"""Long enough for every worker to see that memory is short."""


class Budget:
    def __init__(self, census: Census, limit: int) -> None:
        self.census, self.limit, self.usable = census, limit, limit * (1 - HEADROOM)

    def has_room(self, expected: int) -> bool:
        """A call that would run alone is always tried. A small one ignores others' guesses."""
        working = [(e, size) for e, size in self.census.measure() if e.role != Role.IDLE]
        small = expected < HELPER_BYTES
        taken = sum(size if small else _promised(entry, size) for entry, size in working)
        alone = all(entry.role == Role.WORKER for entry, _ in working)
        return alone or taken + HELPER_BYTES + expected <= self.usable

    def must_give_way(self, own: Entry) -> bool:
        """Whether this helper's call has to stop for older ones. It fails if it can never fit."""
        sizes = self.census.measure()
        if sum(_promised(entry, size) for entry, size in sizes) > self.usable:
            self.census.board.short_at = time.monotonic()
        workers = sum(size for entry, size in sizes if entry.role == Role.WORKER)
        busy = [(entry, size) for entry, size in sizes if entry.role == Role.BUSY]
        if workers + sum(size for entry, size in busy if entry.pid == own.pid) > self.usable:
            raise memory_error(self.limit)
        youngest = all(entry.busy_since <= own.busy_since for entry, _ in busy)
        return youngest and workers + sum(size for _, size in busy) > self.usable

    def is_short(self) -> bool:
        return bool(time.monotonic() - self.census.board.short_at < SHORTAGE_SECONDS)


def _promised(entry: Entry, size: int) -> int:
    growing = entry.role == Role.BUSY and time.monotonic() - entry.busy_since < PROMISE_SECONDS
    return max(size, HELPER_BYTES + int(entry.expected)) if growing else size
