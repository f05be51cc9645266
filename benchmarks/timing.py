"""Clocks and cores."""

import os
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter

from odeleap.solver.threads import get_num_threads, set_num_threads

_CAN_PIN = hasattr(os, "sched_setaffinity")
CORES = sorted(os.sched_getaffinity(0) if _CAN_PIN else range(os.cpu_count() or 1))
_FEWEST_CALLS = 3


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


def seconds_of(call: Callable[[], object]) -> float:
    started = perf_counter()
    call()
    return perf_counter() - started


def best_seconds(call: Callable[[], object], spend: float, prepare: Callable[[], object] = lambda: None) -> float:
    """The fastest of at least three calls. The first may compile, so it does not use up the time to spend."""
    times, deadline = [], 0.0
    while len(times) < _FEWEST_CALLS or perf_counter() < deadline:
        prepare()
        times.append(seconds_of(call))
        deadline = deadline or perf_counter() + spend
    return min(times)


def run_process(command: Sequence[object], **environment: str) -> str:
    """Return what it printed."""
    words = list(map(str, command))
    result = subprocess.run(words, env=os.environ | environment, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{result.stderr}")
    return result.stdout
