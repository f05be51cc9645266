"""Teaching the critic to tell the network's own good steps from those that it would get wrong."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import torch

from odeleap.scenarios.scenarios import draw_scenario, step_each
from odeleap.stepping.arguments import Floats
from odeleap.surrogate.surrogate import Surrogate
from odeleap.training.clock import Clock
from odeleap.training.learner import Learner
from odeleap.training.loop import descend
from odeleap.training.replay import draw_in_proportion
from odeleap.training.samples import Sampler
from odeleap.training.sensitivity import errors_later
from odeleap.training.tensors import BIAS, tensor_of
from odeleap.training.variants import admitted
from odeleap.verification.trial import Score, Trial

# All of these are tuned. A higher cost on a harmless step lets the network take more steps, and a higher cost on a
# harmful one lets fewer bad steps through; calibration then sets the threshold that keeps the promise.
_ORDINARY_COST, _HARMLESS_COST = 2.0, 0.2  # of misjudging an ordinary step, and of rejecting a harmless disturbed one
_TRANSIENT_COST = 20  # added for a run's first step, and falling with the square of the step's number
_HIGHEST_COST = 5  # a harmful step costs in proportion to its error up to this, so that no few steps rule the loss
_LATER_COST = 3  # of leaping a cell whose error grows after the horizon
# A disturbed step is harmless up to the error that most ordinary ones stay under, kept between these tolerances.
_ORDINARY_SHARE, _LOWEST_LIMIT, _HIGHEST_LIMIT = 0.9, 0.1, 0.3
_CLEARLY = 1.5  # times a limit: a step that errs by more is harmful
_NEARLY_BROKEN = 0.8  # of the tolerance
_MOST_OF_THE_TIME = 0.95  # the quantile over time that stands for a cell's later error
_MOST_BLAMED = 0.05  # the share of the cells that may be refused for that error

_BATCH_SIZE, _RATE = 512, 3e-2  # tuned: a smaller batch or a higher rate is quicker, and noisier
_BATCHES_AT_ONCE = 250  # between two passes over all rows, which find those that are in doubt
_LEAST_VARIANCE = 1e-3  # so whitening magnifies no direction more than about thirtyfold


@dataclass(frozen=True)
class LabelledSteps:
    seen: Floats  # (row, what the critic reads)
    harmful: npt.NDArray[np.bool_]  # whether the solver should take the step
    costs: Floats  # of misjudging it
    ordinary: int  # the first rows are the network's own steps on ordinary cells


def label_steps(
    unguarded: Surrogate,
    learner: Learner,
    sampler: Sampler,
    trial: Trial,
    random: np.random.Generator,
    magnifies: bool,
) -> LabelledSteps:
    """If the model `magnifies` errors after the horizon, they are followed there."""
    job, solver, tolerance = unguarded.job, unguarded.fallback, unguarded.job.tolerance

    def examined(states: Floats, values: dict[str, Floats]) -> tuple[Floats, Floats, npt.NDArray[np.bool_]]:
        """Only what passes the other checks is the critic's business."""
        samples = sampler.of_states(np.where(admitted(unguarded, states, values)[..., None], states, np.nan), values)
        kept = samples[..., sampler.columns.taken] > 0
        return *learner.examine(samples[kept]), kept

    score = trial.score(unguarded)
    values = trial.values
    own, own_errors, kept = examined(score.runs.before, values)
    own_cells, own_steps = kept.nonzero()
    # A step shares the blame if its cell goes on to break the promise, as near a bifurcation.
    ahead = np.maximum.accumulate(score.by_step[::-1])[::-1].T[kept] / tolerance
    blamed = (ahead > _NEARLY_BROKEN) & (own_errors > np.median(own_errors))
    limit = (
        float(np.clip(np.quantile(own_errors, _ORDINARY_SHARE) / tolerance, _LOWEST_LIMIT, _HIGHEST_LIMIT)) * tolerance
    )
    gravity = _gravity_later(unguarded, trial, score)[own_cells] if magnifies else np.zeros(len(own))
    own_harmful = blamed | (own_errors > _CLEARLY * tolerance) | (gravity > 0)
    # The first steps of a run are transients, which cost the solver many times what the later ones do.
    own_costs = _ORDINARY_COST * np.where(own_harmful, 1, 1 + _TRANSIENT_COST / (1 + own_steps) ** 2)
    own_costs *= np.maximum(gravity, 1)

    host = trial.host(unguarded.model, job, random)
    longer = draw_scenario(job, solver, trial.scenario.cells, random, stretch=2)
    disturbed = longer.edited(host, teaching=True, rescaled=True)
    parts = [
        examined(disturbed.run(solver, np.float32).before, disturbed.values),
        examined(longer.run(unguarded, np.float32).before, longer.values),
    ]
    if unguarded.model.reads_time:
        late = trial.scenario.restarted(unguarded.model, 1, random)
        parts.append(examined(late.run(solver, np.float32).before, late.values))
    changed = host.edit_each(score.runs.before)
    parts.append(examined(changed, values))
    for _ in range(2):  # what the edit leaves behind
        changed = np.roll(step_each(solver, job.dt, changed, values).after, 1, axis=0)
        parts.append(examined(changed, values))
    disturbed_seen = np.concatenate([seen for seen, _, _ in parts])
    errors = np.concatenate([errors for _, errors, _ in parts])
    harmful = errors > _CLEARLY * limit
    costs = np.where(harmful, np.minimum(errors / (_CLEARLY * limit), _HIGHEST_COST), _HARMLESS_COST)
    clear = harmful | (errors < limit)
    seen = np.concatenate([own, disturbed_seen[clear]])
    return LabelledSteps(seen, np.append(own_harmful, harmful[clear]), np.append(own_costs, costs[clear]), len(own))


