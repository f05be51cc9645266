"""Rates as sums of terms, and what can be told of a term's sign without knowing any number."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from odeleap.compiler.transform import meaning_of, walk
from odeleap.compiler.values import Value

_CANCELLED = 1e-11
_THROUGH_THE_ORIGIN = frozenset("sqrt tanh sinh atan asin asinh atanh".split())  # and of their argument's sign

type Sum[Key] = dict[Key, float]


def split_constant(value: Value) -> tuple[float, Value | None]:
    """Write a value as a constant times the rest, if there is a rest."""
    if value.is_constant():
        return value.detail, None
    if value.op == "neg" and not value.meaning:
        factor, rest = split_constant(value.operands[0])
        return -factor, rest
    if value.op == "mul" and value.operands[1].is_constant():
        return value.operands[1].detail, value.operands[0]
    return 1.0, value


def expanded(rates: Sequence[Value]) -> list[Sum[Value | None]]:
    """Each rate as constants times nonlinear terms, which recovers the stoichiometry. None is the term 1."""
    sums: dict[Value, Sum[Value | None]] = {}
    for value in walk(rates, into=lambda one: not one.meaning):
        factor, rest = split_constant(value)
        if value.op in ("add", "sub") and not value.meaning:
            left, right = value.operands
            sums[value] = combined(sums[left], 1 if value.op == "add" else -1, sums[right])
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
            found[value] = _signs(value, op, [found[one] for one in operands])
    return found


def _signs(value: Value, op: str, x: list[Signs]) -> Signs:
    match op:
        case "const":
            return _POSITIVE if value.detail > 0 else _negated(_POSITIVE) if value.detail < 0 else Signs()
        case "add":
            return _sum(*x)
        case "sub":
            return _sum(x[0], _negated(x[1]))
        case "neg":
            return _negated(x[0])
        case "mul" | "strict_mul":
            product = _product(*x)
            return product._replace(minus=None) if value.operands[0] is value.operands[1] else product
        case "div":
            return _product(x[0], _UNKNOWN if x[1].minus else _POSITIVE)
        case "select" | "min" | "max":
            return _sum(*x[-2:])._replace(is_positive=x[-2].is_positive and x[-1].is_positive)
        case "pow":
            return x[0] if not x[1].minus else _POSITIVE
        case "leaf" | "load" | "gather" | "convert" | "splat" | "exp" | "cosh":
            return _POSITIVE
    return x[0] if op in _THROUGH_THE_ORIGIN else _UNKNOWN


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
