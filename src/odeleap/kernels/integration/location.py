"""Finding the first moment on a path at which a switch turns, however briefly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

from odeleap.compiler.elementary import limits
from odeleap.compiler.intervals import enclose
from odeleap.compiler.tracing import Variable, leave_if, repeat, when
from odeleap.compiler.values import (
    INDEX,
    Value,
    any_lane,
    constant,
    differ,
    equal,
    is_finite,
    placeholder,
    select,
    truth,
)
from odeleap.kernels.integration.paths import Path
from odeleap.kernels.integration.switches import Switch
from odeleap.kernels.model.dynamics import Dynamics

# Then the step ends where the search has come to, and so counts towards max_steps. It is enough to halve a stretch
# down to the shortest, which takes 67 turns, and to double it back.
_MOST_STRETCHES = 256
_SHORTEST_STRETCH = 1e-20  # of the path, next to zero, where the last bit sets no limit
_SHORTEST_STRETCH_IN_ULPS = 4  # so that its halves still differ from its ends
# Next to zero there are many more numbers than halving could get through. So within this share of the path,
# a bracket that starts at zero shrinks by 16 bits at a time.
_NEXT_TO_ZERO, _TOWARDS_ZERO = 2.0**-20, 2.0**-16


@dataclass(frozen=True)
class Watched:
    switch: Switch
    in_use: Value
    slack: Value | None = None  # of a switch on states: their tolerance hides an excursion that goes no deeper
    leeway: Value | None = None  # a turn counts only if it goes deeper than this


@dataclass(frozen=True)
class Moment:
    """Nothing turns up to `before`. Where nothing is `found`, it and `after` are the path's stop."""

    found: Value
    before: Value
    after: Value


def first_turn(dynamics: Dynamics, watched: Sequence[Watched], path: Path, lanes: Value) -> Moment:
    """March in stretches so short that the ends of each tell all, and bisect the first whose end differs."""

    def has_turned(x: Value) -> Value:
        return dynamics.given([reduce(Value.__or__, map(_has_turned, watched))], path.at(x))[0]

    length, eps = path.stop - path.start, float(limits(path.stop).eps)
    low, high, width = Variable(path.start), Variable(path.stop), Variable(length)
    searching, found, stretches = Variable(lanes), Variable(truth(False)), Variable(0, INDEX)
    with repeat():
        leave_if(~any_lane(searching.value) | (stretches.value >= _MOST_STRETCHES))
        start, step, going = low.value, width.value, searching.value
        stop = select(step < path.stop - start, start + step, path.stop)
        is_least = step <= abs(stop) * (_SHORTEST_STRETCH_IN_ULPS * eps) + length * _SHORTEST_STRETCH
        is_plain = going & (_ends_tell_all(dynamics, watched, path, start, stop) | is_least)
        turned = is_plain & has_turned(stop)
        low.value, high.value = select(is_plain & ~turned, stop, start), select(turned, stop, high.value)
        width.value = (stop - start) * select(is_plain, constant(2), 0.5)
        found.value |= turned
        searching.value = going & ~turned & (low.value < path.stop)
        stretches.value += 1
    with when(any_lane(found.value)), repeat():
        start, stop = low.value, high.value
        middle = select(equal(start, 0) & (stop < length * _NEXT_TO_ZERO), stop * _TOWARDS_ZERO, 0.5 * (start + stop))
        is_open = found.value & (start < middle) & (middle < stop) & (abs(middle) > float(limits(stop).tiny) / eps)
        is_open |= found.value & (start < 0) & (stop > 0)
        leave_if(~any_lane(is_open))
        turned = has_turned(middle)
        low.value, high.value = select(is_open & ~turned, middle, start), select(is_open & turned, middle, stop)
    stops = found.value | searching.value
    before = select(stops, low.value, path.stop)
    return Moment(stops, before, select(found.value, high.value, before))


def _has_turned(one: Watched) -> Value:
    """The allowance for rounding may keep a switch as it is, but does not bring a turn forward."""
    switch = one.switch
    turned = one.in_use & differ(switch.exact, switch.held) & differ(switch.now, switch.held)
    return turned if one.leeway is None else turned & ~(switch.depth < one.leeway)


def _ends_tell_all(dynamics: Dynamics, watched: Sequence[Watched], path: Path, start: Value, stop: Value) -> Value:
    """Whether each switch cannot turn in this stretch, or can turn only once."""
    over = path.over(start, stop)
    paces: Mapping[Value, Value] = {leaf: placeholder() for leaf in over}
    leaves = {leaf: one.reach for leaf, one in over.items()} | {paces[leaf]: one.pace for leaf, one in over.items()}
    templates = []
    for switch in (one.switch for one in watched):
        rise = sum((slope * paces[leaf] for leaf, slope in switch.slopes.items()), constant(0))
        templates += [switch.exact, switch.depth, rise]
    bounds, plain = iter(enclose(templates, leaves)), truth(True)
    for one, exact, depth, change in zip(watched, bounds, bounds, bounds, strict=True):
        if change.low is change.high:
            continue
        # Written so that NaN passes: a comparison of it is false throughout.
        may_turn = differ(exact.low, one.switch.held) | differ(exact.high, one.switch.held)
        may_return = ((change.low < 0) & (change.high > 0)) | ~is_finite(depth.width)
        doubtful = one.in_use & may_turn & may_return
        if one.slack is not None:
            # The second bound is the mean-value theorem's, which is the tighter where large terms cancel.
            doubtful &= (depth.high > one.slack) & ~(one.switch.depth + change.magnitude <= one.slack)
        plain &= ~doubtful
    return dynamics.given([plain], path.at(stop))[0]
