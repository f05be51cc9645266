"""What step to try next."""

import math

from odeleap.compiler.elementary import clamp, rough_power
from odeleap.compiler.tracing import Variable
from odeleap.compiler.values import Value, floor, maximum, minimum, select

# The controller of Hairer, Nørsett and Wanner, Solving Ordinary Differential Equations I, section II.4.
# Its limits on one change are tuned: wider ones recover sooner, and overshoot more.
_SAFETY, _SHRINK, _GROW = 0.9, 0.1, 6.0
_OVERRUN = 0.1  # of a proposal, by which the rest of a call may exceed whole steps. The safety factor leaves that room.
_LEAST_ERROR, _MOST_ERROR = 1e-30, 1e30  # squared. `rough_power` works in float32, and NaN counts as the most.
_SHORTEST_STEP = {"f32": 1e-20, "f64": 1e-40}  # of the call. Tuned: less follows a sharper start, and fails later.


class StepSize:
    """`proposal` is the step that accuracy would allow. A step that is aimed at a switch is shorter."""

    def __init__(self, span: Value, order: int, aims: bool) -> None:
        self._span, self._order = span, order
        self.proposal, self._aim = Variable(span), Variable(math.inf) if aims else None

    def next(self, remaining: Value) -> Value:
        """Take equal steps to the end, so that the last is no sliver."""
        h = remaining / maximum(floor(remaining / self.proposal.value + (1 - _OVERRUN)), 1)
        return select(self._aim.value < remaining, self._aim.value, h) if self._aim else h

    def update(self, lanes: Value, h: Value, squared_error: Value, share: Value, was_cut: Value) -> None:
        """`share` bounds the next step. One that `was_cut` short by a switch says nothing against a longer one."""
        bounded = select(squared_error < _MOST_ERROR, squared_error + _LEAST_ERROR, _MOST_ERROR)
        next_h = h * clamp(minimum(share, rough_power(bounded, -0.5 / self._order) * _SAFETY), _SHRINK, _GROW)
        next_h = select(was_cut, maximum(next_h, self.proposal.value), next_h)
        self.proposal.value = select(lanes, minimum(next_h, self._span), self.proposal.value)

    def aim(self, h: Value) -> None:
        """Infinite for a lane that has nothing to aim at."""
        if self._aim:
            self._aim.value = h

    def is_hopeless(self) -> Value:
        return ~(self.proposal.value > self._span * _SHORTEST_STEP[self._span.type.kind])
