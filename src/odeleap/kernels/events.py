"""Events without delay: finding when a trigger turns, and making the assignments, each lane on its own."""

import math
from collections.abc import Callable, Sequence
from functools import reduce

from odeleap.ir.tracing import Array, Variable, leave_if, repeat
from odeleap.ir.transform import dependents, walk
from odeleap.ir.values import (
    COMPARISONS,
    INDEX,
    Value,
    any_lane,
    constant,
    equal,
    maximum,
    minimum,
    select,
    truth,
)
from odeleap.kernels.dynamics import Dynamics
from odeleap.kernels.elementary import clamp, limits
from odeleap.kernels.switches import differ
from odeleap.kernels.vectors import Vector

_MOST_FIRINGS_AT_ONCE = 10_000


class Events:
    def __init__(self, dynamics: Dynamics, memory: Sequence[Value], take_turn: Callable[[], None]) -> None:
        """`memory` says for each event whether its trigger was true when the cell was last seen."""
        self._dynamics, self._events, scope = dynamics, dynamics.equations.events, dynamics.scope
        self._take_turn = take_turn
        self.triggers = [scope.truth(event.trigger) for event in self._events]
        self.was_true = [Variable(column > 0.5) for column in memory]
        moves = dependents(self.triggers, dynamics.variables)
        steps = [value for value in walk(self.triggers) if value in moves and value.op in (*COMPARISONS, "floor")]
        self._comparisons = [value.operands for value in steps if value.op != "floor"]
        self._floors = [(value, value.operands[0]) for value in steps if value.op == "floor"]

    def __bool__(self) -> bool:
        return bool(self._events)

    def first_crossing(self, t: Value, y: Array, slope: Vector, h: Value, end: Value, result: Vector) -> Value:
        """Estimate the share of a step at which part of a trigger first turns. Infinite if none does."""
        halfway = self._dynamics.space.keep(Vector(lambda i: 0.75 * y[i] + 0.25 * (result[i] + h * slope[i])))
        points = ((t, y), (t + 0.5 * h, halfway), (end, result))
        share = constant(math.inf)
        pairs = [one for pair in (*self._comparisons, *self._floors) for one in pair]
        start, middle, finish = (self._dynamics.at(pairs, time, state) for time, state in points)
        for k in range(0, len(pairs), 2):
            (a0, b0), (a1, b1), (a2, b2) = start[k : k + 2], middle[k : k + 2], finish[k : k + 2]
            if k >= 2 * len(self._comparisons):
                level = maximum(a0, a2)
                share = minimum(select(differ(a0, a2), _zero_of(b0 - level, b2 - level), math.inf), share)
                continue
            crossed = differ(a0 < b0, a2 < b2) | differ(a0 > b0, a2 > b2)
            # Within rounding of the threshold there is nothing more to find.
            arrived = abs(a2 - b2) <= 4 * float(limits(t).eps) * abs(b2)
            crossing = select(arrived, 1, _zero_of(a0 - b0, a2 - b2))
            share = minimum(select(crossed, crossing, _dip(a0 - b0, a1 - b1, a2 - b2)), share)
        return share

    def turned(self, t: Value, y: Array) -> Value:
        now = self._dynamics.at(self.triggers, t, y)
        return reduce(Value.__or__, (differ(one, was.value) for one, was in zip(now, self.was_true, strict=True)))

    def settle(self, t: Value, y: Array, lanes: Value) -> Value:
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
                count = waiting[k].value + select(rose, constant(1), 0)
                waiting[k].value = count if event.persistent else select(now, count, 0)
                formulas = [dynamics.scope.number(formula) for _, formula in event.assignments]
                for variable, value in zip(saved[k], dynamics.at(formulas, t, y), strict=True):
                    variable.value = select(rose, value, variable.value) if event.values_from_trigger_time else value
                ranked = constant(-math.inf) if event.priority is None else dynamics.scope.number(event.priority)
                [priority] = dynamics.at([ranked], t, y)
                wins = (waiting[k].value > 0) & ((chosen < 0) | (priority > highest))
                highest, chosen = select(wins, priority, highest), select(wins, k, chosen)
            busy.value = chosen >= 0
            leave_if(~any_lane(busy.value) | (firings.value >= _MOST_FIRINGS_AT_ONCE))
            firings.value += 1
            self._take_turn()
            for k, count_left in enumerate(waiting):
                count_left.value -= select(equal(chosen, k), constant(1), 0)
            self._assign(chosen, saved, t, y)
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


def _zero_of(start: Value, finish: Value) -> Value:
    share = start / (start - finish)
    return select(abs(share) <= 1, clamp(share, 0, 1), 0.5)


def _dip(start: Value, middle: Value, finish: Value) -> Value:
    """Where the parabola through three values of one sign dips to the other, as a share of the step."""
    curvature = 2 * (start + finish) - 4 * middle
    tilt = finish - start - curvature
    vertex = -0.5 * tilt / curvature
    extreme = start + 0.5 * tilt * vertex
    return select((vertex > 0) & (vertex < 1) & (extreme * start < 0), minimum(vertex, 0.9), math.inf)
