"""The batch solver beside the other batch solvers."""

from collections.abc import Iterator

import numpy as np

from benchmarks import matching
from benchmarks.cases import Case
from benchmarks.effort import Effort
from benchmarks.results import Row, Table, mean_ratios

_RATIO = "faster peer / solver"


def run(cases: list[Case], effort: Effort) -> Iterator[Table]:
    rows, points = [], []
    for case in (case for case in cases if not case.stiff):
        matches = matching.side_by_side(matching.solver(case), matching.heyoka(case), matching.diffrax(case))
        ours, heyoka, diffrax = matches
        row: Row = {"Case": case.name, _RATIO: float(np.fmin(heyoka.seconds, diffrax.seconds)) / ours.seconds}
        for match in matches:
            row |= match.columns()
            points += match.tried
        rows.append(row)
    notes = mean_ratios(rows, [_RATIO]) if rows else ["Every case is stiff."]
    yield Table("The solver beside heyoka and diffrax, on non-stiff cases", rows, notes, points)
