"""Setting what keeps the promise: the fallback's tolerance, the threshold, and the latest time."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from odeleap.errors import SolverError, TrainingError
from odeleap.scenarios.job import PROMISED_HORIZONS, Job
from odeleap.stepping.arguments import Floats
from odeleap.stepping.model import Model
from odeleap.stepping.solver import Solver
from odeleap.surrogate.relay import Relay
from odeleap.surrogate.surrogate import Surrogate
from odeleap.verification.trial import LongTrial, Score, Trial

SETTLING_HORIZONS = 10  # by when an error that levels off or dies away is expected to have done so
_RTOLS = (1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9)  # tried in turn, loosest first
# The shares of ordinary steps that the critic may be set to reject.
_REJECTED = (0.0005, 0.002, 0.005, 0.01, 0.015, 0.02, 0.027, 0.035, 0.043, 0.06, 0.1, 0.15, 0.25, 0.4, 0.6, 0.8)

# The rest are tuned. Each trades the margin of the promise against the speed of the surrogate.
_FALLBACK_SHARE = 0.3  # of the tolerance: the solver's errors add to the network's
_WORTH_A_RELAY = 20  # times the lasting rtol: a solver that is less loose saves too little to compile it
_AFFORDABLE = 0.001  # the share of ordinary steps that the critic may reject though no trial needs it
_RETREAT = 2  # a latest time that fails the long run is divided by this
_EXTRAPOLATED_SHARE = 0.7  # of the tolerance: what an error may reach by the latest time, if it grows linearly
# An error that grows more than this in the long run differs widely between cells, so it gets a share of the tolerance.
_GROWING, _GROWING_SHARE = 4, 0.5
_FADED = 0.25  # an error that has fallen to this share of what it was dies away
_LEVEL = 1.25  # an error that grows less than this from one horizon to the next but one has levelled off


def choose_solver(model: Model, job: Job, ordinary: Trial, others: list[Trial]) -> Solver:
    """The loosest solver that keeps the promise alone with room to spare, or else the tightest that keeps it."""
    for rtol in (rtol for rtol in _RTOLS if rtol <= job.tolerance):
        solver = Solver(model, rtol)
        if all(trial.score(solver).bound <= _FALLBACK_SHARE * job.tolerance for trial in (ordinary, *others)):
            return solver
    error = ordinary.score(solver).error
    if error > job.tolerance:
        raise TrainingError(
            f"No stepper can keep {model.name} within {job.tolerance:.2%} for this horizon: two tight solutions that "
            f"differ only by rounding end {error:.1%} apart. The model is chaotic here, or jumps at moments that no "
            "step can pin down. Shorten the horizon, narrow the ranges, or loosen the tolerance."
        )
    return solver


def choose_lasting(solver: Solver, job: Job, ordinary: LongTrial, wider: LongTrial) -> Solver | None:
    """Tighten the solver until it has the same room over the long run. None if the model is chaotic, or fails."""

    def lasts(candidate: Solver, trial: LongTrial) -> bool | None:
        try:
            return trial.score(candidate, candidate).error <= _FALLBACK_SHARE * job.tolerance
        except SolverError:  # in every cell, so there is nothing to judge
            return None

    loosest = None
    for candidate in (solver, *(Solver(solver.model, rtol) for rtol in _RTOLS if rtol < solver.rtol)):
        verdict = lasts(candidate, ordinary)
        if verdict is None:
            break
        if verdict and lasts(candidate, wider) is not False:
            return candidate
        if verdict:
            loosest = loosest or candidate
    return loosest


def choose_early_rtol(solver: Solver, lasting: Solver, job: Job, trials: list[LongTrial]) -> float | None:
    """The loosest, from the `solver`'s on, whose errors in the first horizon leave the same room over the long run."""

    def lasts(relay: Relay, trial: LongTrial) -> bool:
        try:
            return trial.score(relay, lasting).error <= _FALLBACK_SHARE * job.tolerance
        except SolverError:
            return False

    rtols = [rtol for rtol in _RTOLS if _WORTH_A_RELAY * lasting.rtol <= rtol <= solver.rtol]
    return next((rtol for rtol in rtols if all(lasts(Relay(job, rtol, lasting), one) for one in trials)), None)


