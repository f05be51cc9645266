"""The batch solver beside libRoadRunner."""

from collections.abc import Iterator

from benchmarks import matching
from benchmarks.cases import Case
from benchmarks.effort import Effort
from benchmarks.results import Table, mean_ratios

_RATIO = "libRoadRunner / solver"


def run(cases: list[Case], effort: Effort) -> Iterator[Table]:
    rows, points = [], []
    for case in cases:
        ours, peer = matching.side_by_side(matching.solver(case), matching.roadrunner(case))
        rows.append({"Case": case.name, _RATIO: peer.seconds / ours.seconds} | ours.columns() | peer.columns())
        points += ours.tried + peer.tried
    yield Table("The solver beside libRoadRunner", rows, mean_ratios(rows, [_RATIO]), points)
