"""A loose solver for the first horizon, and after it one whose errors may add up for a hundred."""

from typing import Any

from odeleap.kernels.batch import Layout
from odeleap.scenarios.job import Job
from odeleap.stepping.chain import Link
from odeleap.stepping.solver import Solver
from odeleap.stepping.stepper import Stepper


class Relay(Stepper):
    """A cell that is too hard for the loose solver's first methods is worth the lasting one."""

    def __init__(self, job: Job, early_rtol: float, lasting: Solver) -> None:
        super().__init__(lasting.model, job.tolerance)
        self._early, self._lasting = Solver(lasting.model, early_rtol), lasting
        self._window = (-0.5 * job.dt, (job.steps + 0.5) * job.dt)

    def describe(self) -> dict[str, Any]:
        return {"kind": "relay", "early": self._early.describe(), "lasting": self._lasting.describe()}

    def links(self, layout: Layout) -> list[Link]:
        return [*self._early.links_within(layout, self._window), *self._lasting.links(layout)]
