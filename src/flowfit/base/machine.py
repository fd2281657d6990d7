"""What the machine has for this process."""

import os


def cores() -> int:
    """Those that it may run on, which a scheduler or `taskset` can make fewer than all."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
