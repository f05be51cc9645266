"""Surrogates that training uses to look at a network, and never returns."""

from typing import Any

import numpy as np

from odeleap.kernels.batch import Layout
from odeleap.kernels.status import Status
from odeleap.scenarios.scenarios import step_each
from odeleap.stepping.arguments import Floats
from odeleap.stepping.chain import Link
from odeleap.surrogate.surrogate import Surrogate

_DOUBTED_SHARE = 0.015


class Rehearsal(Surrogate):
    """Hands a few cells of each step to the solver, as a critic will.

    A network can be right on its own runs and yet carry errors that only it knows how to undo.
    """

    def __init__(self, unguarded: Surrogate) -> None:
        super().__init__(unguarded.job, unguarded.network, unguarded.fallback)
        self._random = np.random.default_rng(0)

    def step(self, states: Any, dt: float, parameters: Any = None, t: Any = 0.0, *more: Any, **named: Any) -> Floats:
        chosen = self._random.random(len(states)) < _DOUBTED_SHARE
        own = {name: value[chosen] for name, value in parameters.items()}
        solved = self.fallback.step(states[chosen], dt, own, t, status=np.empty(chosen.sum(), np.int8))
        after = super().step(states, dt, parameters, t, *more, **named)
        after[chosen] = solved
        return after


class _NetworkAlone(Surrogate):
    def links(self, layout: Layout) -> list[Link]:
        return super().links(layout)[:1]


def admitted(surrogate: Surrogate, states: Floats, values: dict[str, Floats]) -> np.typing.NDArray[np.bool_]:
    """Which of the (step, cell, column) states pass the guard."""
    network = _NetworkAlone(surrogate.job, surrogate.network, surrogate.fallback)
    return step_each(network, surrogate.dt, states, values).status == Status.LEAPED