def _gravity_later(unguarded: Surrogate, trial: Trial, score: Score) -> Floats:
    """For the few cells whose errors grow most after the horizon, the cost of leaping them; for the others 0.

    Near a bifurcation even the network's best steps are too poor, so every step of such a cell is blamed.
    """
    job = unguarded.job
    later = np.quantile(errors_later(unguarded.fallback, job, trial, score), _MOST_OF_THE_TIME, axis=0)
    limit = max(float(np.quantile(later, 1 - _MOST_BLAMED)), _HIGHEST_LIMIT * job.tolerance)
    return np.where(later > limit, _LATER_COST * np.minimum(later / limit, _HIGHEST_COST), 0)


def train_critic(
    labelled: LabelledSteps, units: int, steps: int, clock: Clock, seconds: float, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return the critic's weights, and its scores of the ordinary steps."""
    seen, costs = torch.from_numpy(labelled.seen), torch.from_numpy(labelled.costs).float()
    # Ordinary steps lie close to a thin surface. Whitening them magnifies every direction that leaves it.
    ordinary = seen[: labelled.ordinary].double()
    centre = ordinary.mean(dim=0)
    variances, directions = torch.linalg.eigh(torch.cov(ordinary.T, correction=0))
    whiten = directions / (variances.clamp(min=0) + _LEAST_VARIANCE).sqrt()
    inputs = torch.nn.functional.pad((seen - centre.float()) @ whiten.float(), (0, 1), value=1)

    first = torch.from_numpy(random.standard_normal((units, inputs.shape[1])) / math.sqrt(inputs.shape[1])).float()
    # The score starts by rising with the distance from the ordinary steps, in any direction.
    second = torch.from_numpy(np.append(random.standard_normal(units) * 0.1 + 0.1, -2)).float()[None]
    unit_weights, bias = second[0, :-1], second[0, -1]  # views, which follow the descent
    signs = tensor_of(np.where(labelled.harmful, 1.0, -1.0))

    def scores_of(before: torch.Tensor) -> torch.Tensor:
        return before.abs() @ unit_weights + bias

    def all_scores(rows: torch.Tensor) -> torch.Tensor:
        return torch.cat([scores_of(part @ first.T) for part in torch.split(rows, 4 * _BATCH_SIZE)])  # fits the cache

    def batches() -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        """Most rows are soon plain. Draw those still in doubt more often, and weigh them less to make up for it."""
        while True:
            doubt = costs * torch.sigmoid(-signs * all_scores(inputs))
            chances = (doubt + 0.5 * doubt.mean() + 1e-9).double()
            drawn = torch.from_numpy(draw_in_proportion(chances.numpy(), _BATCHES_AT_ONCE * _BATCH_SIZE, random))
            weights = (costs * chances.mean() / chances / _BATCH_SIZE).float()
            yield from ((rows, weights[rows]) for rows in drawn.view(-1, _BATCH_SIZE))

    draws = batches()

    def gradients(_: float) -> list[torch.Tensor]:
        rows, weights = next(draws)
        x, sign = inputs.index_select(0, rows), signs[rows]
        before = x @ first.T
        slope = -sign * weights * torch.sigmoid(-sign * scores_of(before))
        of_first = unit_weights[:, None] * (before.sign().T @ (slope[:, None] * x))
        return [of_first, torch.cat([slope @ before.abs(), slope.sum()[None]])[None]]

    descend([first, second], gradients, steps, _RATE, clock, seconds)
    scores = all_scores(inputs[: labelled.ordinary])
    whitened_weights, biases = first[:, :BIAS], first[:, BIAS]
    matrix = whitened_weights.double() @ whiten.T
    plain = torch.cat([matrix, (biases - matrix @ centre)[:, None]], dim=1)
    return torch.cat([plain.float().ravel(), second.ravel()]).numpy(), scores.numpy()
