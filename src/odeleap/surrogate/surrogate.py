"""The guarded stepper: the network where it can be trusted, and the solver everywhere else."""

import hashlib
import math
import threading
from collections import Counter
from functools import partial
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from odeleap.kernels.batch import Layout
from odeleap.kernels.networks.leaping import DOUBTED, LeapKernel
from odeleap.locks import hold_across_fork
from odeleap.scenarios.job import Job
from odeleap.stepping.arguments import Floats, Statuses, Values
from odeleap.stepping.chain import Link
from odeleap.stepping.solver import Solver
from odeleap.stepping.stepper import Stepper
from odeleap.storage import PathLike
from odeleap.surrogate import file_format
from odeleap.surrogate.network import Network
from odeleap.surrogate.relay import Relay

NO_TIME = "the host passes no t, and the network is trusted only up to a certain time"
_tally_lock = threading.RLock()  # a signal's handler may step too
hold_across_fork(_tally_lock)


class Surrogate(Stepper):
    """Made by `odeleap.train`. `record` holds what was measured then, as plain data."""

    def __init__(self, job: Job, network: Network, fallback: Solver, record: dict[str, Any] | None = None) -> None:
        super().__init__(fallback.model)
        self.job, self.network, self.fallback, self.record = job, network, fallback, record or {}
        self.dt, self.tolerance = job.dt, job.tolerance
        self._tallies: dict[tuple[str, ...], Floats] = {}  # for the reasons of each kernel, their counts

    def __getstate__(self) -> dict[str, Any]:
        tallies = {reasons: tally.copy() for reasons, tally in list(self._tallies.items())}
        return super().__getstate__() | {"_tallies": tallies}

    def __repr__(self) -> str:
        return f"<Surrogate of {self.model.name}: dt {self.dt:g}, tolerance {self.tolerance:g}>"

    def links(self, layout: Layout) -> list[Link]:
        if self._never_leaps:
            return self.fallback.links(layout)
        kernel = LeapKernel(layout, self.dt, self.network.encoding, self.network.critic)
        reasons = tuple(kernel.reasons)
        leap = Link(kernel, len(reasons), self.network.kernel_weights(), partial(_add, self._tally(reasons)))
        # Without a time limit a host need not pass t, and would never leave the first horizon.
        early_rtol = self.network.early_rtol if self.network.latest < math.inf else None
        behind = Relay(self.job, early_rtol, self.fallback) if early_rtol else self.fallback
        return [leap, *behind.links(layout)]

    def step(
        self,
        states: npt.ArrayLike,
        dt: float,
        parameters: Values | None = None,
        t: float | None = None,
        out: Floats | None = None,
        status: Statuses | None = None,
    ) -> Floats:
        """Without `t` the step starts at 0, and a network with a time limit leaves it to the solver."""
        if not self._never_leaps and (t is not None or self.network.latest == math.inf):
            return super().step(states, dt, parameters, 0.0 if t is None else t, out, status)
        after = self.fallback.step(states, dt, parameters, 0.0 if t is None else t, out, status)
        if len(after) and float(dt) > 0:  # no kernel of the network's ran to count them
            tally = self._tally((DOUBTED if self._never_leaps else NO_TIME,))
            with _tally_lock:
                tally[0] += len(after)
        return after

    def describe(self) -> dict[str, Any]:
        return {
            "kind": "surrogate",
            "dt": self.dt,
            "weights": hashlib.sha256(self.network.weights.tobytes()).hexdigest(),
            "threshold": repr(self.network.threshold),
            "latest": repr(self.network.latest),
        }

    def why_solved(self, reset: bool = False) -> dict[str, int]:
        """For each reason, how many cell steps it has sent to the solver so far; the commonest first."""
        counts: Counter[str] = Counter()
        with _tally_lock:
            for reasons, tally in list(self._tallies.items()):
                for k in np.flatnonzero(tally):
                    counts[reasons[k]] += int(tally[k])
                if reset:
                    tally.fill(0)
        return dict(counts.most_common())

    def save(self, path: PathLike) -> None:
        file_format.save(path, file_format.Contents(self.job, self.network, self.fallback, self.record))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        return cls(*file_format.load(path))

    @property
    def _never_leaps(self) -> bool:
        return self.network.threshold == -math.inf

    def _tally(self, reasons: tuple[str, ...]) -> Floats:
        return self._tallies.setdefault(reasons, np.zeros(len(reasons)))


def _add(tally: Floats, counts: Floats) -> None:
    with _tally_lock:
        tally += counts[: len(tally)]
