"""Readying a process's memory for a long life of short calls."""

import gc

from app.limits import MB


def settle_memory() -> None:
    """Call it once all is imported."""
    gc.freeze()  # collections then pass over the modules, and pause for less
    # glibc maps, and so faults in anew, any block larger than the largest that it has freed, up to
    # 32 MB. After this one, the buffers of a call come from memory that it keeps.
    bytes(31 * MB)
