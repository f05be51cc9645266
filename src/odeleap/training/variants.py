"""Ways to run a network that training uses to look at it, and never returns."""

from dataclasses import replace
from typing import Any

import numpy as np
import numpy.typing as npt

from odeleap.kernels.batch import Layout
from odeleap.kernels.status import Status
from odeleap.scenarios.scenarios import step_each
from odeleap.stepping.arguments import Floats, Statuses, Values
from odeleap.stepping.chain import Link
from odeleap.stepping.stepper import Stepper
from odeleap.surrogate.surrogate import Surrogate

_DOUBTED_SHARE = 0.015  # tuned; among the more lenient shares that calibration may have a critic reject


class Rehearsal:
    """Hands a few cells of each step to the solver, as a critic will.

    A network can be right on its own runs and yet carry errors that only it knows how to undo.
    """

    def __init__(self, unguarded: Surrogate) -> None:
        self.model, self._unguarded, self._random = unguarded.model, unguarded, np.random.default_rng(0)

    def step(self, states: Floats, dt: float, parameters: Values, t: float, out: Floats, status: Statuses) -> Floats:
        chosen = self._random.random(len(states)) < _DOUBTED_SHARE
        own = {name: np.asarray(value)[chosen] for name, value in parameters.items()}
        solved = self._unguarded.fallback.step(states[chosen], dt, own, t, status=np.empty(chosen.sum(), np.int8))
        self._unguarded.step(states, dt, parameters, t, out, status)
        out[chosen] = solved
        return out


class _NetworkAlone(Stepper):
    """With no solver behind it, the cells that the guard refuses stay pending."""

    def __init__(self, surrogate: Surrogate) -> None:
        super().__init__(surrogate.model, surrogate.tolerance, surrogate.trained_for)
        self._surrogate = surrogate

    def describe(self) -> dict[str, Any]:
        return self._surrogate.describe() | {"kind": "network alone"}

    def links(self, layout: Layout) -> list[Link]:
        return [replace(self._surrogate.leap_link(layout), on_details=None)]


def admitted(surrogate: Surrogate, states: Floats, values: dict[str, Floats]) -> npt.NDArray[np.bool_]:
    """Which of the (step, cell, column) states pass the guard."""
    return step_each(_NetworkAlone(surrogate), surrogate.dt, states, values).status == Status.LEAPED
