"""Two threads against one."""

from collections.abc import Iterator

from benchmarks import matching
from benchmarks.cases import Case
from benchmarks.cores import CORES, on_cores
from benchmarks.effort import Effort
from benchmarks.results import Row, Table, mean_ratios
from benchmarks.stepping import seconds_per_cell

_RATIO = "one / two"


def run(cases: list[Case], effort: Effort) -> Iterator[Table]:
    title = f"Two threads against one, on {effort.threaded_cells:,} cells"
    if len(CORES) < 2:
        yield Table(title, [], ["Not measured: this process may use only one core."])
        return
    matches = [match(case) for case in cases for match in (matching.solver, matching.surrogate)]
    rows = [_measure(match, effort) for match in matches if match.stepper]
    yield Table(title, rows, mean_ratios(rows, [_RATIO]))


def _measure(match: matching.Match, effort: Effort) -> Row:
    def nanoseconds(threads: int) -> float:
        with on_cores(threads):
            return 1e9 * seconds_per_cell(match, effort.threaded_cells)

    one, two = nanoseconds(1), nanoseconds(2)
    return {"Case": match.case.name, "Stepper": match.name, "One, ns": one, "Two, ns": two, _RATIO: one / two}
