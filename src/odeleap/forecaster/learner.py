"""A forecaster's LSTM while it is trained: its weights, its batches and its gradients."""

import math
from typing import NamedTuple

import numpy as np
import torch

from odeleap.forecaster.recurrence import Recurrence, forget_rows
from odeleap.forecaster.scaling import FEATURES, SLOPE, Scaling
from odeleap.forecaster.windows import Rows, Windows
from odeleap.kernels.networks.forecasting import GATES
from odeleap.stepping.arguments import Floats
from odeleap.training.tensors import BIAS, zeros

BATCH_SIZE = 192  # tuned: a larger batch gives a steadier gradient, and fewer steps in the budget
_LARGEST_BLOCK = 256  # SOAP keeps a square matrix for each side of a block
_MOST_FAVOUR = 10  # tuned: a window is drawn for its movement up to so many times the mean, so that jolts do not rule
_FED_BACK = 16  # of a batch, tuned: windows whose history is the network's own forecast, as it is in `extend`


class Minibatch(NamedTuple):
    features: torch.Tensor
    pace: torch.Tensor
    changes: torch.Tensor  # (windows, lookahead, variables), in units of reach

    def loss(self, outputs: torch.Tensor) -> torch.Tensor:
        """The mean of each window's root-mean-square error, which a few wild windows cannot dominate."""
        errors = outputs.view(self.changes.shape) * self.pace - self.changes
        return torch.linalg.vector_norm(errors.flatten(1), dim=1).mean() / math.sqrt(outputs.shape[1])


class Dataset:
    """Windows as the network sees them."""

    def __init__(self, windows: Windows, scaling: Scaling) -> None:
        self.windows, self.scaling, self.lookahead = windows, scaling, len(scaling.reach)
        self.levels = scaling.levels(windows.values)
        self._per_reach = np.divide(1, scaling.reach, out=np.zeros_like(scaling.reach), where=scaling.reach > 0)

    def recent(self, ends: Rows) -> Floats:
        return self.levels[self.windows.past(ends)]

    def batch(self, ends: Rows, recent: Floats) -> Minibatch:
        changes = (self.levels[self.windows.future(ends, self.lookahead)] - recent[:, -1:]) * self._per_reach
        return Minibatch(*(torch.from_numpy(one.astype(np.float32)) for one in (*self.scaling.encode(recent), changes)))


class Lstm:
    def __init__(self, dataset: Dataset, hidden: int, random: np.random.Generator) -> None:
        self._dataset, self._random = dataset, random
        self._inputs = FEATURES * len(dataset.scaling.knee)
        columns = self._inputs + hidden + 1
        drawn = random.standard_normal((GATES * hidden, columns))
        self.gates = torch.from_numpy(drawn / math.sqrt(2 * columns)).float()
        self.gates[forget_rows(hidden), BIAS] = 1  # start out remembering (Jozefowicz et al. 2015)
        self.head = zeros(dataset.scaling.reach.size, columns)  # which predicts no change
        self.blocks = _blocks(self.gates, self.head)
        # Only a frame for the weights above, which draws none of the caller's randomness.
        self._module = torch.nn.LSTM(self._inputs, hidden, batch_first=True, device="meta", dtype=torch.float32)

        windows = dataset.windows
        self._ends = windows.ends(dataset.lookahead)
        # Settled runs teach little. The choice looks only at the history, so it does not bias the forecast.
        moves = abs(dataset.levels[self._ends] - dataset.levels[self._ends - windows.history + 1])
        moves = (moves / dataset.scaling.spreads[SLOPE]).mean(axis=1)
        self._shares = np.cumsum(np.minimum(moves, _MOST_FAVOUR * moves.mean()) + (moves.mean() or 1))

    def gradients(self) -> list[torch.Tensor]:
        dataset = self._dataset
        ends = self._ends[np.searchsorted(self._shares[:-1], self._random.random(BATCH_SIZE) * self._shares[-1])]
        recent = dataset.recent(ends)
        self._feed_back(ends, recent)
        gates, head = self.gates.detach().requires_grad_(), self.head.detach().requires_grad_()
        batch = dataset.batch(ends, recent)
        with torch.enable_grad():
            return _blocks(*torch.autograd.grad(batch.loss(self.forward(batch.features, gates, head)), [gates, head]))

    def forward(self, features: torch.Tensor, gates: torch.Tensor, head: torch.Tensor) -> torch.Tensor:
        weights = {
            "weight_ih_l0": gates[:, : self._inputs].contiguous(),
            "weight_hh_l0": gates[:, self._inputs : BIAS].contiguous(),
            "bias_ih_l0": gates[:, BIAS].contiguous(),
            "bias_hh_l0": zeros(len(gates)),
        }
        _, (units, _) = torch.func.functional_call(self._module, weights, (features,))
        return torch.addmm(head[:, BIAS], torch.cat([features[:, -1], units[0]], dim=1), head[:, :BIAS].T)

    def _feed_back(self, ends: Rows, recent: Floats) -> None:
        """Trained on exact histories alone, the network would take its own small errors for signal."""
        dataset, history = self._dataset, self._dataset.windows.history
        chosen = np.flatnonzero(dataset.windows.before[ends] >= history - 1 + dataset.lookahead)[:_FED_BACK]
        earlier = dataset.recent(ends[chosen] - dataset.lookahead)
        (features, pace), reach = dataset.scaling.encode(earlier), dataset.scaling.reach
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
