"""The time of `step` at a matched setting, for other batches than the one that it was matched on."""

import math
from collections.abc import Callable
from functools import partial
from time import perf_counter

import numpy as np

from benchmarks.cases import Case
from benchmarks.matching import Match
from benchmarks.pace import mean_over_run, seconds_per_step
from benchmarks.peers import Peer
from benchmarks.timing import best_seconds, seconds_of

_HUGE_BATCH, _STEADY_SECONDS = 500_000, 0.5


def step_in_place(match: Match, count: int) -> tuple[Callable[[], object], Callable[[], object]]:
    """The call, and what undoes it."""
    cells = match.case.cells(count, match.dtype)
    states, status = cells.states.copy(), np.empty(count, np.int8)
    step = partial(match.stepper.step, states, match.case.job.dt, cells.parameters, cells.t, states, status)
    return step, partial(np.copyto, states, cells.states)


def seconds_per_cell(match: Match, count: int) -> float:
    return best_per_cell(match.case, count, *step_in_place(match, count))


def best_per_cell(
    case: Case, count: int, call: Callable[[], object], prepare: Callable[[], object] = lambda: None
) -> float:
    """A huge, slow batch is timed only once, and so must follow a smaller one that compiles its kernels."""
    if count >= _HUGE_BATCH:
        prepare()
        if (seconds := seconds_of(call)) > _STEADY_SECONDS:
            return seconds / count
    return best_seconds(call, case.effort.timing_seconds, prepare) / count


def seconds_per_call(match: Match) -> float:
    """With one cell in each call. libRoadRunner never takes more."""
    if match.stepper is None:
        return math.nan
    case = match.case
    count, dt, step = case.effort.scored_cells, case.job.dt, match.stepper.step
    if isinstance(match.stepper, Peer):
        return seconds_per_step(case, match.stepper, match.dtype, count)

    def seconds_at(index: int) -> float:
        cells = case.cells(count, match.dtype, index)
        values = [{name: float(one[cell]) for name, one in cells.parameters.items()} for cell in range(count)]
        calls = list(zip(cells.states[:, None], values, strict=True))
        started = perf_counter()
        for state, parameters in calls:
            step(state, dt, parameters, cells.t)
        return (perf_counter() - started) / count

    return mean_over_run(case, seconds_at)
