"""A loose solver for the first horizon, and after it one whose errors may add up for a hundred."""

from dataclasses import replace
from typing import Any

from odeleap.kernels.batch import Layout
from odeleap.kernels.integration.solving import SolveKernel
from odeleap.scenarios.job import Job
from odeleap.stepping.chain import Link
from odeleap.stepping.solver import Solver
from odeleap.stepping.stepper import Stepper

_METHODS = 2  # an explicit and a stiff one. A cell that is too hard for both is worth the lasting solver.


class Relay(Stepper):
    def __init__(self, job: Job, early_rtol: float, lasting: Solver) -> None:
        super().__init__(lasting.model)
        self._early, self._lasting = Solver(lasting.model, early_rtol), lasting
        self._window = (-0.5 * job.dt, (job.steps + 0.5) * job.dt)

    def describe(self) -> dict[str, Any]:
        return {"kind": "relay", "early": self._early.describe(), "lasting": self._lasting.describe()}

    def links(self, layout: Layout) -> list[Link]:
        early = []
        for link in self._early.links(layout)[:_METHODS]:
            assert isinstance(link.recipe, SolveKernel)
            settings = replace(link.recipe.settings, is_last=False)
            early.append(replace(link, recipe=replace(link.recipe, settings=settings, window=self._window)))
        return [*early, *self._lasting.links(layout)]
