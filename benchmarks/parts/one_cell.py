"""The whole Python call of `step` on one cell, beside libRoadRunner's `oneStep`."""

from collections.abc import Iterator

from benchmarks import matching
from benchmarks.cases import Case
from benchmarks.effort import Effort
from benchmarks.results import Row, Table, mean_ratios
from benchmarks.stepping import seconds_per_call

_RATIOS = ("oneStep / solver", "oneStep / surrogate")


def run(cases: list[Case], effort: Effort) -> Iterator[Table]:
    rows = []
    for case in cases:
        matches, runner = (matching.solver(case), matching.surrogate(case)), matching.roadrunner(case)
        peer = seconds_per_call(runner)
        row: Row = {"Case": case.name, "oneStep, µs": 1e6 * peer}
        for ratio, match in zip(_RATIOS, matches, strict=True):
            seconds = seconds_per_call(match)
            row |= {f"{match.name}, µs": 1e6 * seconds, ratio: peer / seconds}
        rows.append(row)
    notes = [*mean_ratios(rows, _RATIOS), "`step` is passed the cell's values; `oneStep` has them set beforehand."]
    yield Table("One cell in a call, at matched error", rows, notes)
