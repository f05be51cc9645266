"""Every interface, from one cell to a million: on the cases marked "breadth", or else the one with the most states."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import odeleap
from benchmarks import interfaces, matching
from benchmarks.cases import Case
from benchmarks.effort import Effort
from benchmarks.exported import COMPILER, FLAGS, compiled_step
from benchmarks.results import Row, Table
from benchmarks.stepping import seconds_per_cell
from benchmarks.timing import seconds_of

_STEPPING = {"step": seconds_per_cell, "simulate": interfaces.simulate, "Population.step": interfaces.population}
_FEWEST_RUNS = 3  # that `learn` takes
_MOST_VERIFIED_NUMBERS = 3e7  # `verify` holds every state at every step several times over


def run(cases: list[Case], effort: Effort) -> Iterator[Table]:
    marked = [case for case in cases if case.entry.get("breadth")]
    chosen = marked or [max(cases, key=lambda case: len(case.model.states))]
    for case in chosen:
        yield from tables(case, [matching.solver(case), matching.surrogate(case)])
    yield _forecasting(chosen[0])  # whose times do not depend on the model


def tables(case: Case, matches: list[matching.Match]) -> Iterator[Table]:
    name = f"{case.name} ({len(case.model.states)} states)"
    notes = [f"The {one.name} is left out: it does not keep the promise." for one in matches if not one.stepper]
    matches = [match for match in matches if match.stepper]
    yield _stepping(f"{name}: ns for one cell and step, by cells in a call", case, matches, notes)
    memory = [_row(case, f"step, {one.name}", partial(interfaces.extra_bytes, one), 1e-3) for one in matches]
    yield Table(f"{name}: kB that `step` allocates beside its arrays, its scratch included, by cells", memory)
    yield _whole_calls(f"{name}: seconds for a whole call, by cells or runs", case, matches)


def _row(case: Case, name: str, measure: Callable[[int], float], factor: float = 1) -> Row:
    return {"Interface": name} | {f"{count:,}": factor * measure(count) for count in case.effort.batches}


def _stepping(title: str, case: Case, matches: list[matching.Match], notes: list[str]) -> Table:
    rows = []
    notes = [*notes, "`step`, `Population` and C start halfway through the runs, and `simulate` at their start."]
    for match in matches:
        rows += [_row(case, f"{name}, {match.name}", partial(one, match), 1e9) for name, one in _STEPPING.items()]
        if not COMPILER:
            notes.append(f"The {match.name}'s C is left out: there is no `cc`.")
            continue
        with TemporaryDirectory() as folder:
            started = perf_counter()
            step = compiled_step(match.stepper, case.job.varied, Path(folder))
            seconds = perf_counter() - started
            notes.append(f"Exporting the {match.name} and `cc {' '.join(FLAGS)}` took {seconds:.0f} s.")
            rows.append(_row(case, f"exported C, {match.name}", partial(interfaces.exported, case, step), 1e9))
    return Table(title, rows, notes)


def _whole_calls(title: str, case: Case, matches: list[matching.Match]) -> Table:
    def verify(count: int) -> float:
        fits = count * case.job.steps * len(case.model.states) <= _MOST_VERIFIED_NUMBERS
        return seconds_of(partial(odeleap.verify, case.surrogate, count)) if fits else math.nan

    rows = []
    for match in matches:
        with TemporaryDirectory() as folder:
            sweep = partial(interfaces.whole_sweep, match, Path(folder))
            rows.append(_row(case, f"odeleap sweep, {match.name}", sweep))
    verify(1)  # which compiles
    rows.append(_row(case, "verify", verify))
    score = case.trial.score(case.surrogate)
    notes = [
        f"A sweep is a new process that takes {interfaces.SIMULATED_STEPS} steps and writes one variable to Zarr.",
        f"`verify` is left out where its runs would hold over {_MOST_VERIFIED_NUMBERS:,.0f} numbers.",
        f"`train` chooses its own numbers of cells. It took {case.surrogate.record['seconds']:.0f} s, and the network "
        f"takes {score.leaped:.1%} of the steps, with an error of {score.error:.2%}.",
    ]
    return Table(title, rows, notes)


def _forecasting(case: Case) -> Table:
    def learn(count: int) -> float:
        return seconds_of(partial(interfaces.learn, case, count)) if count >= _FEWEST_RUNS else math.nan

    forecaster = interfaces.learn(case, case.effort.scored_cells)
    rows = [
        _row(case, f"learn with a budget of {interfaces.LEARNING_SECONDS} s, seconds", learn),
        _row(case, "Forecaster.predict, ns for a cell", partial(interfaces.predict, case, forecaster), 1e9),
    ]
    return Table(f"A forecaster of {case.name}, by runs or cells", rows)
