"""One network being trained: its weights, its batches and its gradients."""

import math

import numpy as np
import torch

from odeleap.kernels.gradients import CHUNK, GradientKernel
from odeleap.kernels.network import GATES, Shape
from odeleap.kernels.rollout import RolloutKernel
from odeleap.solver.arguments import Floats
from odeleap.solver.cache import kernel_for, lanes_of
from odeleap.training.pool import Batch, Pool, Rows

_SINGLE_STEPS, _ROLLED_STEPS = 128, 1280  # in one batch
_LONGEST_WINDOW = 40
_ROLLOUT_EMPHASIS = 3.0
_BATCHES_AT_ONCE = 128


class Learner:
    def __init__(self, shape: Shape, reach: tuple[float, ...], random: np.random.Generator) -> None:
        self.shape, self._random = shape, random
        self._recipe = RolloutKernel(shape)
        self._kernel, self._lanes = kernel_for(self._recipe), lanes_of(self._recipe)
        self._reach = np.array(reach, np.float32)
        self.weights, self._gradient = torch.zeros(shape.weights), torch.zeros(shape.weights)
        self.matrices, self._gradients = self._split(self.weights), self._split(self._gradient)
        for matrix in self.matrices[:-1]:  # the head starts at zero, which predicts no change
            matrix[:] = torch.from_numpy(random.standard_normal(matrix.shape) / math.sqrt(matrix.shape[1]))
        # An odd number of chunks keeps the tape's rows from competing for the same lines of the cache.
        capacity = math.ceil((_SINGLE_STEPS + _ROLLED_STEPS) / CHUNK) | 1
        self._slots, self._sum_gradients = capacity * CHUNK // self._lanes, kernel_for(GradientKernel(shape, capacity))
        self._tape = torch.zeros(self._recipe.errors_at + 2, capacity * CHUNK)
        self._errors = self._tape.numpy()[self._recipe.errors_at]
        self._batches: list[tuple[Batch, Batch]] = []

    def grown(self, shape: Shape) -> "Learner":
        """Return a wider or deeper network that computes the same: nothing reads its new units yet."""
        larger, old = Learner(shape, tuple(self._reach), self._random), self.shape
        for k, matrix in enumerate(larger.matrices[:-1]):
            gates = matrix.view(GATES, shape.hidden, -1)
            gates[1, : old.hidden] = 0  # a unit whose candidate is zero adds nothing
            if k < old.depth:
                gates[:, : old.hidden] = 0
                _copy_into(gates[:, : old.hidden], self.matrices[k].view(GATES, old.hidden, -1))
        _copy_into(larger.matrices[-1], self.matrices[-1])
        return larger

    def gradients(self, singles: Pool, runs: Pool, window_share: float) -> list[torch.Tensor]:
        """Draw a batch of single steps and of windows, `window_share` of the longest, and return its gradients."""
        if not self._batches:
            self._batches = self._draw(singles, runs, window_share)
        steps, windows = self._batches.pop()
        filled = 0
        for pool, (starts, errors), emphasis in ((singles, steps, 1.0), (runs, windows, _ROLLOUT_EMPHASIS)):
            errors[:] = self.roll(pool.rows, starts, errors.shape[1], emphasis, at=filled)
            filled += errors.size
        return self.gradients_of_tape(filled)

    def _draw(self, singles: Pool, runs: Pool, window_share: float) -> list[tuple[Batch, Batch]]:
        longest = min(runs.steps, _LONGEST_WINDOW) ** min(window_share, 1)
        length = math.ceil(longest * self._random.uniform(0.25, 1) if self._random.random() < 0.5 else longest)
        groups = _ROLLED_STEPS // length // self._lanes
        steps = _SINGLE_STEPS + -(_SINGLE_STEPS + groups * length * self._lanes) % CHUNK  # the tape ends with a chunk
        first = singles.draw((_BATCHES_AT_ONCE, steps // self._lanes, 1, self._lanes), self._random)
        second = runs.draw((_BATCHES_AT_ONCE, groups, length, self._lanes), self._random)
        return list(zip(first, second, strict=True))

    def roll(self, rows: Floats, starts: Rows, length: int, emphasis: float, at: int = 0) -> Floats:
        """Run windows onto the tape from sample `at`, and return their (group, step, lane) errors."""
        count, tape = len(starts) * length, self._tape.data_ptr() + at * self._tape.element_size()
        addresses = (starts.ctypes.data, rows.ctypes.data, self.weights.data_ptr(), self._reach.ctypes.data, tape)
        self._kernel(len(starts) // self._lanes, length, *addresses, self._slots, emphasis / count)
        return self._errors[at : at + count].reshape(-1, length, self._lanes)

    def gradients_of_tape(self, samples: int) -> list[torch.Tensor]:
        """`samples` is a whole number of chunks."""
        self._sum_gradients(samples // CHUNK, self._tape.data_ptr(), *(one.data_ptr() for one in self._gradients))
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
        return [flat[matrix.offset : matrix.end].view(matrix.rows, -1) for matrix in matrices]


def _copy_into(target: torch.Tensor, source: torch.Tensor) -> None:
    """Each row keeps its weights at the start and its bias at the end."""
    target[..., : source.shape[-1] - 1], target[..., -1] = source[..., :-1], source[..., -1]
