"""The guarded surrogate, with the cells that it hands over, beside libRoadRunner and the solver."""

from collections.abc import Iterator

from benchmarks import matching
from benchmarks.cases import Case
from benchmarks.effort import Effort
from benchmarks.results import Row, Table, mean_ratios

_RATIOS = ("libRoadRunner / surrogate", "solver / surrogate")


def run(cases: list[Case], effort: Effort) -> Iterator[Table]:
    for kind, stiff in (("stiff", True), ("non-stiff", False)):
        rows, points = [], []
        for case in (case for case in cases if case.stiff == stiff):
            ours, *rivals = matching.side_by_side(
                matching.surrogate(case), matching.roadrunner(case), matching.solver(case)
            )
            score = case.trial.score(case.surrogate)
            row: Row = {"Case": case.name, "States": len(case.model.states), "surrogate, ns": 1e9 * ours.seconds}
            row |= {"Error": score.error, "Worst": score.worst, "Leaped, %": 100 * score.leaped}
            row |= {f"{rival.name}, ns": 1e9 * rival.seconds for rival in rivals}
            rows.append(row | {name: rival.seconds / ours.seconds for name, rival in zip(_RATIOS, rivals, strict=True)})
            points += [point for match in (ours, *rivals) for point in match.tried]
        if rows:
            notes = [*mean_ratios(rows, _RATIOS), "A stepper that is missing or breaks the promise has no time."]
            yield Table(f"The surrogate on {kind} cases", rows, notes, points)
