"""One network being trained: its weights, its batches and its gradients."""

import math

import numpy as np
import numpy.typing as npt
import torch

from odeleap.kernels.network import Shape
from odeleap.kernels.rollout import RolloutKernel
from odeleap.solver.arguments import Floats
from odeleap.solver.cache import kernel_for, lanes_of

Rows = npt.NDArray[np.int32]
_SINGLE_STEPS, _ROLLED_STEPS = 256, 1280  # in one batch
_LONGEST_WINDOW = 40
_ROLLOUT_EMPHASIS = 8.0
_BATCHES_AT_ONCE = 64


class Pool:
    """(cell, step, row) samples, drawn more often where the network last erred."""

    def __init__(self, samples: Floats) -> None:
        self.steps, self.rows = samples.shape[1], samples.reshape(-1, samples.shape[2])
        self.errors = np.ones(len(self.rows), np.float32)
        self._seen = np.zeros(len(self.rows), bool)

    def draw(self, batches: int, size: int, length: int, random: np.random.Generator) -> Rows:
        """Return the first rows of windows that each lie within one run."""
        typical = self.errors[self._seen].mean() if self._seen.any() else 1
        shares = np.cumsum(
            np.where(self._seen, np.minimum(self.errors, 30 * typical), typical) + 0.3 * typical, dtype=float
        )
        marks = (np.arange(batches * size) + random.random()) * (shares[-1] / (batches * size))
        runs, steps = np.divmod(random.permutation(np.searchsorted(shares[:-1], marks)), self.steps)
        steps = np.clip(steps - random.integers(length, size=len(steps)), 0, self.steps - length)
        return (runs * self.steps + steps).astype(np.int32).reshape(batches, size)

    def note(self, starts: Rows, errors: Floats) -> None:
        """`errors` are (group, step, lane). Every step of a window shares the blame."""
        rows = starts.reshape(len(errors), 1, -1) + np.arange(errors.shape[1])[:, None]
        self.errors[rows], self._seen[rows] = errors.mean(axis=1, keepdims=True), True


class Learner:
    def __init__(self, shape: Shape, reach: tuple[float, ...], random: np.random.Generator) -> None:
        self.shape, self._random = shape, random
        self._recipe = RolloutKernel(shape)
        self._kernel, self._lanes = kernel_for(self._recipe), lanes_of(self._recipe)
        self._reach = np.array(reach, np.float32)
        self.weights, self._gradient = torch.zeros(shape.weights), torch.zeros(shape.weights)
        self.matrices, self._gradients = self._split(self.weights), self._split(self._gradient)
        for matrix in self.matrices[:-2]:  # the head starts at zero, which predicts no change
            matrix[:] = torch.from_numpy(random.standard_normal(matrix.shape) / math.sqrt(matrix.shape[1]))
        # An odd number of slots keeps the tape's rows from competing for the same lines of the cache.
        self._slots = (_SINGLE_STEPS + _ROLLED_STEPS) // self._lanes | 1
        self._tape = torch.zeros(self._recipe.errors_at + 2, self._slots * self._lanes)
        self._errors = self._tape.numpy()[self._recipe.errors_at]
        self._batches: list[tuple[Rows, Rows, int]] = []
        self.loss = math.inf

    def gradients(self, singles: Pool, runs: Pool, window_share: float) -> list[torch.Tensor]:
        """Draw a batch of single steps and of windows, `window_share` of the longest, and return its gradients."""
        if not self._batches:
            longest = min(runs.steps, _LONGEST_WINDOW) ** min(window_share, 1)
            length = math.ceil(longest * self._random.uniform(0.25, 1) if self._random.random() < 0.5 else longest)
            windows = _ROLLED_STEPS // length // self._lanes * self._lanes
            first = singles.draw(_BATCHES_AT_ONCE, _SINGLE_STEPS, 1, self._random)
            second = runs.draw(_BATCHES_AT_ONCE, windows, length, self._random)
            self._batches = [(one, other, length) for one, other in zip(first, second, strict=True)]
        single_starts, window_starts, length = self._batches.pop()
        singles.note(single_starts, self.roll(singles.rows, single_starts, 1, 1.0))
        errors = self.roll(runs.rows, window_starts, length, _ROLLOUT_EMPHASIS, at=_SINGLE_STEPS)
        runs.note(window_starts, errors)
        self.loss = float(errors.mean())
        return self.gradients_of_tape(_SINGLE_STEPS + errors.size)

    def roll(self, rows: Floats, starts: Rows, length: int, emphasis: float, at: int = 0) -> Floats:
        """Run windows onto the tape from sample `at`, and return their (group, step, lane) errors."""
        count, tape = len(starts) * length, self._tape.data_ptr() + at * self._tape.element_size()
        addresses = (starts.ctypes.data, rows.ctypes.data, self.weights.data_ptr(), self._reach.ctypes.data, tape)
        self._kernel(len(starts) // self._lanes, length, *addresses, self._slots, emphasis / count)
        return self._errors[at : at + count].reshape(-1, length, self._lanes)

    def gradients_of_tape(self, samples: int) -> list[torch.Tensor]:
        shape, tape = self.shape, self._tape[:, :samples]
        for layer, gradient in zip(shape.layers, self._gradients, strict=False):
            at = shape.activations if shape.funnel and layer is shape.layers[0] else layer.target
            deltas = tape[at : at + layer.matrix.rows]
            gradient[:, :-1] = deltas @ tape[layer.source : layer.source + layer.matrix.columns].T
            gradient[:, -1] = deltas.sum(dim=1)
        self._gradients[-1][0] = (deltas * tape[: shape.outputs]).sum(dim=1)
        return self._gradients

    def examine(self, rows: Floats) -> tuple[Floats, Floats]:
        """For each row, return what the critic reads and the network's error in that one step."""
        seen = np.empty((len(rows), self.shape.inputs + self.shape.hidden), np.float32)
        errors = np.empty(len(rows), np.float32)
        for first in range(0, len(rows), _ROLLED_STEPS):
            count = min(_ROLLED_STEPS, len(rows) - first)
            starts = np.minimum(first + np.arange(_ROLLED_STEPS, dtype=np.int32), len(rows) - 1)
            errors[first : first + count] = self.roll(rows, starts, 1, 1.0).ravel()[:count]
            seen[first : first + count] = self._tape.numpy()[: seen.shape[1], :count].T
        return seen, errors

    def _split(self, flat: torch.Tensor) -> list[torch.Tensor]:
        matrices = (layer.matrix for layer in self.shape.layers)
        return [*(flat[m.offset : m.end].view(m.rows, -1) for m in matrices), flat[None, self.shape.direct :]]
