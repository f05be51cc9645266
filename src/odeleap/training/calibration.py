"""Setting what keeps the promise: the fallback's tolerance, the threshold, and the latest time."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from odeleap.errors import TrainingError
from odeleap.sampling.job import Job
from odeleap.solver.arguments import Floats
from odeleap.solver.model import Model
from odeleap.solver.solver import Solver
from odeleap.surrogate.surrogate import Surrogate
from odeleap.verification.trial import Score, Trial

_RTOLS = (1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9)
_FALLBACK_SHARE = 0.3  # of the tolerance
# The shares of ordinary steps that the critic may be set to reject.
_REJECTED = (0.0005, 0.002, 0.005, 0.01, 0.015, 0.02, 0.027, 0.035, 0.043, 0.06, 0.1, 0.15, 0.25, 0.4, 0.6, 0.8)
_AFFORDABLE = 0.001
_LEVEL = 1.25  # an error that grows less than this from one horizon to the next but one has levelled off


def choose_fallback(model: Model, job: Job, trials: list[Trial]) -> Solver:
    """The loosest solver that keeps the promise alone with room to spare, or else the tightest that keeps it."""
    for rtol in (rtol for rtol in _RTOLS if rtol <= job.tolerance):
        solver = Solver(model, rtol)
        if all(trial.score(solver).bound <= _FALLBACK_SHARE * job.tolerance for trial in trials):
            return solver
    error = trials[0].score(solver).error
    if error > job.tolerance:
        raise TrainingError(
            f"No stepper can keep {model.name} within {job.tolerance:.2%} for this horizon: two tight solutions that "
            f"differ only by rounding end {error:.1%} apart. The model is chaotic here, or jumps at moments that no "
            "step can pin down. Shorten the horizon, narrow the ranges, or loosen the tolerance."
        )
    return solver


def calibrate(surrogate: Surrogate, scores: Floats, trials: list[Trial]) -> Surrogate:
    """Return the surrogate with the most lenient threshold that keeps the promise on every trial."""
    # Above 0 the critic itself expects harm. That is overruled only where it would cost many ordinary steps.
    highest = max(0.0, float(np.quantile(scores, 1 - _AFFORDABLE)))
    thresholds = [*np.minimum(np.quantile(scores, 1 - np.array(_REJECTED)), highest).tolist(), -math.inf]

    low, high = 0, len(thresholds) - 1
    while low < high:
        middle = (2 * low + high) // 3  # the lenient ones are likelier, and quicker to try
        candidate = _with(surrogate, threshold=thresholds[middle])
        if all(_keeps_promise(trial.score(candidate), surrogate.job) for trial in trials):
            high = middle
        else:
            low = middle + 1
    return _with(surrogate, threshold=thresholds[high])


def extend_in_time(surrogate: Surrogate, long_trials: list[Trial]) -> Surrogate:
    """Let the network run past the horizon for as long as its error allows: for ever, if that levels off."""
    job = surrogate.job
    free = _with(surrogate, latest=math.inf)
    latest = math.inf
    for trial in long_trials:
        score = trial.score(free)
        horizons = trial.scenario.steps // job.steps
        errors = [score.during(k * job.steps, (k + 1) * job.steps).error for k in range(horizons)]
        kept = [_keeps_promise(score.during(0, (k + 1) * job.steps), job) for k in range(horizons)]
        if not all(kept):
            latest = min(latest, max(1, kept.index(False) - 1) * job.steps * job.dt)
        elif errors[-1] > _LEVEL * max(errors[:-2]):
            latest = min(latest, max(1, 0.7 * job.tolerance / errors[-1]) * horizons * job.steps * job.dt)
    return _with(surrogate, latest=latest)


def _with(surrogate: Surrogate, **changes: Any) -> Surrogate:
    return Surrogate(surrogate.job, replace(surrogate.network, **changes), surrogate.fallback)


def _keeps_promise(score: Score, job: Job) -> bool:
    return score.bound <= job.tolerance
