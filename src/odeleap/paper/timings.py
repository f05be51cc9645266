"""Table 1: the processor time of each rival, on one thread."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from time import thread_time

import numpy as np

from odeleap.paper.published import SAMPLE_MINUTES, TIMINGS
from odeleap.paper.rivals import Rival
from odeleap.stepping.threads import get_num_threads, set_num_threads
from odeleap.training.loop import small_matrices


@dataclass(frozen=True)
class Timing:
    """Seconds for one cell: the mean and the standard deviation of the timings."""

    name: str
    cells: int
    lookahead: int
    mean: float
    spread: float


@contextmanager
def one_thread() -> Iterator[None]:
    """The thread's own clock is deaf to other programs, but also to helper threads, so there must be none."""
    threads = get_num_threads()
    set_num_threads(1)
    try:
        with small_matrices():
            yield
    finally:
        set_num_threads(threads)


def time_rivals(rivals: Sequence[Rival], lookahead: int, seconds: float) -> list[Timing]:
    """Each timing repeats its call for about `seconds`. The rivals take turns, so that a slow spell hits all alike."""
    calls = [partial(rival.advance, lookahead * SAMPLE_MINUTES) for rival in rivals]
    with one_thread():
        repeats = [_repeats_to_fill(call, seconds) for call in calls]
        rounds = [[_time(call, n) / n for call, n in zip(calls, repeats, strict=True)] for _ in range(TIMINGS)]
    return [
        Timing(rival.name, rival.cells, lookahead, times.mean() / rival.cells, times.std(ddof=1) / rival.cells)
        for rival, times in zip(rivals, np.transpose(rounds), strict=True)
    ]


def _repeats_to_fill(call: Callable[[], object], seconds: float) -> int:
    call()  # which may compile
    repeats = 1
    while (spent := _time(call, repeats)) < seconds / 4:
        repeats *= 2
    return math.ceil(repeats * seconds / spent)


def _time(call: Callable[[], object], repeats: int) -> float:
    started = thread_time()
    for _ in range(repeats):
        call()
    return thread_time() - started
