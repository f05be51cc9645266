"""Every interface, from one cell to a million, on the case with the most states."""

import sys
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import odeleap
from benchmarks import matching
from benchmarks.cases import Case
from benchmarks.effort import Effort
from benchmarks.exported import COMPILER, FLAGS, compiled_step, parameter_rows
from benchmarks.results import Row, Table
from benchmarks.stepping import seconds_per_cell, step_in_place
from benchmarks.timing import best_seconds, run_process, seconds_of

_SIMULATED_STEPS = 4
_HISTORY, _FORECAST_VARIABLES, _LEARNING_SECONDS = 4, 6, 2  # a forecaster's time does not depend on its skill


def run(cases: list[Case], effort: Effort) -> Iterator[Table]:
    case = max(cases, key=lambda case: len(case.model.states))

    def row(name: str, measure: Callable[[int], float], factor: float = 1e9) -> Row:
        return {"Interface": name} | {f"{count:,}": factor * measure(count) for count in effort.batches}

    times, memory, commands = [], [], []
    notes = [f"C is compiled by `cc {' '.join(FLAGS)}`." if COMPILER else "C is left out: there is no `cc`."]
    notes.append("`step`, `Population` and C start halfway through the runs, and `simulate` at their start.")
    for match in (matching.solver(case), matching.surrogate(case)):
        if match.stepper is None:
            notes.append(f"The {match.name} is left out: it does not keep the promise.")
            continue
        for name, measure in {"step": seconds_per_cell, "simulate": _simulate, "Population.step": _population}.items():
            times.append(row(f"{name}, {match.name}", partial(measure, match)))
        with TemporaryDirectory() as folder:
            if COMPILER:
                step = compiled_step(match.stepper, case.job.varied, Path(folder))
                times.append(row(f"exported C, {match.name}", partial(_exported, case, step)))
            commands.append(row(f"odeleap sweep, {match.name}", partial(_sweep, match, Path(folder)), 1))
        memory.append(row(f"step, {match.name}", partial(_extra_bytes, match), 1e-3))
    times.append(row("Forecaster.predict", _forecasting(case)))
    yield Table(f"ns for one cell and step of {case.name}, by cells in a call", times, notes)
    yield Table("kB that `step` allocates beside its arrays and its fixed scratch, by cells", memory)
    yield Table(f"Seconds for a whole command that takes {_SIMULATED_STEPS} steps and writes Zarr, by runs", commands)


def _extra_bytes(match: matching.Match, count: int) -> float:
    step, _ = step_in_place(match, count)
    tracemalloc.start()  # NumPy reports to it, and kernels allocate nothing
    try:
        step()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _simulate(match: matching.Match, count: int) -> float:
    case, cells = match.case, match.case.cells(count, match.dtype, step=0)
    initial = {name: cells.states[:, case.model.states.index(name)] for name in case.job.initial}
    times = case.job.dt * np.arange(_SIMULATED_STEPS + 1)
    simulate = partial(match.stepper.simulate, times, cells.parameters, initial, dtype=match.dtype)
    return best_seconds(simulate, case.effort.timing_seconds) / (count * _SIMULATED_STEPS)


def _population(match: matching.Match, count: int) -> float:
    case, cells = match.case, match.case.cells(count, match.dtype)
    population = odeleap.Population(match.stepper, dtype=match.dtype)
    population.add(count, cells.parameters)

    def rewind() -> None:
        population.set({state.name: cells.states[:, k] for k, state in enumerate(case.model.equations.states)})
        population.t = cells.t

    return best_seconds(partial(population.step, case.job.dt), case.effort.timing_seconds, rewind) / count


def _exported(case: Case, step: Callable[..., int], count: int) -> float:
    cells = case.cells(count, np.float32)
    states, parameters = cells.states.copy(), parameter_rows(cells.parameters, case.job.varied)
    call = partial(step, count, states.ctypes.data, parameters.ctypes.data, cells.t, case.job.dt, None)
    if failed := call():
        raise odeleap.SolverError(f"{failed} cells of {case.name} failed in the exported C.")
    return best_seconds(call, case.effort.timing_seconds, partial(np.copyto, states, cells.states)) / count


def _sweep(match: matching.Match, folder: Path, count: int) -> float:
    case, job = match.case, match.case.job
    is_solver = isinstance(match.stepper, odeleap.Solver)
    source = [case.source, "--rtol", match.stepper.rtol] if is_solver else [case.surrogate_file]
    options = ["--until", _SIMULATED_STEPS * job.dt, "--dt", job.dt]
    for name, one in job.ranges.items():
        options += ["--initial" if name in case.model.states else "--vary", f"{name}={one.low}:{one.high}"]

    def sweep(runs: int, output: str) -> None:
        run_process(
            [sys.executable, "-m", "odeleap", "sweep", *source, *options, "--runs", runs, "-o", folder / output]
        )

    if not (folder / "warm.zarr").exists():
        sweep(1, "warm.zarr")  # which fills the kernel cache
    return seconds_of(partial(sweep, count, f"{count}.zarr"))


def _forecasting(case: Case) -> Callable[[int], float]:
    runs = case.trial.exact.after.transpose(1, 0, 2)[..., :_FORECAST_VARIABLES].astype(np.float32)
    forecaster = odeleap.learn(runs, lookahead=1, history=_HISTORY, budget=_LEARNING_SECONDS)

    def seconds(count: int) -> float:
        recent = runs[np.arange(count) % len(runs), :_HISTORY]
        return best_seconds(partial(forecaster.predict, recent), case.effort.timing_seconds) / count

    return seconds
