"""Moments at which something that depends on time alone changes abruptly. No step reaches over one."""

import math
from collections.abc import Sequence
from functools import reduce

from odeleap.ir.tracing import Array, Variable, leave_if, repeat, when
from odeleap.ir.transform import dependents, meaning_of, walk
from odeleap.ir.values import COMPARISONS, Value, any_lane, equal, floor, select
from odeleap.kernels.dynamics import Dynamics

_RESOLUTION = 1e-30  # of a step, just after time 0; elsewhere the search ends at neighbouring doubles
_SIGNIFICANT_DIGITS = 12


class Switches:
    """Watches discrete functions of time, chosen so that between two changes the rest is smooth and has no bumps."""

    def __init__(self, dynamics: Dynamics, templates: Sequence[Value]) -> None:
        self._dynamics = dynamics
        timed = dependents(templates, [dynamics.time]) - dependents(templates, dynamics.variables)
        watched: list[Value] = []
        curved: set[Value] = set()
        for value in (one for one in walk(templates, by_meaning=True) if one in timed):
            op, operands = meaning_of(value)
            if value.meaning or value.op == "call" or (op != "floor" and not curved.isdisjoint(operands)):
                curved.add(value)
            if op in COMPARISONS:
                watched += [operands[0] < operands[1], operands[0] <= operands[1]] if op == "eq" else [value]
            elif op == "floor":
                watched.append(value)
            elif op in ("sin", "cos"):
                watched.append(floor(operands[0] * (2 / math.pi)))
            elif op in ("add", "sub") and value not in curved:
                watched.append(value < 0)  # the centre of a smooth pulse such as exp(-(t - 50)**2)
        self._watched = list(dict.fromkeys(watched))

    def __bool__(self) -> bool:
        return bool(self._watched)

    def first(self, t: Value, goal: Value, y: Array, running: Value) -> tuple[Value, Value]:
        """Return the last time before the first change in (t, goal], and the first after it; else `goal` twice."""
        now = self._dynamics.at(self._watched, t, y)

        def changed(time: Value) -> Value:
            return reduce(Value.__or__, map(differ, now, self._dynamics.at(self._watched, time, y), strict=True))

        found = running & changed(goal)
        before, after = Variable(select(found, t, goal)), Variable(goal)
        with when(any_lane(found)), repeat():
            low, high = before.value, after.value
            middle = 0.5 * (low + high)
            open_ = (low < middle) & (middle < high) & (~equal(low, 0) | (high > (goal - t) * _RESOLUTION))
            leave_if(~any_lane(open_))
            past = changed(middle)
            before.value, after.value = select(open_ & ~past, middle, low), select(open_ & past, middle, high)
        return before.value, after.value


def differ(a: Value, b: Value) -> Value:
    return ~equal(a, b) if a.type.kind == "bool" else (a < b) | (a > b)


def tidy_time(t: Value, dt: Value) -> Value:
    """Round to 12 significant digits, unless that would be felt beside dt.

    A host computes one call's end as 0.2 + 0.1 and the next one's start as 0.3. An event at 0.3 would fall
    into both calls, or into neither.
    """
    scale = Variable(1.0, t.type)
    with repeat():
        leave_if(~(abs(t) * scale.value < 10.0 ** (_SIGNIFICANT_DIGITS - 1)) | (scale.value >= 1e22))
        scale.value *= 10
    rounded = floor(t * scale.value + 0.5) / scale.value
    return select((abs(rounded - t) <= 1e-6 * dt) | (equal(dt, 0) & (abs(rounded - t) <= 1e-11 * abs(t))), rounded, t)
