"""Interval arithmetic as a transform of the graph: bounds on a value while its leaves range over intervals.

The bounds are not rounded outwards, so they hold to a few units in the last place. Moore, Kearfott and Cloud (2009).
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import NamedTuple

from odeleap.compiler import elementary
from odeleap.compiler.operations import PRODUCTS, Op, Rules
from odeleap.compiler.transform import meaning_of, walk
from odeleap.compiler.values import Value, constant, equal, floor, libm, maximum, minimum, select, sqrt

_LEAST_GAMMA_AT = 1.4616321449683623  # the positive root of the digamma function


class Interval(NamedTuple):
    """Of a truth value, `low` says that it holds throughout, and `high` that it may hold somewhere."""

    low: Value
    high: Value

    @property
    def ends(self) -> tuple[Value, ...]:
        return (self.low,) if self.low is self.high else (self.low, self.high)

    @property
    def width(self) -> Value:
        return select(self.low < self.high, self.high - self.low, 0)

    @property
    def magnitude(self) -> Value:
        return maximum(-self.low, self.high)

    @property
    def mignitude(self) -> Value:
        """The least absolute value."""
        return maximum(maximum(self.low, -self.high), 0)

    def holds(self, x: float) -> Value:
        return (self.low <= x) & (self.high >= x)


def hull(values: Iterable[Value]) -> Interval:
    distinct = list(dict.fromkeys(values))
    return Interval(reduce(minimum, distinct), reduce(maximum, distinct))


def times(a: Value, b: Value) -> Value:
    """An infinite bound stands for a number too large to hold, so zero times it is zero."""
    product = a * b
    if any(one.is_constant() and 0 < abs(one.detail) < math.inf for one in (a, b)):
        return product
    return select(equal(product, product), product, 0)


def enclose(roots: Sequence[Value], leaves: Mapping[Value, Interval]) -> list[Interval]:
    """Whatever is computed from none of the leaves is a point."""
    found = dict(leaves)
    for value in walk(roots, by_meaning=True):
        op, operands = meaning_of(value)
        if value not in found and any(operand in found for operand in operands):
            inner = [found.get(operand, Interval(operand, operand)) for operand in operands]
            is_square = op in PRODUCTS and operands[0] is operands[1]
            found[value] = _square(inner[0]) if is_square else _RULES[op](*inner)
    return [found.get(root, Interval(root, root)) for root in roots]


def _multiply(a: Interval, b: Interval) -> Interval:
    return hull(times(x, y) for x in a.ends for y in b.ends)


def _square(x: Interval) -> Interval:
    low, high = _absolute(x)
    return Interval(low * low, high * high)


def _absolute(x: Interval) -> Interval:
    return Interval(x.mignitude, x.magnitude)


def _divide(a: Interval, b: Interval) -> Interval:
    if b.low is b.high:
        return _multiply(a, Interval(1 / b.low, 1 / b.low))
    low = select((b.low < 0) & (b.high >= 0), -math.inf, 1 / b.high)
    return _multiply(a, Interval(low, select((b.low <= 0) & (b.high > 0), math.inf, 1 / b.low)))


def _select(condition: Interval, a: Interval, b: Interval) -> Interval:
    if condition.low is condition.high:
        return Interval(select(condition.low, a.low, b.low), select(condition.low, a.high, b.high))
    either = minimum(a.low, b.low), maximum(a.high, b.high)
    ends = zip(a, b, either, strict=True)
    return Interval(*(select(condition.low, x, select(condition.high, both, y)) for x, y, both in ends))


def _rising(function: Callable[[Value], Value], first: float = -math.inf, last: float = math.inf) -> _Rule:
    """For a function that rises from the first to the last point of its domain."""
    return lambda x: Interval(*(function(elementary.clamp(end, first, last)) for end in x))


def _passes(x: Interval, phase: float, period: float) -> Value:
    return floor((x.low - phase) / period) < floor((x.high - phase) / period)


def _wave(function: Op, crest: float, x: Interval) -> Interval:
    low, high = hull(libm(function, end) for end in x)
    at_trough, at_crest = (_passes(x, phase, math.tau) for phase in (crest + math.pi, crest))
    return Interval(select(at_trough, -1, low), select(at_crest, 1, high))


def _unbounded_if(pole: Value, x: Interval) -> Interval:
    return Interval(select(pole, -math.inf, x.low), select(pole, math.inf, x.high))


def _power(base: Interval, exponent: Interval) -> Interval:
    """On either side of zero it is monotonic in the base and in the exponent."""
    bases = base.ends if base.low is base.high else (*base, elementary.clamp(constant(0), *base))
    bounds = hull(elementary.power(x, y, lowest_root=0) for x in bases for y in exponent.ends)
    return _unbounded_if((base.low < 0) & (base.high >= 0) & (exponent.low < 0), bounds)


def _gamma(x: Interval) -> Interval:
    least = elementary.clamp(constant(_LEAST_GAMMA_AT), *x)
    low, high = hull(libm(Op.TGAMMA, one) for one in (*x, least))
    # Between two poles its size has one minimum, which zero bounds.
    between_poles = Interval(select(x.high < 0, minimum(low, 0), low), select(x.high < 0, maximum(high, 0), high))
    return _unbounded_if((x.low <= 0) & (floor(x.high) >= x.low), between_poles)


type _Rule = Callable[..., Interval]

_RULES = Rules[_Rule](
    "interval arithmetic",
    {
        Op.ADD: lambda a, b: Interval(a.low + b.low, a.high + b.high),
        Op.SUB: lambda a, b: Interval(a.low - b.high, a.high - b.low),
        Op.NEG: lambda x: Interval(-x.high, -x.low),
        Op.MUL: _multiply,
        Op.STRICT_MUL: _multiply,
        Op.DIV: _divide,
        Op.ABS: _absolute,
        Op.MIN: lambda a, b: Interval(minimum(a.low, b.low), minimum(a.high, b.high)),
        Op.MAX: lambda a, b: Interval(maximum(a.low, b.low), maximum(a.high, b.high)),
        Op.LT: lambda a, b: Interval(a.high < b.low, a.low < b.high),
        Op.LE: lambda a, b: Interval(a.high <= b.low, a.low <= b.high),
        Op.EQ: lambda a, b: Interval((a.high <= b.low) & (b.high <= a.low), (a.low <= b.high) & (b.low <= a.high)),
        Op.NOT: lambda x: Interval(~x.high, ~x.low),
        Op.AND: lambda a, b: Interval(a.low & b.low, a.high & b.high),
        Op.OR: lambda a, b: Interval(a.low | b.low, a.high | b.high),
        Op.SELECT: _select,
        Op.FLOOR: _rising(floor),
        Op.SQRT: _rising(sqrt, 0),
        Op.POW: _power,
        Op.EXP: _rising(elementary.exp),
        Op.LOG: _rising(elementary.log, 0),
        Op.LOG10: _rising(partial(libm, Op.LOG10), 0),
        Op.SIN: partial(_wave, Op.SIN, math.pi / 2),
        Op.COS: partial(_wave, Op.COS, 0),
        Op.TAN: lambda x: _unbounded_if(_passes(x, math.pi / 2, math.pi), hull(libm(Op.TAN, end) for end in x)),
        Op.ASIN: _rising(partial(libm, Op.ASIN), -1, 1),
        Op.ACOS: lambda x: hull(_rising(partial(libm, Op.ACOS), -1, 1)(x)),
        Op.ATAN: _rising(partial(libm, Op.ATAN)),
        Op.SINH: _rising(partial(libm, Op.SINH)),
        Op.COSH: lambda x: _rising(partial(libm, Op.COSH))(_absolute(x)),
        Op.TANH: _rising(elementary.tanh),
        Op.ASINH: _rising(partial(libm, Op.ASINH)),
        Op.ACOSH: _rising(partial(libm, Op.ACOSH), 1),
        Op.ATANH: _rising(partial(libm, Op.ATANH), -1, 1),
        Op.TGAMMA: _gamma,
    },
)
