"""The loops that carry a group of cells from one time to another. Each lane has its own time and step size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from odeleap.compiler.elementary import limits
from odeleap.compiler.tracing import Array, Variable, leave_if, repeat, when
from odeleap.compiler.values import (
    INDEX,
    Value,
    any_lane,
    constant,
    equal,
    floor,
    maximum,
    minimum,
    number_of,
    select,
    truth,
)
from odeleap.kernels.integration.error_control import ErrorControl
from odeleap.kernels.integration.events import Events
from odeleap.kernels.integration.methods import attempt_step
from odeleap.kernels.integration.step_size import StepSize
from odeleap.kernels.integration.switches import SAME, Switches
from odeleap.kernels.integration.tableaus import METHODS, RungeKutta
from odeleap.kernels.integration.watchers import Watchers
from odeleap.kernels.model.dynamics import Dynamics
from odeleap.kernels.model.growth import multiplying_states
from odeleap.kernels.status import PENDING, Status

_RUNNING = PENDING - 1  # no status has this number
_STEPS_BETWEEN_CHECKS = 32  # a power of two. Tuned: fewer cost more checks, and more find trouble later.
_FIRST_STEP_SHARE = 0.4  # of the longest stable step. A longer one is mostly refused, or else underestimates its error.
_MOST_EXPLICIT_STEPS = 20_000  # where a stiff method waits behind. Tuned: it bounds the waste on unseen stiffness.
_FLOAT32_STATES = (1e-12, 1e15)  # the sizes of a cell's largest state whose products float32 can hold
_SHORTEST_CUT = 1e-30  # of the call: a step must not be zero, since a stiff method divides by it
_LONGEST_SNAP = 1e-6  # of the call. Far from t = 0, times that count as the same may be much of a short call apart.
# A fixed step may be longer than asked by this share, or by this many last bits, so that rounding adds no step.
_FIXED_STEP_EXCESS, _FIXED_STEP_ULPS = 1e-9, 4


@dataclass(frozen=True)
class Settings:
    method: str
    rtol: float
    atol: tuple[float, ...] | None  # for each state
    max_steps: int
    fixed_step: float | None = None
    is_last: bool = True  # if not, a cell that this method cannot solve well is left for the next
    slides: bool = False  # along a switch at which a cell would chatter. That costs every cell, so it comes last.
    slides_next: bool = False  # a later link does


class Integration:
    """Advances `y` in place, and leaves each lane's `Status` (or PENDING) in `outcome` and its time in `t`."""

    def __init__(
        self,
        dynamics: Dynamics,
        settings: Settings,
        y: Array,
        was_true: Sequence[Value],
        start: Value,
        end: Value,
        take_turn: Callable[[], None],
    ) -> None:
        """`take_turn` may leave the loop that calls it. The caller then discards the results."""
        self._take_turn = take_turn
        self._dynamics, self._settings = dynamics, settings
        self._y, self._start, self._end = y, start, end
        self._tableau = METHODS[settings.method]
        self._switches = Switches(dynamics, holds_rates=settings.fixed_step is None)
        self.events = Events(dynamics, self._switches, was_true)
        self.t, self.outcome = Variable(start), Variable(_RUNNING)

    def retire(self, lanes: Value, outcome: int) -> None:
        outcome = outcome if self._settings.is_last or outcome == Status.SOLVED else PENDING
        self.outcome.value = select(self._running & lanes, outcome, self.outcome.value)

    @property
    def _running(self) -> Value:
        return equal(self.outcome.value, _RUNNING)

    def run(self) -> None:
        if self._settings.fixed_step is None:
            self._run_adaptive()
        else:
            self._run_fixed(self._settings.fixed_step)

    def _run_fixed(self, step: float) -> None:
        """Equal steps of at most the given size. Events fire at the ends of steps."""
        shy = 1 - max(_FIXED_STEP_EXCESS, _FIXED_STEP_ULPS * float(limits(self._end).eps))
        count = floor((self._end - self._start) / step * shy) + number_of(self._end > self._start)
        h, turn = (self._end - self._start) / count, Variable(0.0)
        with repeat():
            t = self.t.value = select(turn.value < count, self._start + turn.value * h, self._end)
            if self._switches.meetings:
                with when(any_lane(turn.value > 0)):
                    self._switches.meet(t, self._y)
                    self._fire_events()
            self._switches.refresh(t, self._y)
            self._fire_events()
            leave_if(~any_lane(turn.value < count))
            self._take_turn()
            result = attempt_step(self._dynamics, self._tableau, t, self._y, h).result
            self._dynamics.space.assign(self._y, self._dynamics.space.keep(result))
            turn.value += 1
        self.retire(self._running, Status.SOLVED)

    def _run_adaptive(self) -> None:
        dynamics, settings, y, start, end = self._dynamics, self._settings, self._y, self._start, self._end
        self._leave_corner()
        growing = multiplying_states(dynamics.equations)
        lasting = {k for k, i in enumerate(dynamics.moving) if i in growing} | self._switches.compared_with_zero
        atol = settings.atol and [settings.atol[i] for i in dynamics.moving]
        control = ErrorControl(dynamics, y, settings.rtol, atol, lasting)
        span, turn = end - start, Variable(0, INDEX)
        watchers = Watchers(dynamics, self._switches, control, span, settings.slides)
        size = StepSize(span, self._tableau.order, aims=bool(watchers.crossings.states))
        if span.type.kind == "f32":
            largest, (least, most) = control.largest.value, _FLOAT32_STATES
            self.retire((largest > most) | ((largest > 0) & (largest < least)), PENDING)
        with repeat():
            self._switches.refresh(self.t.value, y)
            self._fire_events(control.forget)
            self.retire(self.t.value >= end, Status.SOLVED)
            self.retire(size.is_hopeless(), Status.STEP_TOO_SMALL)
            if settings.slides_next:
                self.retire(watchers.crossings.chatters, PENDING)
            watchers.prepare(self.t.value, y)
            with when(equal(turn.value & (_STEPS_BETWEEN_CHECKS - 1), 0)):
                self._check_pace(turn.value, size.proposal)
            leave_if(~any_lane(self._running))
            self._take_turn()
            self._try_step(control, watchers, size, turn.value)
            turn.value += 1

    def _try_step(self, control: ErrorControl, watchers: Watchers, size: StepSize, turn: Value) -> None:
        y, t, end, running = self._y, self.t.value, self._end, self._running
        span = end - self._start
        h = size.next(end - t)
        after, latest, was_cut, is_empty = select(h < end - t, t + h, end), None, truth(False), truth(False)
        if moment := watchers.next_moment(t, after, running):
            after, latest, was_cut, is_empty = moment.after, moment.before, moment.found, moment.before <= t
            h, is_empty = select(was_cut, maximum(latest - t, span * _SHORTEST_CUT), h), was_cut & is_empty
            # A call that ends at a table's last knot may pass it by a rounding error, and no rate is known there.
            after = select(was_cut & (end - after <= minimum(abs(end) * SAME, span * _LONGEST_SNAP)), end, after)

        attempt = attempt_step(self._dynamics, self._tableau, t, y, h, latest)
        judged = control.judge(attempt, (t - self._start + h) / span, running)
        outcome = watchers.review(attempt, judged, size.proposal.value, running & ~is_empty)
        with when(equal((turn + 1) & (_STEPS_BETWEEN_CHECKS - 1), 0)):
            control.renew_floors(attempt, span)

        if span.type.kind == "f32":
            self.retire(outcome.accepted & control.nears_underflow(judged), PENDING)
        control.accept(outcome.accepted, judged)
        after = select(outcome.crossing.done < 1, minimum(t + outcome.crossing.done * h, after), after)
        self.t.value = select(outcome.accepted | is_empty, after, t)
        was_cut = outcome.crossing.found | is_empty | (outcome.accepted & was_cut)
        size.update(running, h, judged.squared_error, outcome.share, was_cut)
        size.aim(outcome.crossing.aim)

    def _leave_corner(self) -> None:
        """x / (x + y) has a limit at 0 / 0 only along the way that x and y take. So start a sliver along it."""
        dynamics, y = self._dynamics, self._y
        if any(one.limit.is_corner for one in dynamics.rates_scope.quotients):
            slope = dynamics.space.of(dynamics.at([dynamics.all_rates[i] for i in dynamics.moving], self._start, y))
            at_corner = dynamics.space.fold(lambda found, i: found | ~equal(slope[i], slope[i]), truth(False))
            sliver = (self._end - self._start) * float(limits(self._end).eps)
            for i in dynamics.space.indices():
                y[i] = select(at_corner & equal(slope[i], slope[i]), y[i] + sliver * slope[i], y[i])

    def _fire_events(self, afterwards: Callable[[Value], None] = lambda lanes: None) -> None:
        if self.events:
            t, lanes = self.t.value, self._running & self.events.turned(self.t.value, self._y)
            with when(any_lane(lanes)):
                self.retire(self.events.settle(t, self._y, self._running, self._take_turn), Status.ENDLESS_EVENTS)
                afterwards(lanes)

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
                stiffest = _cost_of_a_stiff_call(settings.rtol) * tableau.stability
                longest_first = tableau.stability * _FIRST_STEP_SHARE / fastest
                proposal.value = select(equal(turn, 0), minimum(longest_first, proposal.value), proposal.value)
            else:
                stiffest = 1 / float(limits(self._end).eps)  # past this, rounding loses 1 / h beside the Jacobian
            self.retire(fastest * (self._end - self.t.value) > stiffest, PENDING)
        self.retire(turn >= most_steps, Status.TOO_MANY_STEPS)


def _cost_of_a_stiff_call(rtol: float) -> float:
    """In explicit steps. Tuned; the count of steps grows as rtol ** (-1 / order), and the stiff orders are 3 and 5."""
    return 1.5 * rtol**-0.25
