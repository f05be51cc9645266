"""Where a trial's errors and failures lie, in few enough numbers to be saved with the surrogate."""

from typing import Any

import numpy as np

from odeleap.kernels.status import Status
from odeleap.scenarios.job import Job
from odeleap.stepping.arguments import Floats
from odeleap.stepping.model import Model
from odeleap.verification.trial import PROMISED_SHARE, Score, Trial

# As much as a chart can show.
_MOST_TIMES, _MOST_STATES, _MOST_RANGES = 200, 24, 8
_STATES_OF_A_RUN = 4
_BINS = 8
_TELLING_SHARE = 0.8  # an interval that holds more of the cells than this does not say where the failures are


def gather(model: Model, job: Job, trial: Trial, score: Score, no_change: Score) -> dict[str, Any]:
    steps = np.unique(np.linspace(0, job.steps - 1, _MOST_TIMES).round().astype(int))
    by_error = np.argsort(score.by_step.max(axis=0))
    cells = {"typical": by_error[len(by_error) // 2], "worst": by_error[-1]}
    ranges = [_by_range(name, values, trial, score) for name, values in _drawn(model, job, trial).items()]
    return {
        "times": ((steps + 1) * job.dt).tolist(),
        "over_time": {
            "median": _at_share(score.by_step[steps], 0.5, axis=1),
            "error": _at_share(score.by_step[steps], PROMISED_SHARE, axis=1),
            "worst": _at_share(score.by_step[steps], 1, axis=1),
            "no_change": _at_share(no_change.by_step[steps], PROMISED_SHARE, axis=1),
        },
        "by_state": _by_state(model, score),
        "by_range": sorted(ranges, key=lambda one: -max(one["error"]))[:_MOST_RANGES],
        "runs": {kind: _run(model, trial, score, cell, steps) for kind, cell in cells.items()},
    }


def failed_within(model: Model, job: Job, trial: Trial) -> dict[str, list[float]]:
    """For up to three ranges, the interval that holds every failed cell; the most telling first."""
    if trial.finished.all():
        return {}
    found = []
    for name, values in _drawn(model, job, trial).items():
        means = values.mean(axis=0)
        low, high = float(means[~trial.finished].min()), float(means[~trial.finished].max())
        subject = f"the mean of {name}" if name in job.inputs else name
        found.append((np.mean((means >= low) & (means <= high)), subject, [low, high]))
    return {subject: ends for share, subject, ends in sorted(found)[:3] if share < _TELLING_SHARE}


def _drawn(model: Model, job: Job, trial: Trial) -> dict[str, Floats]:
    """What each range gave every cell: a row for each step of an input, and one row for the others."""
    scenario = trial.scenario
    drawn = {name: scenario.values[name][:1] for name in job.parameters}
    drawn |= {name: scenario.values[name] for name in job.inputs}
    drawn |= {name: scenario.start[None, :, model.states.index(name)] for name in job.initial}
    return {name: values for name, values in drawn.items() if job.ranges[name].low < job.ranges[name].high}


def _by_range(name: str, values: Floats, trial: Trial, score: Score) -> dict[str, Any]:
    """Bins hold equal numbers of samples, so that each percentile is as well founded as the next."""
    values = values[:, trial.finished]
    bins = np.digitize(values, np.nanquantile(values, np.arange(1, _BINS) / _BINS))
    chosen = [bins == k for k in np.unique(bins)]
    masks = [np.broadcast_to(mask, score.by_step.shape) for mask in chosen]
    return {
        "name": name,
        "values": [float(np.median(values[mask])) for mask in chosen],
        "error": [_at_share(score.by_step[mask], PROMISED_SHARE) for mask in masks],
        "solved": [float(np.mean(score.runs.status[mask] != Status.LEAPED)) for mask in masks],
    }


def _by_state(model: Model, score: Score) -> list[dict[str, Any]]:
    errors = score.errors.reshape(-1, score.errors.shape[2])
    columns = zip(model.equations.states, _at_share(errors, PROMISED_SHARE, 0), errors.max(0).tolist(), strict=True)
    rows = [{"name": one.name, "label": one.label, "error": error, "worst": worst} for one, error, worst in columns]
    return sorted(rows, key=lambda row: -row["error"])[:_MOST_STATES]


def _run(model: Model, trial: Trial, score: Score, cell: np.intp, steps: Any) -> dict[str, Any]:
    """One cell's run from its start, in the states where it errs most."""
    errors = score.errors[:, cell].max(axis=0)
    start = trial.exact.before[0, cell]
    return {
        "error": float(errors.max()),
        "solved": (score.runs.status[steps, cell] != Status.LEAPED).tolist(),
        "states": [
            {
                "name": model.states[k],
                "exact": np.append(start[k], trial.exact.after[steps, cell, k]).tolist(),
                "got": score.runs.after[steps, cell, k].tolist(),
            }
            for k in np.argsort(-errors)[:_STATES_OF_A_RUN]
        ],
    }


def _at_share(errors: Floats, share: float, axis: int | None = None) -> Any:
    return np.quantile(errors, share, axis, method="higher").tolist()
