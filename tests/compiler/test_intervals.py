"""Interval bounds, against NumPy and SciPy on a fine grid."""

from functools import partial

import numpy as np
import pytest
import scipy.special
from traced import on_rows

from odeleap.compiler import elementary
from odeleap.compiler import values as v
from odeleap.compiler.intervals import Interval, enclose
from odeleap.compiler.operations import Op

# Each reads a and b once, so its bounds are tight too.
FUNCTIONS = {
    "sum": (lambda a, b: -a + 2 * b,) * 2,
    "difference": (lambda a, b: a - b,) * 2,
    "product": (lambda a, b: a * b,) * 2,
    "square": (lambda a, b: (a - b) * (a - b),) * 2,
    "quotient": (lambda a, b: a / b,) * 2,
    "abs": (lambda a, b: abs(a + b),) * 2,
    "min": (v.minimum, np.minimum),
    "max": (v.maximum, np.maximum),
    "floor": (lambda a, b: v.floor(a + b), lambda a, b: np.floor(a + b)),
    "choice": (lambda a, b: v.select((a < 1) & ~(b <= 0), 2, -1), lambda a, b: np.where((a < 1) & (b > 0), 2, -1)),
    "sqrt": (lambda a, b: v.sqrt(a + b), lambda a, b: np.sqrt(a + b)),
    "power": (lambda a, b: elementary.power(abs(a), b), lambda a, b: abs(a) ** b),
    "tgamma": (lambda a, b: v.libm(Op.TGAMMA, abs(a + b)), lambda a, b: scipy.special.gamma(abs(a + b))),
}
for exponent in (-2, -1, 2, 3):
    FUNCTIONS[f"to the {exponent}"] = (
        lambda a, b, n=exponent: v.libm(Op.POW, a, n),
        lambda a, b, n=exponent: a**n + 0 * b,
    )
for name in "exp log tanh log10 sin cos tan asin acos atan sinh cosh asinh acosh atanh".split():
    pair = getattr(elementary, name, partial(v.libm, Op(name))), getattr(np, name)
    FUNCTIONS[name] = [lambda a, b, function=function: function(a + b) for function in pair]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_bounds_hold_and_are_tight(name):
    traced, exact = FUNCTIONS[name]
    random = np.random.default_rng(0)
    centres, radii = random.uniform(-4, 4, (200, 2)), 10 ** random.uniform(-2, 0.5, (200, 2))
    lows, highs = centres - radii, centres + radii

    def bounds(row, _):
        a, b = v.placeholder(), v.placeholder()
        return [*enclose([traced(a, b)], {a: Interval(row[0], row[2]), b: Interval(row[1], row[3])})[0]]

    low, high = on_rows(bounds, np.float64)(np.c_[lows, highs]).T
    a, b = np.linspace(lows, highs, 101).T
    with np.errstate(all="ignore"):
        values = exact(a[:, :, None], b[:, None, :]).reshape(200, -1)
    defined = np.isfinite(values).all(axis=1)
    least, most, low, high = values.min(axis=1)[defined], values.max(axis=1)[defined], low[defined], high[defined]
    assert len(least) > 5
    assert (low <= least + 1e-12 * abs(least)).all()
    assert (high >= most - 1e-12 * abs(most)).all()
    assert np.median((high - low)[most > least] / (most - least)[most > least]) < 1.01
