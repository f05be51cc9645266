"""Places where the rates stop making sense, and which a step can pass without its error estimate showing it."""

from functools import reduce

from odeleap.ir.tracing import Array, Variable
from odeleap.ir.transform import dependents, meaning_of, walk
from odeleap.ir.values import Value, constant, equal, floor, minimum, truth
from odeleap.kernels.dynamics import Dynamics
from odeleap.kernels.vectors import Vector

_ARITHMETIC = frozenset(("leaf", "add", "sub", "neg", "mul", "div"))


class Poles:
    """Notes whether, within one step from `y`, a denominator such as K + 1 - x changes its sign."""

    def __init__(self, dynamics: Dynamics, t: Value, y: Array) -> None:
        self._dynamics, self._t, self._y, self._watched = dynamics, t, y, _signed_denominators(dynamics)
        self._least = Variable(0.0, shared=not dynamics.space.unrolled) if self._watched else None

    def visit(self, point: Array | Vector) -> None:
        if self._least:
            at_start, here = (self._dynamics.at(self._watched, self._t, one) for one in (self._y, point))
            self._least.value = reduce(minimum, map(Value.__mul__, at_start, here, strict=True), self._least.value)

    @property
    def crossed(self) -> Value:
        return self._least.value < 0 if self._least else truth(False)


def _signed_denominators(dynamics: Dynamics) -> list[Value]:
    """`ErrorControl` sees to those such as K + x, which change sign only where a state does.

    One with a function in it is left out: the zero of 1 - exp(-x) in a rate is as a rule no pole.
    """
    moving = dependents(dynamics.rates, dynamics.variables)
    rational: set[Value] = set()
    signed: set[Value] = set()
    denominators = []
    for value in walk(dynamics.rates, by_meaning=True):
        op, operands = meaning_of(value)
        if value not in moving or (op in _ARITHMETIC and rational.issuperset(operands)):
            rational.add(value)
        if op in ("sub", "neg") or (value.is_constant() and value.detail < 0) or not signed.isdisjoint(operands):
            signed.add(value)
        if op == "div" and all(operands[1] in group for group in (moving, rational, signed)):
            denominators.append(operands[1])
    return list(dict.fromkeys(denominators))


def roots_a_negative(dynamics: Dynamics, t: Value, y: Vector) -> Value:
    """Whether a root makes a rate NaN here. One in a branch of a choice may not be in use, and is left out."""
    moving, found = dependents(dynamics.rates, dynamics.variables), truth(False)
    for value in walk(dynamics.rates, lambda one: meaning_of(one)[0] != "select", by_meaning=True):
        op, operands = meaning_of(value)
        if op in ("sqrt", "pow") and operands[0] in moving:
            exponent = operands[1] if op == "pow" else constant(0.5)
            found |= (operands[0] < 0) & ~equal(floor(exponent), exponent)
    return dynamics.at([found], t, y)[0]
