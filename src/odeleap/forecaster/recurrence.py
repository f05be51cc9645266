"""An LSTM with a linear head, ready to run on the traced kernel."""

from typing import Any

import numpy as np

from odeleap.compiler.cache import Kernel, kernel_for
from odeleap.errors import InputError
from odeleap.kernels.networks.forecasting import FORGET, GATES, ForecastKernel
from odeleap.stepping.arguments import Floats
from odeleap.stepping.threads import Pacer

_MOST_NUMBERS = 100_000  # in one window and in one forecast, which bounds the kernel's memory and its indices


def require_sizes(history: int, lookahead: int, variables: int) -> None:
    if max(history, lookahead) * variables > _MOST_NUMBERS:
        raise InputError(
            f"{max(history, lookahead):,} samples of {variables:,} variables are more than the {_MOST_NUMBERS:,} "
            "numbers that a forecaster reads or predicts at once. Choose fewer variables, or sample less often."
        )


def forget_rows(hidden: int) -> slice:
    return slice(FORGET * hidden, (FORGET + 1) * hidden)


class Recurrence:
    """`gates` is PyTorch's [weight_ih, weight_hh, both biases summed], and `head` is [weight, bias].

    The head reads the units, or the last sample's inputs and then the units.
    """

    def __init__(self, history: int, gates: Floats, head: Floats) -> None:
        hidden = len(gates) // GATES
        inputs = gates.shape[1] - hidden - 1
        # The kernel trusts these sizes.
        if min(history, hidden, inputs, len(head)) < 1 or len(gates) % GATES or (gates.ndim, head.ndim) != (2, 2):
            raise ValueError("the gates are not those of an LSTM")
        if head.shape[1] - 1 not in (hidden, inputs + hidden):
            raise ValueError("the head does not fit the LSTM")
        self.recipe = ForecastKernel(history, inputs, hidden, len(head), head.shape[1] - 1)
        opening = np.delete(np.delete(gates, forget_rows(hidden), axis=0), np.s_[inputs:-1], axis=1)
        self._weights = np.concatenate([opening, gates, head], axis=None, dtype=np.float32)
        self._kernel: Kernel | None = None
        self._pacer = Pacer()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_kernel": None}  # another process compiles for its own processor

    def __call__(self, windows: Floats) -> Floats:
        """(cells, history, inputs) -> (cells, outputs), in float32."""
        recipe = self.recipe
        if windows.shape[1:] != (recipe.history, recipe.inputs):
            raise ValueError(f"windows of shape {windows.shape} do not fit {recipe}")
        kernel = self._kernel = self._kernel or kernel_for(recipe)
        given, results = np.ascontiguousarray(windows, np.float32), np.empty((len(windows), recipe.outputs), np.float32)

        def work(first: int, last: int) -> int:
            kernel(last - first, given[first:].ctypes.data, self._weights.ctypes.data, results[first:].ctypes.data)
            return 0

        self._pacer.run(work, len(given))
        return results
