"""exp, log, powers and tanh as polynomials, because the C library's take one call for each lane."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from odeleap.compiler.operations import Op
from odeleap.compiler.transform import with_meaning
from odeleap.compiler.values import (
    DTYPES,
    Operand,
    Value,
    bitcast,
    convert,
    equal,
    floor,
    libm,
    maximum,
    minimum,
    select,
    sqrt,
)

# Cody and Waite's reduction: ln(2) in two parts, the first of so few bits that its multiples are exact.
_LN2_HIGH = 0.693145751953125
_LN2_LOW = 1.428606820309417232e-06
_LARGEST_UNROLLED_POWER = 64  # a bound on the code: squaring reaches any power up to it in at most 10 products
# How many terms of each Taylor series bring its remainder below the last bit.
_EXP_TERMS = {"f32": 8, "f64": 14}
_LOG_TERMS = {"f32": 5, "f64": 11}
# Six terms of tanh's series do so up to here. Nearer zero, its form with an exponential loses digits.
_TANH_SERIES_REACH = {"f32": 0.25, "f64": 0.05}


def limits(x: Value) -> np.finfo[np.float64]:
    return np.finfo(np.dtype(DTYPES[x.type.kind]))  # type: ignore[arg-type]


def polynomial(coefficients: Sequence[Operand], x: Value) -> Value:
    """Horner's rule, with the constant term first."""
    total = x * coefficients[-1] + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        total = total * x + coefficient
    return total


def _approximates(op: Op) -> Callable[[Callable[..., Value]], Callable[..., Value]]:
    def decorate(function: Callable[..., Value]) -> Callable[..., Value]:
        @functools.wraps(function)
        def traced(*operands: Value) -> Value:
            if all(operand.is_constant() for operand in operands):
                return libm(op, *operands)
            return with_meaning(function(*operands), op, operands)

        return traced

    return decorate


@_approximates(Op.EXP)
def exp(x: Value) -> Value:
    """exp(x) = 2**(n - 1) * 2 * exp(r), with |r| <= ln(2) / 2. 2**n itself can overflow where the result does not."""
    bits, largest = int(limits(x).nmant), int(limits(x).maxexp) - 1
    shifter = 1.5 * 2.0**bits + largest - 1  # adding it rounds to an integer, and leaves the biased exponent at the end
    shifted = x * (1 / math.log(2)) + shifter
    n = shifted - shifter
    r = x - n * _LN2_HIGH - n * _LN2_LOW
    series = polynomial([2 / math.factorial(k) for k in range(_EXP_TERMS[x.type.kind])], r)
    result = series * bitcast(bitcast(shifted) << bits)
    return select(n > largest + 1, math.inf, select(n < 2 - largest, 0, result))


@_approximates(Op.LOG)
def log(x: Value) -> Value:
    """log(x) = n * ln(2) + 2 * atanh((m - 1) / (m + 1)), with m between sqrt(1/2) and sqrt(2)."""
    bits, bias = int(limits(x).nmant), int(limits(x).maxexp) - 1
    subnormal = x < float(limits(x).tiny)
    pattern = bitcast(select(subnormal, x * 2.0**bits, x))
    exponent = (pattern + round((2 - math.sqrt(2)) * 2**bits)) >> bits
    m = bitcast(pattern - (exponent << bits) + (bias << bits))
    n = convert(convert(exponent, "i32"), x.type.kind) - select(subnormal, x * 0 + bias + bits, bias)
    s = (m - 1) / (m + 1)
    series = polynomial([2 / (2 * k + 1) for k in range(_LOG_TERMS[x.type.kind])], s * s)
    result = n * _LN2_HIGH + (s * series + n * _LN2_LOW)
    return select(x > 0, select(x < math.inf, result, x), select(equal(x, 0), x * 0 - math.inf, math.nan))


@_approximates(Op.TANH)
def tanh(x: Value) -> Value:
    near_zero = x * polynomial([1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835, -1382 / 155925], x * x)
    return select(abs(x) < _TANH_SERIES_REACH[x.type.kind], near_zero, 1 - 2 / (exp(x + x) + 1))


def power(base: Value, exponent: Value, lowest_root: Operand = -math.inf) -> Value:
    """A fractional power takes a base below `lowest_root` to be `lowest_root`."""
    if exponent.is_constant() and not base.is_constant():
        if exponent.detail.is_integer() and abs(exponent.detail) <= _LARGEST_UNROLLED_POWER:
            return _integer_power(base, int(exponent.detail))
        if exponent.detail == 0.5:
            return sqrt(_at_least(lowest_root, base))
    return _real_power(select(equal(floor(exponent), exponent), base, _at_least(lowest_root, base)), exponent)


def _at_least(lowest: Operand, x: Value) -> Value:
    return x if x.is_constant() or lowest == -math.inf else maximum(lowest, x)


def _integer_power(base: Value, n: int) -> Value:
    if n < 0:
        return 1 / _integer_power(base, -n)
    if n < 2:
        return base if n else base * 0 + 1
    half = _integer_power(base, n // 2)
    return half * half * base if n % 2 else half * half


@_approximates(Op.POW)
def _real_power(base: Value, exponent: Value) -> Value:
    whole = equal(floor(exponent), exponent)
    odd = whole & ~equal(floor(exponent * 0.5), exponent * 0.5)
    magnitude = select(whole, abs(base), base)
    size = select(equal(magnitude, 1), 1, exp(exponent * log(magnitude)))
    return select(equal(exponent, 0), 1, select(odd & (base < 0), -size, size))


def rough_power(x: Value, exponent: float) -> Value:
    """Within 10% for a positive x and a small exponent: a float's bits are nearly its logarithm."""
    one = 0x3F800000  # the bits of 1 in float32
    logarithm = convert(bitcast(convert(x, "f32")) - one, "f32")
    return convert(bitcast(convert(logarithm * exponent, "i32") + one), x.type.kind)


def clamp(x: Value, low: Operand, high: Operand) -> Value:
    """NaN becomes `low`."""
    return minimum(maximum(x, low), high)
