"""Teaching the critic to tell the network's own good steps from those that it would get wrong."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from odeleap.sampling.scenarios import draw_scenario, edited, step_each, with_one_state_overwritten
from odeleap.solver.arguments import Floats
from odeleap.surrogate.surrogate import Surrogate
from odeleap.training.learner import Learner
from odeleap.training.loop import Clock, descend
from odeleap.training.samples import Sampler, admitted
from odeleap.verification.trial import Trial

_BATCH, _RATE = 1024, 1e-2
_ORDINARY_COST, _HARMLESS_COST = 2.0, 0.2  # of misjudging an ordinary step, and of rejecting a harmless disturbed one


@dataclass(frozen=True)
class Lessons:
    seen: Floats  # (row, what the critic reads)
    harm: Floats  # 0 for a step that the network should take; else how much it matters that it does not
    ordinary: int  # the first rows are the network's own steps on ordinary cells


def gather_lessons(
    unguarded: Surrogate, learner: Learner, sampler: Sampler, trial: Trial, random: np.random.Generator
) -> Lessons:
    job, solver, tolerance = unguarded.job, unguarded.fallback, unguarded.job.tolerance

    def examined(states: Floats, values: dict[str, Floats]) -> tuple[Floats, Floats, Floats]:
        """Only what passes the other checks is the critic's business."""
        samples = sampler.of_states(np.where(admitted(unguarded, states, values)[..., None], states, np.nan), values)
        kept = samples[..., -1] > 0
        return *learner.examine(samples[kept]), kept

    score = trial.score(unguarded)
    values = trial.values
    own, own_errors, kept = examined(score.runs.before, values)
    # A step shares the blame if its cell goes on to break the promise, as near a bifurcation.
    ahead = np.maximum.accumulate(score.by_step[::-1])[::-1].T[kept] / tolerance
    blamed = (ahead > 0.8) & (own_errors > np.median(own_errors))
    limit = max(0.1 * tolerance, float(np.quantile(own_errors, 0.9)))
    own_harm = np.where(blamed | (own_errors > max(0.7 * tolerance, 3 * limit)), 1.0, 0.0)

    size = len(unguarded.model.equations.states)
    pool = trial.exact.after[..., :size].reshape(-1, size)
    longer = draw_scenario(job, solver, trial.scenario.cells, random, stretch=2)
    disturbed = edited(longer, pool, random, rescaled=True)
    parts = [
        examined(disturbed.run(solver, np.float32).before, disturbed.values),
        examined(longer.run(unguarded, np.float32).before, longer.values),
    ]
    overwritten = with_one_state_overwritten(score.runs.before, pool, random)
    for _ in range(3):  # the edit itself, and what it leaves behind
        parts.append(examined(overwritten, values))
        overwritten = np.roll(step_each(solver, job.dt, overwritten, values).after, 1, axis=0)
    errors = np.concatenate([part[1] for part in parts])
    harm = np.where(errors > 1.5 * limit, np.minimum(errors / (1.5 * limit), 5), 0)
    clear = (errors > 1.5 * limit) | (errors < limit)
    seen = np.concatenate([own, np.concatenate([part[0] for part in parts])[clear]])
    return Lessons(seen, np.concatenate([own_harm, harm[clear]]).astype(np.float32), len(own))


def train_critic(
    lessons: Lessons, units: int, steps: int, clock: Clock, seconds: float, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return the critic's weights, and its scores of the ordinary steps."""
    seen, harm = torch.from_numpy(lessons.seen), torch.from_numpy(lessons.harm)
    # Ordinary steps lie close to a thin surface. Whitening them magnifies every direction that leaves it.
    ordinary = seen[: lessons.ordinary].double()
    centre = ordinary.mean(dim=0)
    variances, directions = torch.linalg.eigh(torch.cov(ordinary.T, correction=0))
    whiten = directions / (variances.clamp(min=0) + 1e-3).sqrt()
    inputs = torch.nn.functional.pad((seen - centre.float()) @ whiten.float(), (0, 1), value=1)

    first = torch.from_numpy(random.standard_normal((units, inputs.shape[1])) / math.sqrt(inputs.shape[1])).float()
    second = torch.from_numpy(np.append(random.standard_normal(units) * 0.1 + 0.1, -2)).float()[None]
    signs = torch.where(harm > 0, 1.0, -1.0)
    costs = torch.where(harm > 0, harm, _HARMLESS_COST)
    costs[: lessons.ordinary] = _ORDINARY_COST

    def gradients(_: float) -> list[torch.Tensor]:
        rows = torch.from_numpy(random.integers(len(inputs), size=_BATCH))
        x, sign = inputs.index_select(0, rows), signs[rows]
        before = x @ first.T
        after = torch.nn.functional.pad(before.abs(), (0, 1), value=1)
        slope = (-sign * costs[rows] * torch.sigmoid(-sign * (after @ second[0])) / _BATCH)[:, None]
        return [(slope * second[:, :-1] * before.sign()).T @ x, slope.T @ after]

    descend([first, second], gradients, steps, _RATE, clock, seconds)
    scores = (inputs[: lessons.ordinary] @ first.T).abs() @ second[0, :-1] + second[0, -1]
    matrix = first[:, :-1].double() @ whiten.T
    plain = torch.cat([matrix, (first[:, -1] - matrix @ centre)[:, None]], dim=1)
    return torch.cat([plain.float().ravel(), second.ravel()]).numpy(), scores.numpy()
