"""Rolling a network over samples, and the gradients that follow from what it did."""

import numpy as np
import torch

from odeleap.kernels.gradients import CHUNK, GradientKernel
from odeleap.kernels.network import Shape
from odeleap.kernels.rollout import RolloutKernel
from odeleap.solver.arguments import Floats
from odeleap.solver.cache import kernel_for, lanes_of
from odeleap.training.pool import Rows

# An odd number of chunks keeps the tape's rows from competing for the same lines of the cache.
_CHUNKS = 7
CAPACITY = _CHUNKS * CHUNK  # samples


class Tape:
    """One thread's memory. It reads `weights` as they are at each call."""

    def __init__(self, shape: Shape, weights: torch.Tensor, reach: tuple[float, ...]) -> None:
        recipe = RolloutKernel(shape)
        self._roll, self._sum = kernel_for(recipe), kernel_for(GradientKernel(shape, _CHUNKS))
        self.lanes, self.gradient = lanes_of(recipe), torch.zeros(shape.weights)
        self.activations = torch.zeros(recipe.errors_at + 2, CAPACITY).numpy()  # PyTorch aligns it for the kernels
        self._errors, self._inputs = self.activations[recipe.errors_at], (weights, torch.tensor(reach).float())
        self._inputs_at, self._at = [one.data_ptr() for one in self._inputs], self.activations.ctypes.data
        self.gradients = matrices_of(shape, self.gradient)
        self._gradients_at = [one.data_ptr() for one in self.gradients]

    def roll(self, rows: Floats, starts: Rows, length: int, emphasis: float, at: int = 0) -> Floats:
        """Run windows onto the tape from sample `at`, and return their (group, step, lane) errors."""
        count, tape = len(starts) * length, self._at + at * np.dtype(np.float32).itemsize
        addresses = (starts.ctypes.data, rows.ctypes.data, *self._inputs_at, tape)
        self._roll(len(starts) // self.lanes, length, *addresses, CAPACITY // self.lanes, emphasis / count)
        return self._errors[at : at + count].reshape(-1, length, self.lanes)

    def sum_gradients(self, samples: int) -> None:
        """Fill `gradient` from the first `samples`, which are a whole number of chunks."""
        self._sum(samples // CHUNK, self._at, *self._gradients_at)


def matrices_of(shape: Shape, flat: torch.Tensor) -> list[torch.Tensor]:
    matrices = (layer.matrix for layer in shape.layers)
    return [flat[matrix.offset : matrix.end].view(matrix.rows, -1) for matrix in matrices]
