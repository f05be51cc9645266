"""The paper's step of 6.25 minutes, beside its Euler's method."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks import matching
from benchmarks.cases import Case
from benchmarks.effort import Effort
from benchmarks.results import Row, Table
from benchmarks.stepping import seconds_per_call
from benchmarks.timing import best_seconds
from odeleap.paper.circuit import Circuit
from odeleap.paper.published import SAMPLE_MINUTES
from odeleap.paper.rivals import BATCH_CELLS, python_euler, rivals, scalar_euler
from odeleap.training.loop import small_matrices

_MINUTES = 25 * SAMPLE_MINUTES


def run(cases: list[Case], effort: Effort) -> Iterator[Table]:
    circuit = Circuit()
    own = [case for case in cases if case.job.dt == _MINUTES and case.model.states == circuit.model.states]
    rows = [row for case in own for row in _within_tolerance(case, circuit, effort.timing_seconds)]
    yield Table("The paper's step within 1%", rows, [] if rows else ["No case is the paper's circuit at its step."])
    with small_matrices():
        times = {
            (one.name, one.cells): best_seconds(partial(one.advance, _MINUTES), effort.timing_seconds) / one.cells
            for one in rivals(circuit)
        }
    python, scalar = times["Euler, plain Python", 1], times["Euler, compiled scalar", BATCH_CELLS]
    rows = [
        _row(name, "a batch" if cells > 1 else "one cell", seconds, python, scalar)
        for (name, cells), seconds in times.items()
    ]
    yield Table("The paper's own network", rows, ["No error is measured here, and the network has no guard."])


def _within_tolerance(case: Case, circuit: Circuit, spend: float) -> Iterator[Row]:
    cells = case.cells(BATCH_CELLS, np.float64)
    first = {**case.model.parameters, **{name: float(value[0]) for name, value in cells.parameters.items()}}
    python = best_seconds(partial(python_euler, cells.states[0].tolist(), first, circuit.as_printed, _MINUTES), spend)
    scalar = best_seconds(partial(scalar_euler(circuit, cells.states, cells.parameters), _MINUTES), spend) / BATCH_CELLS
    euler_error = case.trial.score(circuit.euler, np.float64).error
    entries = [
        ("Euler, plain Python", "one cell", python, math.nan),
        ("Euler, compiled scalar", "a batch", scalar, euler_error),
    ]
    for match in matching.side_by_side(matching.solver(case), matching.surrogate(case)):
        entries.append((match.name, "a batch", match.seconds, match.error))
        entries.append((match.name, "one cell", seconds_per_call(match), match.error))
    for name, call, seconds, error in entries:
        yield {"Case": case.name} | _row(name, call, seconds, python, scalar) | {"Error": error}


def _row(name: str, call: str, seconds: float, python: float, scalar: float) -> Row:
    ratios = {"Python Euler / this": python / seconds, "compiled Euler / this": scalar / seconds}
    return {"Method": name, "A call takes": call, "ns for a cell": 1e9 * seconds, **ratios}
