"""A forecaster's LSTM while it is trained: its weights, its batches and its gradients."""

import math
from typing import NamedTuple

import numpy as np
import torch

from odeleap.forecaster.recurrence import Recurrence
from odeleap.forecaster.scaling import FEATURES, Scaling
from odeleap.forecaster.windows import Rows, Windows
from odeleap.stepping.arguments import Floats
from odeleap.training.tensors import zeros

BATCH = 192
_LARGEST_BLOCK = 256  # SOAP keeps a square matrix for each side of a block
_FED_BACK = 16  # of a batch: windows whose history is the network's own forecast, as it is in `extend`


class Batch(NamedTuple):
    features: torch.Tensor
    pace: torch.Tensor
    changes: torch.Tensor  # (windows, lookahead, variables), in units of reach

    def loss(self, outputs: torch.Tensor) -> torch.Tensor:
        """The mean of each window's root-mean-square error, which a few wild windows cannot dominate."""
        errors = outputs.view(self.changes.shape) * self.pace - self.changes
        return torch.linalg.vector_norm(errors.flatten(1), dim=1).mean() / math.sqrt(outputs.shape[1])


class Lessons:
    """Windows as the network sees them."""

    def __init__(self, windows: Windows, scaling: Scaling) -> None:
        self.windows, self.scaling, self.lookahead = windows, scaling, len(scaling.reach)
        self.levels = scaling.levels(windows.values)
        self._per_reach = np.divide(1, scaling.reach, out=np.zeros_like(scaling.reach), where=scaling.reach > 0)

    def recent(self, ends: Rows) -> Floats:
        return self.levels[self.windows.past(ends)]

    def batch(self, ends: Rows, recent: Floats) -> Batch:
        changes = (self.levels[self.windows.future(ends, self.lookahead)] - recent[:, -1:]) * self._per_reach
        return Batch(*(torch.from_numpy(one.astype(np.float32)) for one in (*self.scaling.encode(recent), changes)))


class Memory:
    def __init__(self, lessons: Lessons, hidden: int, random: np.random.Generator) -> None:
        self._lessons, self._random = lessons, random
        self._inputs = FEATURES * len(lessons.scaling.knee)
        columns = self._inputs + hidden + 1
        self.gates = torch.from_numpy(random.standard_normal((4 * hidden, columns)) / math.sqrt(2 * columns)).float()
        self.gates[hidden : 2 * hidden, -1] = 1  # start out remembering
        self.head = zeros(lessons.scaling.reach.size, columns)  # which predicts no change
        self.blocks = _blocks(self.gates, self.head)
        # Only a frame for the weights above, which draws none of the caller's randomness.
        self._lstm = torch.nn.LSTM(self._inputs, hidden, batch_first=True, device="meta", dtype=torch.float32)

        windows = lessons.windows
        self._ends = windows.ends(lessons.lookahead)
        # Settled runs teach little. The choice looks only at the history, so it does not bias the forecast.
        moves = abs(lessons.levels[self._ends] - lessons.levels[self._ends - windows.history + 1])
        moves = (moves / lessons.scaling.spreads[1]).mean(axis=1)
        self._shares = np.cumsum(np.minimum(moves, 10 * moves.mean()) + (moves.mean() or 1))

    def gradients(self) -> list[torch.Tensor]:
        lessons = self._lessons
        ends = self._ends[np.searchsorted(self._shares[:-1], self._random.random(BATCH) * self._shares[-1])]
        recent = lessons.recent(ends)
        self._feed_back(ends, recent)
        gates, head = self.gates.detach().requires_grad_(), self.head.detach().requires_grad_()
        batch = lessons.batch(ends, recent)
        with torch.enable_grad():
            return _blocks(*torch.autograd.grad(batch.loss(self.forward(batch.features, gates, head)), [gates, head]))

    def forward(self, features: torch.Tensor, gates: torch.Tensor, head: torch.Tensor) -> torch.Tensor:
        weights = {
            "weight_ih_l0": gates[:, : self._inputs].contiguous(),
            "weight_hh_l0": gates[:, self._inputs : -1].contiguous(),
            "bias_ih_l0": gates[:, -1].contiguous(),
            "bias_hh_l0": zeros(len(gates)),
        }
        _, (units, _) = torch.func.functional_call(self._lstm, weights, (features,))
        return torch.addmm(head[:, -1], torch.cat([features[:, -1], units[0]], dim=1), head[:, :-1].T)

    def _feed_back(self, ends: Rows, recent: Floats) -> None:
        """Trained on exact histories alone, the network would take its own small errors for signal."""
        lessons, history = self._lessons, self._lessons.windows.history
        chosen = np.flatnonzero(lessons.windows.before[ends] >= history - 1 + lessons.lookahead)[:_FED_BACK]
        earlier = lessons.recent(ends[chosen] - lessons.lookahead)
        (features, pace), reach = lessons.scaling.encode(earlier), lessons.scaling.reach
        outputs = Recurrence(history, self.gates.numpy(), self.head.numpy())(features)
        ahead = earlier[:, -1:] + outputs.reshape(-1, *reach.shape) * reach * pace
        recent[chosen] = np.concatenate([earlier, ahead], axis=1)[:, -history:]


def _blocks(*matrices: torch.Tensor) -> list[torch.Tensor]:
    return [
        matrix[top : top + _LARGEST_BLOCK, left : left + _LARGEST_BLOCK]
        for matrix in matrices
        for top in range(0, matrix.shape[0], _LARGEST_BLOCK)
        for left in range(0, matrix.shape[1], _LARGEST_BLOCK)
    ]
