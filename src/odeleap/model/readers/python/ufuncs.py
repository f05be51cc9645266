"""NumPy's elementary functions, by name, on traced numbers."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from odeleap.model import derived
from odeleap.model.readers.python.scalars import build, choose, minus, operate, plus, times
from odeleap.model.readers.python.special import SPECIAL


def _floor_divide(left: Any, right: Any) -> Any:
    return np.floor(left / right)


def _round(x: Any) -> Any:
    nearest = np.floor(x + 0.5)
    return choose(nearest - x == 0.5, 2 * np.floor(nearest / 2), nearest)  # a half goes to the even side


def _sign(x: Any) -> Any:
    return choose(x > 0, 1.0, choose(x < 0, -1.0, 0.0))


def _log1p(x: Any) -> Any:
    """`1 + x` loses the digits of a small x. Either form is accurate round 0.5."""
    return choose(abs(x) < 0.5, 2 * np.arctanh(x / (2 + x)), np.log(1 + x))


def _arctan2(y: Any, x: Any) -> Any:
    half_turn = choose(y < 0, -math.pi, math.pi)
    return choose(
        x > 0,
        np.arctan(np.divide(y, x)),
        choose(x < 0, np.arctan(np.divide(y, x)) + half_turn, _sign(y) * (math.pi / 2)),
    )


def _is_nan(x: Any) -> Any:
    return ~np.less_equal(x, math.inf)


def _is_finite(x: Any) -> Any:
    return (x > -math.inf) & (x < math.inf)


_SAME_NAME = "floor exp log log10 sin cos tan sinh cosh tanh gamma divide power less less_equal equal"
_OPERATORS = {
    **{name: name for name in _SAME_NAME.split()},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "absolute": "abs",
    "fabs": "abs",
    "float_power": "power",
    "minimum": "min",
    "maximum": "max",
    "logical_and": "and",
    "logical_or": "or",
    "logical_not": "not",
    "bitwise_and": "and",
    "bitwise_or": "or",
    "invert": "not",
}
_DERIVED: dict[str, Callable[..., Any]] = {
    "reciprocal": derived.reciprocal,
    "ceil": derived.ceiling,
    "trunc": derived.truncate,
    "fmod": derived.remainder,
    "greater": derived.greater,
    "greater_equal": derived.greater_equal,
    "not_equal": derived.not_equal,
    "logical_xor": derived.exclusive_or,
    "bitwise_xor": derived.exclusive_or,
}
UFUNCS: dict[str, Callable[..., Any]] = {
    **{name: partial(operate, operator) for name, operator in _OPERATORS.items()},
    **{name: partial(build, formula) for name, formula in _DERIVED.items()},
    **SPECIAL,
    "add": plus,
    "subtract": minus,
    "multiply": times,
    "negative": lambda x: -x,
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "square": lambda x: x * x,
    "sqrt": lambda x: x**0.5,
    "cbrt": lambda x: _sign(x) * abs(x) ** (1 / 3),
    "hypot": lambda x, y: np.sqrt(x * x + y * y),
    "exp2": lambda x: 2**x,
    "expm1": lambda x: np.tanh(0.5 * x) * (np.exp(x) + 1),  # exact near 0
    "log2": lambda x: np.log(x) / math.log(2),
    "log1p": _log1p,
    "logaddexp": lambda x, y: np.maximum(x, y) + np.log1p(np.exp(-abs(x - y))),
    "arctan2": _arctan2,
    **dict.fromkeys(("deg2rad", "radians"), lambda x: x * (math.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda x: x * (180 / math.pi)),
    "rint": _round,
    "floor_divide": _floor_divide,
    "remainder": lambda left, right: left - right * _floor_divide(left, right),
    "sign": _sign,
    "signbit": lambda x: x < 0,
    "copysign": lambda x, y: choose(y < 0, -abs(x), abs(x)),
    "heaviside": lambda x, at_zero: choose(x > 0, 1.0, choose(x < 0, 0.0, at_zero)),
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "fmin": lambda x, y: choose(_is_nan(y), x, operate("min", x, y)),
    "fmax": lambda x, y: choose(_is_nan(y), x, operate("max", x, y)),
    "isnan": _is_nan,
    "isfinite": _is_finite,
    "isinf": lambda x: (x >= math.inf) | (x <= -math.inf),
}
