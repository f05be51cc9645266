"""How long a new process takes to be of use."""

import sys
from collections.abc import Iterator
from functools import partial

from benchmarks import first_step
from benchmarks.cases import Case
from benchmarks.effort import Effort
from benchmarks.results import Row, Table
from benchmarks.timing import best_seconds, run_process


def run(cases: list[Case], effort: Effort) -> Iterator[Table]:
    commands: dict[str, list[object]] = {"Python alone": ["-c", ""], "odeleap --help": ["-m", "odeleap", "--help"]}
    by_size = sorted(cases, key=lambda case: len(case.model.states))
    for case in (by_size[0], by_size[-1]):
        arguments = [case.surrogate_file, case.surrogate.dt, 1]
        commands[f"Load the surrogate of {case.name}, and step"] = ["-P", first_step.__file__, *arguments]
    rows: list[Row] = [
        {"Process": name, "Seconds": best_seconds(partial(run_process, [sys.executable, *rest]), effort.timing_seconds)}
        for name, rest in commands.items()
    ]
    yield Table("A new process, from start to exit, with its kernels cached", rows)
