"""Sparse derivatives of a graph. Working on the graph keeps them linear in its size, however much it shares."""

import math
from collections.abc import Callable, Sequence

from odeleap.ir.transform import meaning_of, walk
from odeleap.ir.values import Operand, Value, constant, is_finite, libm, minimum, select, sqrt

Gradient = dict[int, Value]  # index of a variable -> derivative; absent where it is zero


def _finite(x: Value) -> Value:
    """A root's slope at zero is infinite. A Jacobian with a zero there still converges."""
    return select(is_finite(x), x, 0)


def _bounded(x: Value) -> Value:
    """In 1 / (1 + exp(x)) an overflow is harmless, but the chain rule would multiply it by zero."""
    return minimum(x, 1e25 if x.type.kind == "f32" else 1e250)


def _power_slope(result: Value, base: Value, exponent: Value) -> Value:
    return select(abs(base) > 0, _finite(exponent * result / base), select(abs(exponent - 1) > 0, 0, exponent))


def _log_gamma_slope(x: Value) -> Value:
    return _finite(libm("log", libm("tgamma", x + 1e-4) / libm("tgamma", x - 1e-4)) / 2e-4)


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
    "sqrt": (lambda r, x: _finite(0.5 / r),),
    "pow": (_power_slope, lambda r, a, b: _finite(r * libm("log", a))),
    "exp": (lambda r, x: _bounded(r),),
    "log": (lambda r, x: _finite(1 / x),),
    "log10": (lambda r, x: _finite(1 / math.log(10) / x),),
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
    """Differentiate each root. Steps, such as `floor` and comparisons, count as flat."""
    found: dict[Value, Gradient] = {variable: {i: constant(1)} for i, variable in enumerate(variables)}
    for value in walk(roots, by_meaning=True):
        op, operands = meaning_of(value)
        inner = [found.get(operand, {}) for operand in operands]
        if value in found or not any(inner):
            continue
        if op == "select":
            _, a, b = inner
            found[value] = {i: select(operands[0], a.get(i, 0), b.get(i, 0)) for i in a | b}
        elif op in _PARTIALS:
            total = found[value] = Gradient()
            for partial, gradient in zip(_PARTIALS[op], inner, strict=True):
                slope = partial(value, *operands) if gradient else 0
                for i, derivative in gradient.items():
                    total[i] = total[i] + derivative * slope if i in total else derivative * slope
    return [{i: one for i, one in found.get(root, {}).items() if not one.is_constant(0)} for root in roots]
