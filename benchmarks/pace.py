"""The time of one step of one cell. Our steppers and their peers are timed by the same rule, on the same cells."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.cases import Case
from benchmarks.peers import Peer
from benchmarks.timing import seconds_of

_LATER_STEPS = 7
_REPEATS = 3


def mean_over_run(case: Case, seconds_at: Callable[[int], float]) -> float:
    """Each timed step counts with its least time. The first can cost many times the others, so it is weighed apart."""
    later = case.job.steps - 1
    sampled = min(later, _LATER_STEPS)
    steps = [0, *(1 + int(later * (k + 0.5) / sampled) for k in range(sampled))]
    first, *others = (min(seconds_at(step) for _ in range(_REPEATS)) for step in steps)
    return (first + later * math.fsum(others) / max(sampled, 1)) / case.job.steps


def seconds_per_step(case: Case, stepper: Any, dtype: type, count: int) -> float:
    """In a batch of `count` cells, each of which starts from its exact state."""

    def seconds_at(step: int) -> float:
        cells, status = case.cells(count, dtype, step), np.empty(count, np.int8)
        call = partial(stepper.step, cells.states, case.job.dt, cells.parameters, cells.t, cells.states, status)
        if not isinstance(stepper, Peer):
            return seconds_of(call) / count
        stepper.take_seconds()
        call()
        return stepper.take_seconds() / count

    return mean_over_run(case, seconds_at)
