"""Measuring a surrogate on fresh cells, beside no change and beside the solver."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, fields, replace
from typing import Any, Self

import numpy as np

from odeleap.errors import InputError, SolverError
from odeleap.kernels.networks.leaping import DOUBTED
from odeleap.scenarios.job import PROMISED_HORIZONS
from odeleap.scenarios.scenarios import step_each
from odeleap.stepping.arguments import as_count
from odeleap.stepping.solver import Solver
from odeleap.stepping.threads import get_num_threads
from odeleap.storage import strict_json
from odeleap.surrogate.surrogate import Surrogate
from odeleap.verification import evidence
from odeleap.verification.findings import LONG_RUN, Findings
from odeleap.verification.summary import as_text
from odeleap.verification.trial import Score, Trial, Trials

_FEWEST_LONG_CELLS, _LONG_THINNING = 32, 16  # a long run takes one cell in so many
_RIVAL_RTOLS = (1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8)


class Report(Findings):
    """The findings in their three forms: `str(report)` for people, `to_data` for scripts, and a page."""

    def __repr__(self) -> str:
        return as_text(self)

    def to_data(self) -> dict[str, Any]:
        """Strict JSON: a number that is not finite is text, such as "Infinity"."""
        derived = {name: getattr(self, name) for name in ("verdict", "kept", "tolerance", "speed_up", "break_even")}
        return strict_json(derived | asdict(self))

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Self:
        values: dict[str, Any] = {
            one.name: float(data[one.name]) if one.type is float else data[one.name] for one in fields(cls)
        }
        values["outside"] = {name: float(error) for name, error in data["outside"].items()}
        return cls(**values)

    @classmethod
    def recorded(cls, surrogate: Surrogate) -> Self:
        """The report that was made at the end of the surrogate's training."""
        return replace(cls.from_data(surrogate.record["report"]), training=_training(surrogate))


def verify(surrogate: Surrogate, cells: int = 1000, seed: int = 0) -> Report:
    """Measure the surrogate on cells that neither its training nor its calibration saw."""
    if not isinstance(surrogate, Surrogate):
        raise InputError(f"verify needs a Surrogate, not {surrogate!r:.60}. Pass odeleap.Surrogate.load(...).")
    random = np.random.default_rng([as_count(seed, "seed"), 1])  # training's stream is [seed] alone
    return measure(surrogate, Trials(surrogate.model, surrogate.job, random), as_count(cells, "cells", lowest=1))


def measure(surrogate: Surrogate, trials: Trials, cells: int) -> Report:
    model, job = surrogate.model, surrogate.job
    twin = Surrogate(job, surrogate.network, surrogate.fallback)  # leaves the caller's `why_solved` alone
    trial = trials.ordinary(cells)
    score, no_change, some = trial.score(twin), trial.no_change(), max(1, cells // 2)
    outside = {
        "wider ranges": trials.wider(some),
        "edited states, past the horizon": trials.edited(trial, some, stretch=1.5),
        "another dt": trials.other_dt(max(1, some // 2)),
    }
    errors = {name: one.score(twin).error for name, one in outside.items()}
    if surrogate.network.horizons == PROMISED_HORIZONS:
        long = trials.long(max(min(cells, _FEWEST_LONG_CELLS), cells // _LONG_THINNING))
        with suppress(SolverError):  # the model itself fails in every cell before the end
            errors[LONG_RUN] = long.score(twin, twin.fallback).error
    rival = _rival(twin, trial)
    return Report(
        model=model.name,
        time_units=model.equations.time_units,
        job=job.to_data(),
        cells=int(trial.finished.sum()),
        error=score.error,
        worst=score.worst,
        no_change=no_change.error,
        no_change_worst=no_change.worst,
        outside=errors,
        leaped=score.leaped,
        why_solved=_why_solved(twin, trial, score),
        latest=surrogate.network.latest,
        failed=float(np.mean(~trial.finished)),
        failed_within=evidence.failed_within(model, job, trial),
        seconds=trial.seconds_per_step(twin),
        solver_seconds=trial.seconds_per_step(rival),
        solver_rtol=rival.rtol,
        threads=get_num_threads(),
        training=_training(surrogate),
        evidence=evidence.gather(model, job, trial, score, no_change),
    )


def _rival(surrogate: Surrogate, trial: Trial) -> Solver:
    solvers = (Solver(surrogate.model, rtol) for rtol in _RIVAL_RTOLS if rtol > surrogate.fallback.rtol)
    return next((one for one in solvers if trial.score(one).error <= surrogate.tolerance), surrogate.fallback)


def _why_solved(surrogate: Surrogate, trial: Trial, score: Score) -> dict[str, float]:
    """The scored steps are taken again, because the first run also counted cells in which the model fails."""
    surrogate.why_solved(reset=True)
    step_each(surrogate, surrogate.dt, score.runs.before, trial.values)
    plainer = {DOUBTED: "the network never got good enough"} if surrogate.network.threshold == -np.inf else {}
    return {plainer.get(why, why): count / score.by_step.size for why, count in surrogate.why_solved().items()}


def _training(surrogate: Surrogate) -> dict[str, Any]:
    return {name: value for name, value in surrogate.record.items() if name != "report"}
