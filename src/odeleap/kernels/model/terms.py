"""Rates as sums of terms, and what can be told of a term's sign without knowing any number."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from odeleap.compiler.operations import COMPARISONS, INPUTS, LOGIC, PRODUCTS, Op, Rules
from odeleap.compiler.transform import meaning_of, walk
from odeleap.compiler.values import Value

_CANCELLED = 1e-11  # of a weight: a wide margin over what rounding leaves when two cancel

type Sum[Key] = dict[Key, float]


def split_constant(value: Value) -> tuple[float, Value | None]:
    """Write a value as a constant times the rest, if there is a rest."""
    if value.is_constant():
        return value.detail, None
    if value.op is Op.NEG and not value.meaning:
        factor, rest = split_constant(value.operands[0])
        return -factor, rest
    if value.op is Op.MUL and value.operands[1].is_constant():
        return value.operands[1].detail, value.operands[0]
    return 1.0, value


def expanded(rates: Sequence[Value]) -> list[Sum[Value | None]]:
    """Each rate as constants times nonlinear terms, which recovers the stoichiometry. None is the term 1."""
    sums: dict[Value, Sum[Value | None]] = {}
    for value in walk(rates, into=lambda one: not one.meaning):
        factor, rest = split_constant(value)
        if value.op in (Op.ADD, Op.SUB) and not value.meaning:
            left, right = value.operands
            sums[value] = combined(sums[left], 1 if value.op is Op.ADD else -1, sums[right])
        else:
            sums[value] = combined({}, factor, {rest: 1.0} if rest is None or rest is value else sums[rest])
    return [sums[rate] for rate in rates]


def combined[Key](first: Sum[Key], factor: float, second: Sum[Key]) -> Sum[Key]:
    total = dict(first)
    for key, weight in second.items():
        total[key] = total.get(key, 0.0) + factor * weight
        if abs(total[key]) <= _CANCELLED * abs(factor * weight):
            del total[key]
    return total


class Factors(NamedTuple):
    """The variables that are a factor of some of a set of summands, and those that are one of every summand."""

    some: frozenset[int] = frozenset()
    every: frozenset[int] = frozenset()


class Signs(NamedTuple):
    """A value's positive and negative summands, were it multiplied out. None where it has none."""

    plus: Factors | None = None
    minus: Factors | None = None
    is_positive: bool = False  # also where every variable is zero


_POSITIVE, _UNKNOWN = Signs(Factors(), None, is_positive=True), Signs(Factors(), Factors())


def signs_of(
    roots: Sequence[Value], variables: Sequence[Value], unknown: Iterable[Value] = (), positive: Iterable[Value] = ()
) -> dict[Value, Signs]:
    """Variables are taken to be positive or zero, and other leaves to be positive unless they are `unknown`."""
    found = dict.fromkeys(unknown, _UNKNOWN) | dict.fromkeys(positive, _POSITIVE)
    found |= {one: Signs(Factors(frozenset([i]), frozenset([i]))) for i, one in enumerate(variables)}
    for value in walk(roots, by_meaning=True):
        if value not in found:
            op, operands = meaning_of(value)
            signs = _RULES[op](value, *[found[one] for one in operands])
            is_square = op in PRODUCTS and operands[0] is operands[1]
            found[value] = signs._replace(minus=None) if is_square else signs
    return found


def _negated(x: Signs) -> Signs:
    return Signs(x.minus, x.plus)


def _sum(a: Signs, b: Signs) -> Signs:
    minus = _joined(a.minus, b.minus)
    return Signs(_joined(a.plus, b.plus), minus, (a.is_positive or b.is_positive) and not minus)


def _product(a: Signs, b: Signs) -> Signs:
    plus = _joined(_multiplied(a.plus, b.plus), _multiplied(a.minus, b.minus))
    minus = _joined(_multiplied(a.plus, b.minus), _multiplied(a.minus, b.plus))
    return Signs(plus, minus, a.is_positive and b.is_positive)


def _joined(a: Factors | None, b: Factors | None) -> Factors | None:
    return Factors(a.some | b.some, a.every & b.every) if a and b else a or b


def _multiplied(a: Factors | None, b: Factors | None) -> Factors | None:
    return Factors(a.some | b.some, a.every | b.every) if a and b else None


def _either(a: Signs, b: Signs) -> Signs:
    return _sum(a, b)._replace(is_positive=a.is_positive and b.is_positive)


def _of_constant(value: Value) -> Signs:
    return _POSITIVE if value.detail > 0 else _negated(_POSITIVE) if value.detail < 0 else Signs()


_ALWAYS_POSITIVE = (*INPUTS, Op.CONVERT, Op.SPLAT, Op.EXP, Op.COSH)  # a parameter arrives converted, or in every lane
_THROUGH_THE_ORIGIN = (Op.SQRT, Op.TANH, Op.SINH, Op.ATAN, Op.ASIN, Op.ASINH, Op.ATANH)  # and of their argument's sign
_UNTOLD = (
    *(Op.ABS, Op.FLOOR, Op.LOG, Op.LOG10, Op.SIN, Op.COS, Op.TAN, Op.ACOS, Op.ACOSH, Op.TGAMMA, *COMPARISONS, *LOGIC),
    *(Op.SHL, Op.SHR, Op.BITCAST, Op.ANY_LANE, Op.LANE_OF, Op.LANE_COUNT, Op.LANE_NUMBERS),  # as in a parameter's index
)

# Each takes the value, and then the signs of its operands.
_RULES = Rules[Callable[..., Signs]](
    "the analysis of signs",
    {
        Op.CONSTANT: _of_constant,
        Op.ADD: lambda _, a, b: _sum(a, b),
        Op.SUB: lambda _, a, b: _sum(a, _negated(b)),
        Op.NEG: lambda _, x: _negated(x),
        **dict.fromkeys(PRODUCTS, lambda _, a, b: _product(a, b)),
        Op.DIV: lambda _, a, b: _product(a, _UNKNOWN if b.minus else _POSITIVE),
        **dict.fromkeys((Op.MIN, Op.MAX), lambda _, a, b: _either(a, b)),
        Op.SELECT: lambda _, condition, a, b: _either(a, b),
        Op.POW: lambda _, base, exponent: _POSITIVE if exponent.minus else base,
        **dict.fromkeys(_ALWAYS_POSITIVE, lambda *_: _POSITIVE),
        **dict.fromkeys(_THROUGH_THE_ORIGIN, lambda _, x: x),
        **dict.fromkeys(_UNTOLD, lambda *_: _UNKNOWN),
    },
)
