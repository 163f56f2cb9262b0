"""The calls that a worker sends to a helper process.

A worker imports this to name them, and must stay small: so each loads its libraries when it runs.
"""

import os
import threading
from dataclasses import replace

from app.core.sources import cores
from app.jobs.runner import Trained
from app.service.calls import INLINE_BYTES, Call, Chunk, Extent, Reply, Task, context_for
from app.settings import Settings


def prepare() -> None:
    """Load, while the helper waits, what its first call would have to."""
    import pyarrow as pa  # noqa: PLC0415

    import app.model.evaluation  # noqa: PLC0415
    import app.service.scoring  # noqa: PLC0415
    import app.service.training  # noqa: F401, PLC0415

    # Counted now, before the helper is kept off any. Arrow's own count ignores a container's quota.
    pa.set_cpu_count(cores())


def train(settings: Settings, call: Call, key: str, body: int) -> Trained:
    from app.service.training import run_job  # noqa: PLC0415

    return run_job(settings, replace(call, body=body), key)


def answer(
    settings: Settings, task: Task, call: Call, room: float, out: int, body: int | None = None
) -> Reply | None:
    """Make the call. The bulk of a large reply is left in the file `out`."""
    context = context_for(settings, inline=False)._replace(room=room, spill=_Spill(out))
    return task(context, call if body is None else replace(call, body=body))


class _Spill:
    """Leaves a reply's first megabyte in memory, and puts the rest in a file as it is made."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor, self.size, self.lock = descriptor, 0, threading.Lock()

    def __call__(self, data: bytes) -> Chunk:
        with self.lock:
            start, self.size = self.size, self.size + len(data)
        if start + len(data) <= INLINE_BYTES:
            return data
        rest = memoryview(data)
        while rest:  # a write may be cut short, and only the next one then says why
            rest = rest[os.pwrite(self.descriptor, rest, start + len(data) - len(rest)) :]
        return Extent(start, len(data))
