"""Other libraries, behind odeleap's interfaces. Each module imports its library, so get it with `load`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib import import_module
from time import perf_counter
from types import ModuleType
from typing import Any

import numpy as np

from odeleap import Model, Status
from odeleap.stepping.arguments import Floats, Statuses

MOST_STEPS = 20_000  # in one dt, which ends the runs that a loose tolerance has blown up


class Unavailable(Exception):
    """A peer is not installed, or cannot take a model."""


class TooSlow(Exception):
    """A run was given up."""


def load(name: str) -> ModuleType:
    try:
        return import_module(f"{__name__}.{name}")
    except ImportError as error:
        raise Unavailable(f"does not import: {error}") from error


class Peer(ABC):
    """A stepper as a trial needs it. Only the library's own calls are timed: moving values costs a peer nothing."""

    def __init__(self, model: Model) -> None:
        if model.equations.events:
            raise Unavailable("events are not translated")
        self.model, self._seconds, self._steps = model, 0.0, 0
        self.slowest = math.inf  # seconds for a cell and step, past which a run is given up

    @abstractmethod
    def advance(self, states: Floats, parameters: dict[str, Floats], t: float, dt: float) -> Floats:
        """Return the next states, with NaN for a cell that failed."""

    def step(
        self, states: Floats, dt: float, parameters: dict[str, Floats], t: float, out: Floats, status: Statuses
    ) -> Floats:
        """A failed cell is NaN, which the error measure counts as infinitely wrong."""
        alive = np.isfinite(states).all(axis=1)
        out[~alive], status[:] = np.nan, Status.SOLVED
        if alive.any():
            out[alive] = self.advance(states[alive], {name: one[alive] for name, one in parameters.items()}, t, dt)
        self._steps += int(alive.sum())
        if self._seconds > self.slowest * self._steps:
            raise TooSlow
        return out

    def timed(self, call: Callable[..., Any], *arguments: Any) -> Any:
        started = perf_counter()
        result = call(*arguments)
        self._seconds += perf_counter() - started
        return result

    def take_seconds(self) -> float:
        """The time in the library's calls since this was last called."""
        seconds, self._seconds, self._steps = self._seconds, 0.0, 0
        return seconds
