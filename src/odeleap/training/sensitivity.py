"""The errors that are small at the horizon, and that the model itself magnifies after it.

A slow pool may set the period of an oscillator, or the moment of a later switch. No solver can undo the network's
error in it, so the loss has to count that error at the size that it will reach.
"""

import math

import numpy as np

from odeleap.kernels.descent.rollout import MAGNIFIED
from odeleap.kernels.networks.encoding import Encoding
from odeleap.scenarios.job import Job
from odeleap.scenarios.scenarios import Scenario
from odeleap.stepping.arguments import Floats
from odeleap.stepping.solver import Solver
from odeleap.verification.trial import Score, Trial

# All of these are tuned. Following cells for longer finds slower growth, and takes time from the descents.
HORIZONS, CALLS = 3, 36  # for which nudged cells are followed, and in how many calls at most
_NUDGE = 0.05  # of the tolerance: a larger nudge is less linear, and a smaller one is nearer the solver's error
_USUAL = 0.9  # a share of the cells. The others may lie at a tipping point, where a gradient has no bound.
_WEIGHT, _HEAVIEST = 0.7, 30  # an error is at its largest only now and then, so it counts for a part of that


def magnified_errors(solver: Solver, job: Job, encoding: Encoding, trial: Trial, cells: int) -> Floats:
    """Return (MAGNIFIED, output) weights. Each row turns errors, as shares of the states' scales, into a later one."""
    gradients = _steepest_gradients(solver, job, encoding, trial, cells)
    rows = np.zeros((MAGNIFIED, len(encoding.reach)))
    if len(gradients):
        lengths = np.maximum(np.linalg.norm(gradients, axis=1, keepdims=True), 1)
        gradients *= np.minimum(np.quantile(lengths, _USUAL) / lengths, 1) / math.sqrt(len(gradients))
        _, gains, directions = np.linalg.svd(gradients, full_matrices=False)
        # The loss already counts each error once.
        weights = np.sqrt(np.clip(_WEIGHT * gains, 1, _HEAVIEST) ** 2 - 1)
        rows[: len(gains)] = (weights[:, None] * directions)[:MAGNIFIED]
    return rows


def errors_later(solver: Solver, job: Job, trial: Trial, score: Score) -> Floats:
    """(call, cell): what the errors at the trial's end grow to under the solver. 0 where the model itself fails."""
    held, size = {name: value[-1] for name, value in trial.values.items()}, trial.scale.shape[1]
    ends = (runs.after[-1].astype(np.float32) for runs in (score.runs, trial.exact))
    got, exact = (_followed(solver, job, one, held)[..., :size] for one in ends)
    errors = (np.abs(got - exact) / np.fmax(trial.scale, np.abs(exact).max(axis=0))).max(axis=2)
    return np.nan_to_num(errors, nan=0)


def _followed(solver: Solver, job: Job, ends: Floats, held: dict[str, Floats]) -> Floats:
    """(call, cell, column): the states after the horizon, while each input stays as it was."""
    stride = math.ceil(HORIZONS * job.steps / CALLS)
    steps = math.ceil(HORIZONS * job.steps / stride)
    values = {name: np.broadcast_to(value, (steps, len(ends))) for name, value in held.items()}
    return Scenario(stride * job.dt, ends, values, steps, begins=job.steps * job.dt).run(solver, ends.dtype).after


def _steepest_gradients(solver: Solver, job: Job, encoding: Encoding, trial: Trial, cells: int) -> Floats:
    """For each cell that does not fail, the gradient of the later value that depends most on its state at the end."""
    columns = [solver.model.states.index(one.name) for one in encoding.predicted]
    scales, nudge = np.array([one.scale for one in encoding.predicted]), _NUDGE * job.tolerance
    ends, copies = trial.exact.after[-1, :cells].astype(float), 1 + len(columns)
    starts = np.repeat(ends[:, None], copies, axis=1)
    starts[:, 1:, columns] += nudge * scales * _nudges(encoding, ends[:, columns] / scales)

    held = {name: value[-1, :cells].repeat(copies) for name, value in trial.values.items()}
    after = _followed(solver, job, np.concatenate(starts), held)[..., columns]
    after = after.reshape(len(after), len(ends), copies, -1)

    peaks = np.fmax(np.abs(after[:, :, :1]).max(axis=0), scales)
    slopes = ((after[:, :, 1:] - after[:, :, :1]) / (nudge * peaks)).transpose(1, 0, 3, 2)
    slopes = slopes.reshape(len(ends), -1, len(columns))
    steepest: Floats = slopes[np.arange(len(ends)), np.linalg.norm(slopes, axis=2).argmax(axis=1)]
    return steepest[np.isfinite(steepest).all(axis=1)]


def _nudges(encoding: Encoding, shares: Floats) -> Floats:
    """(cell, nudged state, state): what is left of a unit error once a leap has restored the conserved totals."""
    predicted = encoding.predicted
    laws = np.zeros((len(encoding.totals), len(predicted)))
    for law, total in zip(laws, encoding.totals, strict=True):
        weights = dict(total.weights)
        law[:] = [weights.get(one.name, 0) * one.scale for one in predicted]
        law /= np.abs(law).max() or 1
    moving = np.where([one.transform == "root" for one in predicted], np.abs(shares), 1)[:, None] * laws
    return np.eye(len(predicted)) - laws.T @ np.linalg.pinv(moving @ laws.T, hermitian=True) @ moving
