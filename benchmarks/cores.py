"""Keeping a measurement to some cores."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from odeleap.stepping.threads import get_num_threads, set_num_threads

_CAN_PIN = hasattr(os, "sched_setaffinity")
CORES = sorted(os.sched_getaffinity(0) if _CAN_PIN else range(os.cpu_count() or 1))


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Threads and processes that start inside inherit the cores, so a peer cannot take more."""
    threads, cores = get_num_threads(), os.sched_getaffinity(0) if _CAN_PIN else None
    set_num_threads(count)
    if cores:
        os.sched_setaffinity(0, CORES[-count:])
    try:
        yield
    finally:
        set_num_threads(threads)
        if cores:
            os.sched_setaffinity(0, cores)
