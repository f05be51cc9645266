"""A whole run, made of `step` calls: so it is exactly what a host that steps the same times would get."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from odeleap.errors import InputError
from odeleap.kernels.integration.switches import SAME
from odeleap.kernels.status import Status
from odeleap.stepping.arguments import (
    Floats,
    Statuses,
    Values,
    as_mapping,
    as_number,
    as_numbers,
    count_cells,
    per_cell,
    require_output,
)
from odeleap.stepping.model import Model

type Schedule = Mapping[float, Mapping[str, npt.ArrayLike | Callable[[Floats], npt.ArrayLike]]]


class Simulation:
    def __init__(
        self,
        model: Model,
        times: npt.ArrayLike,
        parameters: Values | None = None,
        initial: Values | None = None,
        schedule: Schedule | None = None,
        variables: Sequence[str] | None = None,
        dtype: npt.DTypeLike = np.float64,
    ) -> None:
        self._model = model
        self.times = as_numbers(times, "times").astype(np.float64)
        if self.times.ndim != 1 or not len(self.times) or not np.isfinite(self.times).all():
            raise InputError("times must be a list of finite times, such as numpy.linspace(0, 100, 101).")
        if (np.diff(self.times) < 0).any():
            raise InputError("times must not decrease. Sort them: a run starts at the first.")
        self.variables = model.states if variables is None else model.variable_names(variables)
        self._parameters, initial = dict(as_mapping(parameters, "parameters")), as_mapping(initial, "initial")
        self._changes = self._checked(schedule or {})
        self.cells = count_cells(self._parameters, initial, *(changes for _, changes in self._changes))
        self._states = model.initial_state(self.cells, self._parameters, initial, dtype)

    def samples(self, step: Callable[..., Floats], status: Statuses | None = None) -> Iterator[Floats]:
        """Yield the (cell, variable) values at each time, after that time's changes and events. Copy what you keep."""
        states, now, changes = self._states, self.times[0], self._changes[::-1]
        latest = None if status is None else np.empty(self.cells, np.int8)
        if status is not None:
            require_output(status, "status", (self.cells,), np.int8)
            status.fill(Status.SOLVED)

        def advance(until: float) -> None:
            nonlocal now
            if until > now or self._model.equations.events:
                step(states, until - now, self._parameters, now, states, latest)
                if status is not None and latest is not None:
                    np.copyto(status, latest, where=status <= Status.LEAPED)
                    states[status > Status.LEAPED] = np.nan
            now = until

        for time in self.times:
            while changes and changes[-1][0] <= time + SAME * abs(time):
                moment, values = changes.pop()
                advance(time if moment >= time - SAME * abs(time) else moment)
                self._apply(values, now)
            advance(time)
            same = self.variables == self._model.states
            values = states if same else self._model.observe(states, self.variables, self._parameters, time)
            if status is not None:
                values[status > Status.LEAPED] = np.nan
            yield values

    def _checked(self, schedule: Schedule) -> list[tuple[float, Any]]:
        if not isinstance(schedule, Mapping) or not all(isinstance(one, Mapping) for one in schedule.values()):
            raise InputError("schedule must map each time to a dict of changes, such as {10: {'EGF': 0}}.")
        changes = sorted(((as_number(t, "A time in schedule"), one) for t, one in schedule.items()), key=lambda c: c[0])
        for time, values in changes:
            if time < self.times[0] - SAME * abs(time):
                raise InputError(f"schedule has a change at {time:g}, before the run starts at {self.times[0]:g}.")
            self._model.parameter_order(name for name in values if name not in self._model.states)
        return changes

    def _apply(self, values: Mapping[str, Any], now: float) -> None:
        model, states = self._model, self._states
        new = {
            name: value(model.observe(states, [name], self._parameters, now)[:, 0]) if callable(value) else value
            for name, value in values.items()
        }
        changes = dict(zip(new, per_cell(new, new, self.cells), strict=True))
        for name, array in (changes | model.dilutions(states, self._parameters, changes, now)).items():
            if name in model.states:
                states[:, model.states.index(name)] = array
            else:
                self._parameters[name] = array
