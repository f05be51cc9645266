"""How large an error each state may have in one step, and what step to try next.

No tolerance has units. Each state is judged against its own size in its own cell, so the same settings suit a
model in moles, one in molecules, and one whose states lie 20 orders of magnitude apart.
"""

from collections.abc import Sequence

from odeleap.ir.tracing import Array, table
from odeleap.ir.values import INDEX, Value, coerce, constant, equal, floor, maximum, minimum, real_type, select, to_real
from odeleap.kernels.elementary import clamp, limits, rough_power
from odeleap.kernels.methods import Attempt
from odeleap.kernels.vectors import Index, Space, Vector, view

_SAFETY, _SHRINK, _GROW = 0.9, 0.1, 6.0
_NEGLIGIBLE = 1e-24  # of the cell's largest state
_CROSSING_RTOL = 1e-6
_POLE_RTOL = 1e-9  # stricter, since ordinary solutions do cross zero, and hardly ever that of a denominator
_NOISE_IN_ULPS = 64
_GOLDEN = 0.6180339887498949


class ErrorControl:
    def __init__(self, space: Space, y: Array, rtol: float, atol: Sequence[float] | None) -> None:
        self._space, self._y, self._rtol = space, y, rtol
        self._peak = space.array(Vector(lambda i: abs(y[i])))  # within this call
        largest = self.largest()
        least = largest * min(_NEGLIGIBLE * rtol, rtol**6) + 1e3 * float(limits(largest).tiny)
        given = table(atol, real_type().kind) if atol else None
        self._atol = Vector(lambda i: least if given is None else least + given[i])
        self._floor = space.array(self._atol)
        unseen = largest * min(rtol**3, 100 * rtol**4)  # a millionth at rtol 1e-2, and 1e-22 at rtol 1e-6
        self._unseen = space.array(Vector(lambda i: select(equal(y[i], 0), unseen, 0)))

    def largest(self) -> Value:
        return self._space.fold(lambda largest, i: maximum(self._peak[i], largest), constant(0))

    def judge(self, attempt: Attempt, share_of_call: Value, share_done: Value) -> tuple[Vector, Value]:
        """Return the result, and the squared norm of its error relative to what is allowed (NaN if it broke)."""
        result = self._space.new()

        def add_state(total: Value, i: Index) -> Value:
            new, peak, slack = attempt.result[i], self._peak[i], self._slack(i)
            # A state that grows from nothing, like t**9, has the same relative error at any step size. It is
            # judged against what it would reach by the end of the call.
            newborn = equal(peak, 0) & equal(attempt.slope[i], 0)
            allowed = abs(new) * select(newborn, self._rtol / share_of_call, self._rtol) + slack
            # For the rest of that call it is spared too, but only while it is also tiny beside the other states.
            allowed = maximum(minimum(abs(new) * (self._rtol / (share_done * share_done)), self._unseen[i]), allowed)
            # Falling just below zero is an error of the method, unless the state is at zero and heading down.
            above = (self._y[i] > 0) | (equal(self._y[i], 0) & (attempt.slope[i] >= 0))
            is_far = new < -allowed
            result[i] = select(above & (new < 0) & ~is_far, 0, new)
            # Further down, x / (K + x) has its pole and then looks smooth again, so such a step must be accurate.
            allowed = select(above & is_far, allowed * min(1, _CROSSING_RTOL / self._rtol), allowed)
            ratio = attempt.error[i] / allowed
            return total + ratio * ratio

        return view(result), self._space.fold(add_state, constant(0))

    def stricter(self, across_pole: Value, squared_error: Value) -> Value:
        """Refusing such a step outright would stop the solver at the harmless zero of sin(x) / x."""
        return select(across_pole, squared_error * max(1, self._rtol / _POLE_RTOL) ** 2, squared_error)

    def _slack(self, i: Index) -> Value:
        """A state that decays is followed down for longer at a tighter rtol."""
        return self._peak[i] * (self._rtol * min(1, 30 * self._rtol)) + self._floor[i]

    def accept(self, accepted: Value, result: Vector) -> None:
        for i in self._space.indices():
            self._y[i] = new = select(accepted, result[i], self._y[i])
            self._peak[i] = maximum(abs(new), self._peak[i])

    def allow_for_rounding(self, attempt: Attempt, t: Value, turn: Value) -> None:
        """Measure how far rounding the states moves a step, and never ask for less.

        Otherwise a state that is the difference of two nearly equal others would stall the solver.
        """
        size = _NOISE_IN_ULPS * float(limits(t).eps)

        def jittered(i: Index) -> Value:
            phase = to_real(coerce(i, INDEX) + 1) * to_real(turn & 1023) * _GOLDEN
            return self._y[i] * (1 + (phase - floor(phase) - 0.5) * size)

        noise = attempt.respond(attempt.rhs(t, Vector(jittered)) + attempt.slope * -1)
        largest = self.largest()
        for i in self._space.indices():
            # The jitter can cross a switch, or the step can be far too long. Neither is rounding.
            measured = select(abs(noise[i]) < largest * (1e3 * size), abs(noise[i]), 0)
            self._floor[i] = maximum(measured, maximum(self._floor[i] * 0.5, self._atol[i]))


def step_factor(squared_error: Value, order: int) -> Value:
    """The factor on h that would just meet the tolerance."""
    bounded = select(squared_error < 1e30, squared_error + 1e-30, 1e30)
    return clamp(rough_power(bounded, -0.5 / order) * _SAFETY, _SHRINK, _GROW)
