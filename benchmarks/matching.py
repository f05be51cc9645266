"""Matched error: the fastest setting of each stepper that keeps the promise on a case's cells."""

import math
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks.cases import TOLERANCE, Case
from benchmarks.pace import seconds_per_step
from benchmarks.peers import Peer, TooSlow, Unavailable, load
from benchmarks.results import Point, Row
from odeleap import Solver

_RTOLS = (3e-1, 1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5, 1e-6, 1e-7)
_TAYLOR_TOLERANCES = (3e-1, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-8, 1e-10)  # each gives another order
_WORTH_TIMING = 0.3  # a larger error is of no use even in the chart
_OVERTIME = 2  # times the length of a search


@dataclass(frozen=True)
class Family:
    """Settings that differ only in their tolerance."""

    name: str
    make: Callable[[float], Any]
    dtype: type
    patience: float = 1  # a tighter setting may be this much slower before the search gives up
    last_resort: bool = False  # slow to compile, so tried only if nothing before it keeps the promise


@dataclass
class Match:
    case: Case
    name: str
    tried: list[Point] = field(default_factory=list)
    stepper: Any = None  # the rest is that of the best setting
    dtype: type = np.float32
    setting: str = "none keeps the promise"
    error: float = math.nan
    seconds: float = math.nan

    def columns(self) -> Row:
        name = self.name
        return {f"{name}, ns": 1e9 * self.seconds, f"{name} error": self.error, f"{name} setting": self.setting}

    def attempt(self, stepper: Any, dtype: type, setting: str) -> Point:
        error = self.case.trial.score(stepper, dtype).error
        if isinstance(stepper, Peer):
            stepper.slowest = math.inf  # its run was quick enough, however slow its first step
        cells = self.case.effort.scored_cells
        seconds = seconds_per_step(self.case, stepper, dtype, cells) if error <= _WORTH_TIMING else math.nan
        if error <= TOLERANCE and not seconds >= self.seconds:
            self.stepper, self.dtype, self.setting, self.error, self.seconds = stepper, dtype, setting, error, seconds
        self.tried.append(Point(self.case.name, self.name, setting, error, seconds))
        return self.tried[-1]

    def time_in_full(self) -> None:
        """Time the best setting on a large batch. The search only compares settings, and uses a small one."""
        if self.stepper:
            self.seconds = seconds_per_step(self.case, self.stepper, self.dtype, self.case.effort.timed_cells)

    def search(self, families: Sequence[Family], tolerances: Sequence[float], seconds: float = math.inf) -> None:
        """Tighten each family until it is accurate and gets no faster. Later ones start near where the first did.

        After `seconds`, the best accurate setting so far stands, and says so. No one run of a peer may take longer.
        Without such a setting, the search goes into overtime.
        """
        deadline, scenario = perf_counter() + seconds, self.case.trial.scenario
        accurate_from: list[int] = []
        for family in (one for one in families if not (one.last_resort and self.stepper)):
            fastest = math.inf
            for k in range(max(min(accurate_from, default=0) - 1, 0), len(tolerances)):
                if perf_counter() > deadline + (0 if self.stepper else _OVERTIME * seconds):
                    self.setting += f" (the search stopped after {len(self.tried)} settings)"
                    return
                setting = f"{family.name}, {np.dtype(family.dtype)}, {tolerances[k]:g}"
                stepper = family.make(tolerances[k])
                if isinstance(stepper, Peer):
                    stepper.slowest = seconds / (scenario.cells * scenario.steps)
                try:
                    point = self.attempt(stepper, family.dtype, setting)
                except TooSlow:
                    if not self.stepper:
                        self.setting = f"none found: runs slower than {1e6 * stepper.slowest:,.0f} µs were given up"
                    if perf_counter() > deadline:
                        break
                    continue
                if point.error <= TOLERANCE:
                    accurate_from.append(k)
                if point.seconds >= family.patience * fastest or point.seconds > 2 * self.seconds:
                    break
                if point.error <= TOLERANCE:
                    fastest = min(fastest, point.seconds)


def side_by_side(*matches: Match) -> tuple[Match, ...]:
    """Time them one after another: a shared machine's pace drifts, and their searches may have been minutes apart."""
    for match in matches:
        match.time_in_full()
    return matches


@cache
def surrogate(case: Case) -> Match:
    match = Match(case, "surrogate")
    match.attempt(case.surrogate, np.float32, "float32")
    return match


@cache
def solver(case: Case) -> Match:
    match = Match(case, "solver")
    match.search([Family("auto", partial(Solver, case.model), dtype) for dtype in (np.float32, np.float64)], _RTOLS)
    return match


@cache
def roadrunner(case: Case) -> Match:
    def families(module: Any) -> list[Family]:
        runner = module.Runner(case.model, case.source)
        methods = ["BDF"] if case.stiff else ["BDF", "Adams"]
        return [
            Family(f"{method}, atol/rtol {share:g}", partial(module.RoadRunner, runner, method, share), np.float64)
            for share in (1e-2, 1e-4, 1e-7)
            for method in methods
        ]

    return _peer(case, "libRoadRunner", "roadrunner", families, _RTOLS, math.inf)


@cache
def heyoka(case: Case) -> Match:
    def families(module: Any) -> list[Family]:
        make = partial(module.Heyoka, case.model, case.job.varied)
        return [  # a tighter tolerance raises the order, which can be faster
            Family(f"{vectors} x SIMD width", partial(make, dtype, vectors), dtype, patience=1.1)
            for dtype, vectors in ((np.float32, 2), (np.float32, 1), (np.float32, 4), (np.float64, 2))
        ]

    return _peer(case, "heyoka", "heyoka", families, _TAYLOR_TOLERANCES, case.effort.search_seconds)


@cache
def diffrax(case: Case) -> Match:
    def families(module: Any) -> list[Family]:
        implicit = "Kvaerno3"
        make, scale = partial(module.Diffrax, case.model, case.job.varied), case.trial.scale.mean(axis=0)
        return [
            Family(method, partial(make, dtype, method, scale), dtype, last_resort=method == implicit)
            for dtype, method in (
                (np.float32, "Bosh3"),
                (np.float32, "Tsit5"),
                (np.float64, "Tsit5"),
                (np.float64, implicit),
            )
        ]

    return _peer(case, "diffrax", "diffrax", families, _RTOLS, case.effort.search_seconds)


def _peer(
    case: Case,
    name: str,
    module: str,
    families: Callable[[Any], list[Family]],
    tolerances: Sequence[float],
    seconds: float,
) -> Match:
    match = Match(case, name)
    try:
        match.search(families(load(module)), tolerances, seconds)
    except Unavailable as reason:
        match.setting = str(reason)
    except Exception as error:  # one model that breaks a peer should not cost the others their figures
        traceback.print_exc()
        match.setting += f" (then the search failed: {error!r:.80})"
    return match
