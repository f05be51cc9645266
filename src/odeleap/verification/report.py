"""Measuring a surrogate on fresh cells, beside no change and beside the solver."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from odeleap.solver.arguments import as_count
from odeleap.solver.solver import Solver
from odeleap.surrogate.surrogate import Surrogate
from odeleap.verification.trial import Trial, Trials

_RIVAL_RTOLS = (1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8)


@dataclass(frozen=True)
class Report:
    """Errors are those of docs/accuracy.md; times are seconds for one cell and step, in a large float32 batch."""

    tolerance: float
    cells: int
    error: float
    worst: float
    no_change: float
    leaped: float
    outside: dict[str, float]  # the error in each trial that is unlike the training
    seconds: float
    solver_seconds: float  # at the loosest rtol that keeps the same promise
    solver_rtol: float

    @property
    def kept(self) -> bool:
        return max(self.error, *self.outside.values()) <= self.tolerance

    def to_data(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Self:
        return cls(**data)


def verify(surrogate: Surrogate, cells: int = 1000, seed: int = 0) -> Report:
    """Measure the surrogate on cells that neither its training nor its calibration saw."""
    random = np.random.default_rng([as_count(seed, "seed"), 1])  # training's stream is [seed] alone
    return measure(surrogate, Trials(surrogate.model, surrogate.job, random), as_count(cells, "cells", lowest=1))


def measure(surrogate: Surrogate, trials: Trials, cells: int) -> Report:
    trial = trials.ordinary(cells)
    score, some = trial.score(surrogate), max(1, cells // 2)
    outside = {
        "wider ranges": trials.wider(some),
        "edited states, past the horizon": trials.edited(trial, some, stretch=1.5),
        "another dt": trials.other_dt(max(1, some // 2)),
    }
    rival = _rival(surrogate, trial)
    return Report(
        tolerance=surrogate.tolerance,
        cells=int(trial.finished.sum()),
        error=score.error,
        worst=score.worst,
        no_change=trial.no_change().error,
        leaped=score.leaped,
        outside={name: one.score(surrogate).error for name, one in outside.items()},
        seconds=trial.seconds_per_step(surrogate),
        solver_seconds=trial.seconds_per_step(rival),
        solver_rtol=rival.rtol,
    )


def _rival(surrogate: Surrogate, trial: Trial) -> Solver:
    solvers = (Solver(surrogate.model, rtol) for rtol in _RIVAL_RTOLS if rtol > surrogate.fallback.rtol)
    return next((one for one in solvers if trial.score(one).error <= surrogate.tolerance), surrogate.fallback)
