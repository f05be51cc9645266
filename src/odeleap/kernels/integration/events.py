"""Events without delay: finding when a trigger turns, and making the assignments, each lane on its own."""

import math
from collections.abc import Callable, Sequence
from functools import reduce

from odeleap.compiler.tracing import Array, Variable, leave_if, repeat
from odeleap.compiler.values import INDEX, Value, any_lane, constant, differ, equal, number_of, select, truth, truth_of
from odeleap.kernels.integration.switches import Switches
from odeleap.kernels.model.dynamics import Dynamics

_MOST_FIRINGS_AT_ONCE = 10_000  # then a cascade counts as endless. A higher limit only makes such a cell fail later.


class Events:
    def __init__(self, dynamics: Dynamics, switches: Switches, was_true: Sequence[Value]) -> None:
        """`was_true` says for each event whether its trigger was true when the cell was last seen."""
        self._dynamics, self._events, self._switches = dynamics, dynamics.equations.events, switches
        self.triggers, self.was_true = switches.triggers, [Variable(truth_of(column)) for column in was_true]
        # These see each switch as the triggers do, so an assignment knows that the time has come.
        number = switches.event_scope.number
        self._values = [[number(formula) for _, formula in event.assignments] for event in self._events]
        self._ranks = [constant(-math.inf) if one.priority is None else number(one.priority) for one in self._events]

    def __bool__(self) -> bool:
        return bool(self._events)

    def turned(self, t: Value, y: Array) -> Value:
        now = self._dynamics.at(self.triggers, t, y)
        return reduce(Value.__or__, (differ(one, was.value) for one, was in zip(now, self.was_true, strict=True)))

    def settle(self, t: Value, y: Array, lanes: Value, take_turn: Callable[[], None]) -> Value:
        """Fire what is due, and what that triggers, highest priority first. Return the lanes where it never ends."""
        dynamics, events = self._dynamics, self._events
        waiting = [Variable(0.0) for _ in events]
        saved = [[Variable(0.0) for _ in event.assignments] for event in events]
        firings, busy = Variable(0, INDEX), Variable(truth(False))
        with repeat():
            highest, chosen = constant(-math.inf), constant(-1)
            for k, (event, now) in enumerate(zip(events, dynamics.at(self.triggers, t, y), strict=True)):
                rose = lanes & now & ~self.was_true[k].value
                self.was_true[k].value = now
                count = waiting[k].value + number_of(rose)
                waiting[k].value = count if event.persistent else select(now, count, 0)
                for variable, value in zip(saved[k], dynamics.at(self._values[k], t, y), strict=True):
                    variable.value = select(rose, value, variable.value) if event.values_from_trigger_time else value
                [priority] = dynamics.at([self._ranks[k]], t, y)
                wins = (waiting[k].value > 0) & ((chosen < 0) | (priority > highest))
                highest, chosen = select(wins, priority, highest), select(wins, k, chosen)
            busy.value = chosen >= 0
            leave_if(~any_lane(busy.value) | (firings.value >= _MOST_FIRINGS_AT_ONCE))
            firings.value += 1
            take_turn()
            for k, count_left in enumerate(waiting):
                count_left.value -= number_of(equal(chosen, k))
            self._assign(chosen, saved, t, y)
            self._switches.refresh(t, y)
        return busy.value

    def _assign(self, chosen: Value, saved: list[list[Variable]], t: Value, y: Array) -> None:
        dynamics = self._dynamics
        states = dynamics.equations.states
        column = {state.name: i for i, state in enumerate(states)}
        carried: dict[int, Value] = {}
        for k, event in enumerate(self._events):
            for (name, _), value in zip(event.assignments, saved[k], strict=True):
                i, volume = column[name], states[column[name]].volume
                size = constant(1) if volume is None else dynamics.scope.number(volume)
                old, size = dynamics.at([dynamics.carried[i], size], t, y)
                carried[i] = select(equal(chosen, k), value.value * size, carried.get(i, old))
        for i, new in carried.items():
            if i in dynamics.held:
                dynamics.held[i].value = new
            else:
                y[dynamics.moving.index(i)] = new
