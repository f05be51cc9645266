"""The loops that carry a group of cells from one time to another. Each lane has its own time and step size."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from odeleap.ir.tracing import Array, Variable, leave_if, repeat, when
from odeleap.ir.values import INDEX, Value, any_lane, constant, equal, floor, maximum, minimum, select
from odeleap.kernels.dynamics import Dynamics
from odeleap.kernels.elementary import limits
from odeleap.kernels.error_control import ErrorControl, step_factor
from odeleap.kernels.events import Events
from odeleap.kernels.methods import attempt_step
from odeleap.kernels.singularities import Poles, roots_a_negative
from odeleap.kernels.status import PENDING, Status
from odeleap.kernels.switches import Switches
from odeleap.kernels.tableaus import METHODS, RungeKutta

_RUNNING = -2
_STEPS_BETWEEN_CHECKS = 32  # a power of two
_FIRST_STEP_SHARE = 0.4  # of the longest stable step
_MOST_EXPLICIT_STEPS = 20_000  # where a stiff method waits behind
_FLOAT32_STATES = (1e-12, 1e15)  # the sizes of a cell's largest state whose products float32 can hold


@dataclass(frozen=True)
class Settings:
    method: str
    rtol: float
    atol: tuple[float, ...] | None  # for each state
    max_steps: int
    fixed_step: float | None = None
    is_last: bool = True  # if not, a cell that this method cannot solve well is left for the next


class Integration:
    """Advances `y` in place, and leaves each lane's `Status` (or PENDING) in `outcome` and its time in `t`."""

    def __init__(self, dynamics: Dynamics, events: Events, settings: Settings, y: Array, start: Value, end: Value):
        self._dynamics, self._events, self._settings = dynamics, events, settings
        self._y, self._start, self._end = y, start, end
        self._tableau = METHODS[settings.method]
        self.t, self.outcome = Variable(start), Variable(_RUNNING)

    def retire(self, lanes: Value, outcome: int) -> None:
        outcome = outcome if self._settings.is_last or outcome == Status.SOLVED else PENDING
        self.outcome.value = select(self._running & lanes, outcome, self.outcome.value)

    @property
    def _running(self) -> Value:
        return equal(self.outcome.value, _RUNNING)

    def run(self, take_turn: Callable[[], None]) -> None:
        """`take_turn` may leave the loop that calls it. The caller then discards the results."""
        if self._settings.fixed_step is None:
            self._run_adaptive(take_turn)
        else:
            self._run_fixed(self._settings.fixed_step, take_turn)

    def _run_fixed(self, step: float, take_turn: Callable[[], None]) -> None:
        """Equal steps of at most the given size. Events fire at the ends of steps."""
        shy = 1 - max(1e-9, 4 * float(limits(self._end).eps))  # so that rounding adds no step
        count = floor((self._end - self._start) / step * shy) + select(self._end > self._start, constant(1), 0)
        h, turn = (self._end - self._start) / count, Variable(0.0)
        with repeat():
            t = self.t.value = select(turn.value < count, self._start + turn.value * h, self._end)
            self._fire_events()
            leave_if(~any_lane(turn.value < count))
            take_turn()
            result = attempt_step(self._dynamics, self._tableau, t, self._y, h).result
            self._dynamics.space.assign(self._y, self._dynamics.space.keep(result))
            turn.value += 1
        self.retire(self._running, Status.SOLVED)

    def _run_adaptive(self, take_turn: Callable[[], None]) -> None:
        dynamics, settings, y, end = self._dynamics, self._settings, self._y, self._end
        atol = settings.atol and [settings.atol[i] for i in dynamics.moving]
        control = ErrorControl(dynamics.space, y, settings.rtol, atol)
        switches = Switches(dynamics, [*dynamics.rates, *self._events.triggers])
        span = end - self._start
        if span.type.kind == "f32":
            largest = control.largest()
            self.retire((largest > _FLOAT32_STATES[1]) | ((largest > 0) & (largest < _FLOAT32_STATES[0])), PENDING)
        proposal, longest, turn = Variable(span), Variable(0.0), Variable(0, INDEX)
        with repeat():
            self._fire_events()
            self.retire(self.t.value >= end, Status.SOLVED)
            self.retire(~(proposal.value > span * (1e-20 if span.type.kind == "f32" else 1e-40)), Status.STEP_TOO_SMALL)
            with when(equal(turn.value & (_STEPS_BETWEEN_CHECKS - 1), 0)):
                self._check_pace(turn.value, proposal)
            running, t = self._running, self.t.value
            leave_if(~any_lane(running))
            take_turn()

            h = self._fit(proposal.value, end - t)
            before = after = select(h < end - t, t + h, end)
            if switches:
                before, after = switches.first(t, after, y, running)
                h = select(before < after, maximum(before - t, span * 1e-30), h)

            poles = Poles(dynamics, t, y)
            attempt = attempt_step(dynamics, self._tableau, t, y, h, before if switches else None, poles.visit)
            result, error = control.judge(attempt, h / span, (t - self._start + h) / span)
            poles.visit(result)
            error = control.stricter(poles.crossed, error)
            if not self._events:  # a step must pass a trigger at zero, and the event may then put the state right
                error = select(roots_a_negative(dynamics, before, result), math.inf, error)
            with when(equal((turn.value + 1) & (_STEPS_BETWEEN_CHECKS - 1), 0)):
                control.allow_for_rounding(attempt, t, turn.value)
            accepted = running & (error <= 1)
            next_h = h * step_factor(error, self._tableau.order)
            if self._events:
                longest.value = select(accepted, maximum(h, longest.value), longest.value)
                share = self._events.first_crossing(t, y, attempt.slope, h, before, result)
                accepted, next_h = self._close_in(share, h, longest.value, accepted, next_h)
            if switches:
                next_h = select(accepted & (before < after), maximum(next_h, proposal.value), next_h)
                control.accept(accepted & ((before > t) | (after <= t)), result)
            else:
                control.accept(accepted, result)
            self.t.value = select(accepted, after, t)
            proposal.value = select(running, minimum(next_h, span), proposal.value)
            turn.value += 1

    def _fit(self, proposal: Value, remaining: Value) -> Value:
        """Take equal steps to the end, so that the last is no sliver. A step aimed at an event keeps its aim."""
        if self._events:
            return minimum(proposal, remaining)
        return remaining / maximum(floor(remaining / proposal + 0.9), 1)

    def _close_in(self, share: Value, h: Value, longest: Value, accepted: Value, next_h: Value) -> tuple[Value, Value]:
        """Refuse a step that runs on past a crossing, and aim the next just beyond it."""
        precision = longest * (1e-3 * self._settings.rtol) + 8 * float(limits(h).eps) * abs(self.t.value)
        crossed = accepted & (share <= 1)
        overran = crossed & ((1 - share) * h > precision)
        return accepted & ~overran, select(overran, share * h + 0.5 * precision, select(crossed, longest, next_h))

    def _fire_events(self) -> None:
        if self._events:
            with when(any_lane(self._running & self._events.turned(self.t.value, self._y))):
                self.retire(self._events.settle(self.t.value, self._y, self._running), Status.ENDLESS_EVENTS)

    def _check_pace(self, turn: Value, proposal: Variable) -> None:
        """Retire the lanes that this method would take too long over, and shorten a hopeless first step."""
        dynamics, settings, tableau = self._dynamics, self._settings, self._tableau
        most_steps = settings.max_steps
        if not settings.is_last:
            fastest = constant(0)
            diagonal = [row[i] for i, row in enumerate(dynamics.jacobian) if i in row]
            for entry in dynamics.at(diagonal, self.t.value, self._y):
                fastest = maximum(-entry, fastest)
            if isinstance(tableau, RungeKutta):
                most_steps = min(most_steps, _MOST_EXPLICIT_STEPS)
                # A stiff method needs about this many steps' worth of work for a call.
                stiffest = 1.5 * settings.rtol**-0.25 * tableau.stability
                # A longer one is mostly refused, and where it is not, its error estimate is too low.
                longest_first = tableau.stability * _FIRST_STEP_SHARE / fastest
                proposal.value = select(equal(turn, 0), minimum(longest_first, proposal.value), proposal.value)
            else:
                stiffest = 1 / float(limits(self._end).eps)  # past this, rounding loses 1 / h beside the Jacobian
            self.retire(fastest * (self._end - self.t.value) > stiffest, PENDING)
        self.retire(turn >= most_steps, Status.TOO_MANY_STEPS)
