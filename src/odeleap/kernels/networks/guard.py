"""The checks that decide whether the network may take a cell's step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from odeleap.compiler.operations import COMPARISONS, Op
from odeleap.compiler.tracing import Array, Variable
from odeleap.compiler.transform import substitute, walk
from odeleap.compiler.values import Value, differ, equal, minimum, placeholder, select, to_real, truth
from odeleap.kernels.model.lowering import Scope
from odeleap.kernels.networks.encoding import Bounds
from odeleap.kernels.networks.lstm import Dense
from odeleap.kernels.networks.network import Shape
from odeleap.model.equations import Equations

ROUNDING = 1e-6  # relative: a value that has been through float32 is still the same value


@dataclass(frozen=True)
class Critic:
    """A small head on the network's inputs and last layer. Its score rises where the network errs."""

    shape: Shape
    units: int

    @property
    def first(self) -> Dense:
        return Dense(self.shape.weights, self.units, self.shape.inputs + self.shape.hidden)

    @property
    def second(self) -> Dense:
        return Dense(self.first.end, 1, self.units)

    def score(self, weights: Array, activations: Array) -> Value:
        second = weights.shifted(self.second.offset)
        score = Variable(to_real(second[self.units]))
        for unit, total in self.first.products(weights, activations):
            score.value += abs(total) * second[unit]
        return score.value


class Verdict:
    """For each lane, the number of the first check that it failed."""

    def __init__(self, reasons: Sequence[str]) -> None:
        self._numbers = {reason: k for k, reason in enumerate(reasons)}
        self._failed, self._settled = Variable(len(reasons)), Variable(len(reasons))

    def require(self, reason: str, holds: Value) -> None:
        number = self._numbers[reason]
        self._failed.value = select(holds, self._failed.value, minimum(self._failed.value, number))

    def settle(self) -> None:
        """Fix the reasons so far. A lane that has failed leaps on with the others, and its states then mean nothing."""
        self._settled.value = self.reason

    @property
    def reason(self) -> Value:
        return select(self._settled.value < len(self._numbers), self._settled.value, self._failed.value)

    @property
    def passed(self) -> Value:
        return equal(self._failed.value, len(self._numbers))


def within(bounds: Bounds, values: Mapping[str, Value] | Scope) -> Value:
    """NaN is not within anything."""
    terms = [values[name] * weight for name, weight in bounds.weights]
    total = sum(terms[1:], terms[0])
    return (total >= bounds.low) & (total <= bounds.high)


def same_value(given: Value, expected: Value) -> Value:
    return equal(given, expected) | (abs(given - expected) < abs(expected) * ROUNDING)


def no_event_between(
    equations: Equations,
    parameters: Mapping[str, Value],
    ends: Sequence[tuple[Value, Mapping[str, Value]]],
) -> Value:
    """Whether each trigger is as the cell remembers it, and no part of one differs between two (time, state)s."""
    time, states = placeholder(), {name: placeholder() for name in equations.columns}
    scope = Scope(equations, {**parameters, **states}, time)
    triggers = [scope.truth(event.trigger) for event in equations.events]
    memory = [states[name] > 0.5 for name in equations.columns[len(equations.states) :]]
    parts = [
        value if value.op is not Op.EQ else value.operands[0] < value.operands[1]
        for value in walk(triggers)
        if value.op in (*COMPARISONS, Op.FLOOR)
    ]
    start, finish = (
        substitute(
            [*triggers, *parts, *memory],
            {time: partial(to_real, t), **{states[name]: partial(to_real, values[name]) for name in states}},
        )
        for t, values in ends
    )
    calm = truth(True)
    for first, second in (*zip(start, finish, strict=True), *zip(start, start[-len(memory) :], strict=False)):
        calm &= ~differ(first, second)
    return calm
