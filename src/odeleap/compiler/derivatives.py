"""Sparse derivatives of a graph. Working on the graph keeps them linear in its size, however much it shares."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from odeleap.compiler.transform import meaning_of, walk
from odeleap.compiler.values import Operand, Value, constant, is_finite, libm, minimum, select, sqrt

Gradient = dict[int, Value]  # index of a variable -> derivative; absent where it is zero

_GOLDEN = (math.sqrt(5) - 1) / 2
_EXACT = frozenset(("neg", "abs", "min", "max"))


def finite(x: Value) -> Value:
    """A root's slope at zero is infinite. A Jacobian with a zero there still converges."""
    return select(is_finite(x), x, 0)


def _bounded(x: Value) -> Value:
    """In 1 / (1 + exp(x)) an overflow is harmless, but the chain rule would multiply it by zero."""
    return minimum(x, 1e25 if x.type.kind == "f32" else 1e250)


def _power_slope(result: Value, base: Value, exponent: Value) -> Value:
    return select(abs(base) > 0, finite(exponent * result / base), select(abs(exponent - 1) > 0, 0, exponent))


def _log_gamma_slope(x: Value) -> Value:
    return finite(libm("log", libm("tgamma", x + 1e-4) / libm("tgamma", x - 1e-4)) / 2e-4)


# For each operand, the partial derivative as a function of the result and the operands.
_PARTIALS: dict[str, tuple[Callable[..., Operand], ...]] = {
    "add": (lambda *_: 1, lambda *_: 1),
    "sub": (lambda *_: 1, lambda *_: -1),
    "neg": (lambda *_: -1,),
    "mul": (lambda r, a, b: b, lambda r, a, b: a),
    "strict_mul": (lambda r, a, b: b, lambda r, a, b: a),
    "div": (lambda r, a, b: 1 / b, lambda r, a, b: -(r * (1 / b))),
    "abs": (lambda r, x: select(x < 0, -1, 1),),
    "min": (lambda r, a, b: select(a < b, 1, 0), lambda r, a, b: select(a < b, 0, 1)),
    "max": (lambda r, a, b: select(a > b, 1, 0), lambda r, a, b: select(a > b, 0, 1)),
    "sqrt": (lambda r, x: finite(0.5 / r),),
    "pow": (_power_slope, lambda r, a, b: finite(r * libm("log", a))),
    "exp": (lambda r, x: _bounded(r),),
    "log": (lambda r, x: finite(1 / x),),
    "log10": (lambda r, x: finite(1 / math.log(10) / x),),
    "sin": (lambda r, x: libm("cos", x),),
    "cos": (lambda r, x: -libm("sin", x),),
    "tan": (lambda r, x: 1 + r * r,),
    "asin": (lambda r, x: 1 / sqrt(1 - x * x),),
    "acos": (lambda r, x: -1 / sqrt(1 - x * x),),
    "atan": (lambda r, x: 1 / (1 + x * x),),
    "sinh": (lambda r, x: libm("cosh", x),),
    "cosh": (lambda r, x: libm("sinh", x),),
    "tanh": (lambda r, x: 1 - r * r,),
    "asinh": (lambda r, x: 1 / sqrt(x * x + 1),),
    "acosh": (lambda r, x: 1 / sqrt(x * x - 1),),
    "atanh": (lambda r, x: 1 / (1 - x * x),),
    "tgamma": (lambda r, x: r * _log_gamma_slope(x),),
}


def gradients(roots: Sequence[Value], variables: Sequence[Value]) -> list[Gradient]:
    """Differentiate each root. Steps, such as `floor` and comparisons, count as flat.

    A variable may be computed from another, whose effect then passes through it.
    """
    found: dict[Value, Gradient] = {}
    own = {variable: {i: constant(1)} for i, variable in enumerate(variables)}
    for value in walk(roots, by_meaning=True):
        found[value] = _chain_rule(value, found) | own.get(value, {})
    return [{i: one for i, one in found[root].items() if not one.is_constant(0)} for root in roots]


def rounding_bounds(roots: Sequence[Value]) -> list[Value]:
    """To first order, the most that rounding each operation can move each root, in units of eps."""
    found: dict[Value, Gradient] = {}
    for value in walk(roots, by_meaning=True):
        found[value] = _rounded(value, _chain_rule(value, found, abs), abs(value)) if value.type.is_real else {}
    return [found[root].get(0, constant(0)) for root in roots]


def rounding_sample(roots: Sequence[Value], variables: Sequence[Value]) -> list[Value]:
    """How far one irregular rounding of the variables, and of what follows from them, moves each root, in units of eps.

    Unlike a bound, it cancels where one flux leaves a state and enters another.
    """
    found: dict[Value, Gradient] = {variable: {0: variable * _irregular(i)} for i, variable in enumerate(variables)}
    for k, value in enumerate(walk(roots, by_meaning=True)):
        if value not in found:
            inherited = _chain_rule(value, found)
            found[value] = inherited and _rounded(value, inherited, value * _irregular(k))
    return [found[root].get(0, constant(0)) for root in roots]


def _irregular(k: int) -> float:
    """From 0.5 to 1.5 in size, of either sign."""
    share = (k + 1) * _GOLDEN % 1 * 2 - 1
    return share + math.copysign(0.5, share)


def _rounded(value: Value, inherited: Gradient, own: Value) -> Gradient:
    op, _ = meaning_of(value)
    return {0: inherited.get(0, constant(0)) + own} if op in _PARTIALS and op not in _EXACT else inherited


def _chain_rule(value: Value, found: dict[Value, Gradient], size: Callable[[Any], Operand] = lambda x: x) -> Gradient:
    op, operands = meaning_of(value)
    inner = [found[operand] for operand in operands]
    total = Gradient()
    if op == "select":
        _, a, b = inner
        return {i: select(operands[0], a.get(i, 0), b.get(i, 0)) for i in a | b}
    for partial, gradient in zip(_PARTIALS.get(op, ()), inner, strict=False):
        slope = size(partial(value, *operands)) if gradient else 0
        for i, derivative in gradient.items():
            total[i] = total[i] + derivative * slope if i in total else derivative * slope
    return total
