"""The rows that the rollout kernel learns from."""

from dataclasses import replace

import numpy as np

from odeleap.kernels.descent.rollout import SampleColumns
from odeleap.kernels.networks.encoding import ROOT_OFFSET, Encoding
from odeleap.kernels.status import Status
from odeleap.scenarios.job import Job
from odeleap.scenarios.scenarios import Runs, step_each
from odeleap.stepping.arguments import Floats
from odeleap.stepping.model import Model
from odeleap.stepping.solver import Solver
from odeleap.training.features import encode

_LEAST_IMPORTANCE = 0.1  # tuned: a state near zero hardly counts in the error now, but it shapes what comes next
_SMALLEST_NUDGE, _LARGEST_NUDGE = 0.05, 0.7  # in tolerances; tuned to span the errors that a good network carries


class Sampler:
    """Turns (step, cell, column) states into (cell, step, row) samples. `columns` says what a row holds."""

    def __init__(self, solver: Solver, job: Job, encoding: Encoding) -> None:
        self._model, self._job, self._encoding = solver.model, job, encoding
        predicted = encoding.predicted
        self.columns = SampleColumns(len(encoding.features), len(predicted))
        self._predicted = [self._model.states.index(feature.name) for feature in predicted]
        self._scales = np.array([feature.scale for feature in predicted])
        self._centres = np.array([feature.centre for feature in predicted])
        self._spreads = np.array([feature.spread for feature in predicted])
        self._rooted = np.array([feature.transform == "root" for feature in predicted])
        # The network learns what would happen without events. That is how the guard sees one coming.
        equations = self._model.equations
        self._eventless = Solver(Model(replace(equations, events=())), solver.rtol) if equations.events else solver

    def of_runs(self, runs: Runs, values: dict[str, Floats]) -> Floats:
        rows = self._rows(runs.before, runs.after, values)
        if self._model.equations.events:
            calm = self.of_states(runs.before, values)
            jumps = np.abs(rows[..., self.columns.increments] - calm[..., self.columns.increments]).max(axis=2)
            rows[..., self.columns.taken] = jumps < self._job.tolerance
        return rows

    def of_states(self, states: Floats, values: dict[str, Floats]) -> Floats:
        """Label each state afresh with one step of the solver."""
        size = len(self._model.equations.states)
        runs = step_each(self._eventless, self._job.dt, states[..., :size], values)
        samples = self._rows(states, np.concatenate([runs.after, states[..., size:]], axis=2), values)
        samples[..., self.columns.taken] *= runs.status.T == Status.SOLVED
        return samples

    def nudged(self, states: Floats, random: np.random.Generator) -> Floats:
        """Move states by about as much as a network errs, so that it learns to stay on course."""
        shares = states[..., self._predicted] / self._scales
        logs = random.uniform(np.log(_SMALLEST_NUDGE), np.log(_LARGEST_NUDGE), (*states.shape[:2], 1))
        sizes = self._job.tolerance * np.exp(logs)
        room = np.where(self._rooted, np.minimum(np.sqrt(np.abs(shares)), 10 * shares), 1)
        shares += 2 * sizes * room * random.standard_normal(shares.shape, np.float32)
        moved = states.copy()
        moved[..., self._predicted] = np.where(self._rooted, np.maximum(shares, 0), shares) * self._scales
        return moved

    def _rows(self, before: Floats, after: Floats, values: dict[str, Floats]) -> Floats:
        outputs = self.columns.outputs
        start, end = (
            encode(self._model, self._job.dt, self._encoding.features, one, values) for one in (before, after)
        )
        peaks = np.fmax.reduce(np.abs(after[..., self._predicted])) / self._scales
        roots = np.maximum(end[..., :outputs] * self._spreads + self._centres, ROOT_OFFSET**0.5)
        slopes = np.where(self._rooted, 2 * roots, 1)  # of a state over its scale, against its feature
        importance = (slopes / np.fmax(peaks, 1) + _LEAST_IMPORTANCE) * self._spreads
        rows = np.empty((*start.shape[:2], self.columns.width), np.float32)
        rows[..., : self.columns.inputs] = start
        rows[..., self.columns.increments] = (end - start)[..., :outputs]
        rows[..., self.columns.importance] = importance
        rows[..., self.columns.taken] = 1
        rows[~np.isfinite(rows).all(axis=2)] = 0
        return np.ascontiguousarray(rows.transpose(1, 0, 2))
