"""A trained network with its guard: all that a surrogate has beyond its model, its job and its solver."""

import math
from dataclasses import dataclass

import numpy as np

from odeleap.kernels.networks.encoding import Encoding
from odeleap.kernels.networks.guard import Critic
from odeleap.scenarios.job import PROMISED_HORIZONS
from odeleap.stepping.arguments import Floats


@dataclass(frozen=True, eq=False)
class Network:
    encoding: Encoding
    critic: Critic
    weights: Floats  # float32: the network's, then the critic's
    threshold: float = math.inf  # a cell whose score reaches it goes to the solver
    latest: float = math.inf  # so does one whose step ends after this time
    horizons: int = PROMISED_HORIZONS  # for how many the promise holds; 1 if no solver could follow the model so far
    early_rtol: float | None = None  # of a looser solver, for the cells that are refused within the first horizon

    @property
    def never_leaps(self) -> bool:
        return self.threshold == -math.inf

    def kernel_weights(self) -> Floats:
        """See `LeapKernel`."""
        return np.append([self.threshold, self.latest], self.weights).astype(np.float32)