def calibrate(
    surrogate: Surrogate,
    scores: Floats,
    ordinary: Trial,
    others: list[Trial],
    long: LongTrial | None,
    settling: Callable[[], LongTrial],
) -> Surrogate:
    """Return the surrogate with the most lenient threshold that keeps the promise on every trial.

    The `ordinary` one goes on past the horizon. `settling` makes a trial of many cells over SETTLING_HORIZONS.
    """
    job = surrogate.job
    # Above 0 the critic itself expects harm. That is overruled only where it would cost many ordinary steps.
    highest = max(0.0, float(np.quantile(scores, 1 - _AFFORDABLE)))
    thresholds = [*np.minimum(np.quantile(scores, 1 - np.array(_REJECTED)), highest).tolist(), -math.inf]

    candidates = [_with(surrogate, threshold=threshold) for threshold in thresholds]

    # What is left at the horizon may stay for all the others, as an oscillator's error in phase does, and must then
    # keep the promise alone. If it dies away, it counts as a part of the run.
    since = 0 if long and _fades(candidates[0], long) else job.steps

    def keeps_promise(candidate: Surrogate) -> bool:
        score = ordinary.score(candidate)
        parts = score.during(0, job.steps), score.during(since, ordinary.scenario.steps)
        return all(_keeps_promise(one, job) for one in chain(parts, (trial.score(candidate) for trial in others)))

    first = _first_that(candidates, keeps_promise)
    if not long or first == len(candidates) - 1 or _lasts(candidates[first], long):
        return candidates[first]
    if _settles(candidates[first], long):
        # Among few cells the worst one alone sets the bound. Many cells can be run until the error has settled.
        trial, stricter = settling(), candidates[first:]
        return stricter[_first_that(stricter, lambda one: _ends_within_tolerance(one, trial))]
    stricter = candidates[first + 1 :]
    return stricter[_first_that(stricter, lambda one: _lasts(one, long))]


def extend_in_time(surrogate: Surrogate, trials: list[Trial], long: LongTrial | None) -> Surrogate:
    """Let the network run past the horizon for as long as its error allows: for ever, if that levels off."""
    job = surrogate.job
    free = _with(surrogate, latest=math.inf)
    latest = math.inf
    for trial in trials:
        score = trial.score(free)
        horizons = trial.scenario.steps // job.steps
        errors = [score.during(k * job.steps, (k + 1) * job.steps).error for k in range(horizons)]
        kept = [_keeps_promise(score.during(0, (k + 1) * job.steps), job) for k in range(horizons)]
        if not all(kept):
            latest = min(latest, max(1, kept.index(False) - 1) * job.steps * job.dt)
        elif errors[-1] > _LEVEL * max(errors[:-2]):
            latest = min(
                latest, max(1, _EXTRAPOLATED_SHARE * job.tolerance / errors[-1]) * horizons * job.steps * job.dt
            )
    while latest > surrogate.network.latest:
        extended = _with(surrogate, latest=latest)
        if not long or _lasts(extended, long):
            return extended
        latest = min(latest, PROMISED_HORIZONS * job.steps * job.dt) / _RETREAT
    return surrogate


def _lasts(surrogate: Surrogate, long: LongTrial) -> bool:
    """A long trial has few cells. If the error does not grow in it, the larger and shorter ones speak for it."""
    score = long.score(surrogate, surrogate.fallback)
    early = _horizons(score, 1, 2).error
    room = _GROWING_SHARE if score.error > _GROWING * early else 1
    return score.bound <= room * surrogate.tolerance or score.error <= min(_LEVEL * early, surrogate.tolerance)


def _fades(surrogate: Surrogate, long: LongTrial) -> bool:
    """Whether even the worst cell loses the error that it has after the horizon."""
    score = long.score(surrogate, surrogate.fallback)
    return _horizons(score, SETTLING_HORIZONS, PROMISED_HORIZONS).worst <= _FADED * _horizons(score, 1, 2).worst


def _settles(surrogate: Surrogate, long: LongTrial) -> bool:
    score = long.score(surrogate, surrogate.fallback)
    settled = _horizons(score, SETTLING_HORIZONS // 2, SETTLING_HORIZONS).error
    return _horizons(score, SETTLING_HORIZONS, PROMISED_HORIZONS).error <= _LEVEL * settled


def _ends_within_tolerance(surrogate: Surrogate, settling: LongTrial) -> bool:
    score = settling.score(surrogate, surrogate.fallback)
    calls = len(score.errors)
    return all(_keeps_promise(part, surrogate.job) for part in (score.during(calls // 2, calls), score))


def _horizons(score: Score, first: int, last: int) -> Score:
    """A part of a run over all the promised horizons."""
    calls = len(score.errors) // PROMISED_HORIZONS
    return score.during(first * calls, last * calls)


def _first_that(candidates: list[Surrogate], passes: Callable[[Surrogate], bool]) -> int:
    """The place of the most lenient candidate that passes, or else of the last."""
    low, high = 0, len(candidates) - 1
    while low < high:
        middle = (2 * low + high) // 3  # the lenient ones are likelier, and quicker to try
        if passes(candidates[middle]):
            high = middle
        else:
            low = middle + 1
    return high


def _with(surrogate: Surrogate, **changes: Any) -> Surrogate:
    return Surrogate(surrogate.job, replace(surrogate.network, **changes), surrogate.fallback)


def _keeps_promise(score: Score, job: Job) -> bool:
    return score.bound <= job.tolerance
