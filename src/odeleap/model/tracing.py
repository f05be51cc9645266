"""Stand-ins for numbers and arrays that record, as a formula, what a Python function does with them."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from odeleap.errors import ModelError
from odeleap.model import derived
from odeleap.model.derived import divide, is_number, subtract
from odeleap.model.formulas import Formula, add, apply, multiply, negate, number

_BRANCH_ADVICE = (
    "Python's `if`, `and`, `or`, `min` and `max` cannot depend on a state, a parameter or time. Write "
    "`np.where(x > 0, a, b)` for `a if x > 0 else b`, `(x > 0) & (x < 1)` for `and`, and `np.maximum(x, 0)` for `max`."
)
_FLOAT_ADVICE = (
    "A state, a parameter or time cannot become a plain float. Write `np.exp(x)` for `math.exp(x)` and `float(x)` "
    "as `x`; collect rates in a list or in `np.zeros_like(y)`, not in `np.zeros(n)`; and leave out `dtype=float`."
)
_INDEX_ADVICE = "A state, a parameter or time cannot be a count or an index. Fix such values with `functools.partial`."


class Traced(NDArrayOperatorsMixin):
    """One number. Python's operators reach it as NumPy's ufuncs."""

    __slots__ = ("formula",)

    def __init__(self, formula: Formula) -> None:
        self.formula = formula

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return _trace_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return _trace_function(function, arguments, options)

    def __getattr__(self, name: str) -> Any:
        # In a plain array of objects, such as `np.array([x, y])`, `np.exp` calls each element's method `exp`.
        if name not in _UFUNCS:
            raise AttributeError(f"a traced number has no attribute '{name}'")
        return partial(_on_traced(_UFUNCS[name]), self)

    def __bool__(self) -> bool:
        raise ModelError(_BRANCH_ADVICE)

    def __float__(self) -> float:
        raise ModelError(_FLOAT_ADVICE)

    def __index__(self) -> int:
        raise ModelError(_INDEX_ADVICE)


class TracedArray(np.ndarray[Any, Any]):
    """An array of `Traced` and plain numbers. NumPy alone would ask each comparison for its truth."""

    def __array_ufunc__(self, ufunc: Any, method: str, /, *inputs: Any, **options: Any) -> Any:
        return _trace_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return _trace_function(function, arguments, options)


def traced_array(formulas: list[Formula]) -> TracedArray:
    return _objects([Traced(formula) for formula in formulas]).view(TracedArray)


def formula_of(value: Any) -> Formula:
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if isinstance(value, Traced):
        return value.formula
    if not isinstance(value, int | float | np.integer | np.floating | np.bool_):
        raise ModelError(f"A real number was expected, not {type(value).__name__}.")
    return number(float(value))


def _trace_ufunc(ufunc: Any, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    (out,) = options.pop("out", (None,))
    if ufunc is not np.matmul:
        if ufunc.__name__ not in _UFUNCS:
            raise ModelError(
                f"`{ufunc.__name__}` is not supported. Write it with arithmetic, np.exp, np.log or the like."
            )
        identity = {} if ufunc.identity is None else {"identity": ufunc.identity}
        ufunc = np.frompyfunc(_on_traced(_UFUNCS[ufunc.__name__]), ufunc.nin, 1, **identity)
    operands = [_objects(one) for one in inputs]
    if method == "at":
        operands[1] = inputs[1]  # the indices
    result = getattr(ufunc, method)(*operands, **options)
    if isinstance(out, np.ndarray):
        out[...] = result
        return out
    return _keep_tracing(result)


def _trace_function(function: Any, arguments: Any, options: Any) -> Any:
    if function is np.where and len(arguments) == 3:
        select = np.frompyfunc(_on_traced(partial(apply, "select")), 3, 1)
        return _keep_tracing(select(*map(_objects, arguments)))
    if function is np.interp and len(arguments) == 3 and not options:
        return _interpolate(*arguments)
    arguments = [_objects(one).view(TracedArray) if isinstance(one, Traced) else one for one in arguments]
    return _keep_tracing(np.empty(0).__array_function__(function, (np.ndarray,), tuple(arguments), options))


def _interpolate(x: Any, knots: Any, values: Any) -> Any:
    result = values[0]
    for (left, right), (low, high) in zip(pairwise(knots), pairwise(values), strict=True):
        result = np.where(x >= left, low + (high - low) * ((x - left) / (right - left)), result)
    return np.where(x >= knots[-1], values[-1], result)


def _objects(value: Any) -> np.ndarray[Any, Any]:
    return np.asarray(value, dtype=object)


def _keep_tracing(result: Any) -> Any:
    return result.view(TracedArray) if isinstance(result, np.ndarray) and result.dtype == object else result


def _on_traced(build: Callable[..., Formula]) -> Callable[..., Traced]:
    return lambda *operands: Traced(build(*map(formula_of, operands)))


def _sum(left: Formula, right: Formula) -> Formula:
    return add(*(term for term in (left, right) if not is_number(term, 0)))


def _product(left: Formula, right: Formula) -> Formula:
    """Zeros in `A @ y` are dropped, which keeps the Jacobian sparse."""
    return number(0) if is_number(left, 0) or is_number(right, 0) else multiply(left, right)


def _floor_divide(left: Formula, right: Formula) -> Formula:
    return apply("floor", divide(left, right))


def _sign(x: Formula) -> Formula:
    return subtract(derived.greater(x, number(0)), apply("less", x, number(0)))


def _square_root(x: Formula) -> Formula:
    return apply("power", x, number(0.5))


def _expm1(x: Formula) -> Formula:
    return multiply(apply("tanh", multiply(number(0.5), x)), add(apply("exp", x), number(1)))  # exact near 0


def _log1p(x: Formula) -> Formula:
    near_zero = multiply(number(2), apply("atanh", divide(x, add(number(2), x))))
    return apply("select", apply("less", apply("abs", x), number(0.5)), near_zero, apply("log", add(number(1), x)))


def _heaviside(x: Formula, at_zero: Formula) -> Formula:
    return apply("select", apply("equal", x, number(0)), at_zero, derived.greater(x, number(0)))


_SAME_NAME = "floor exp log log10 sin cos tan sinh cosh tanh gamma divide power less less_equal equal"
_OPERATOR_OF_UFUNC = {
    **{name: name for name in _SAME_NAME.split()},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "absolute": "abs",
    "fabs": "abs",
    "float_power": "power",
    "minimum": "min",
    "fmin": "min",
    "maximum": "max",
    "fmax": "max",
    "logical_and": "and",
    "logical_or": "or",
    "logical_not": "not",
    "bitwise_and": "and",
    "bitwise_or": "or",
    "invert": "not",
}
_UFUNCS: dict[str, Callable[..., Formula]] = {
    **{name: partial(apply, operator) for name, operator in _OPERATOR_OF_UFUNC.items()},
    "add": _sum,
    "subtract": subtract,
    "multiply": _product,
    "negative": negate,
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "reciprocal": derived.reciprocal,
    "square": lambda x: multiply(x, x),
    "sqrt": _square_root,
    "cbrt": lambda x: multiply(_sign(x), apply("power", apply("abs", x), number(1 / 3))),
    "hypot": lambda x, y: _square_root(add(multiply(x, x), multiply(y, y))),
    "exp2": partial(apply, "power", number(2)),
    "expm1": _expm1,
    "expit": lambda x: derived.reciprocal(add(number(1), apply("exp", negate(x)))),
    "log2": partial(derived.logarithm, number(2)),
    "log1p": _log1p,
    "deg2rad": partial(multiply, number(math.pi / 180)),
    "rad2deg": partial(multiply, number(180 / math.pi)),
    "ceil": derived.ceiling,
    "trunc": derived.truncate,
    "floor_divide": _floor_divide,
    "remainder": lambda left, right: subtract(left, multiply(right, _floor_divide(left, right))),
    "fmod": derived.remainder,
    "sign": _sign,
    "heaviside": _heaviside,
    "clip": lambda x, low, high: apply("min", apply("max", x, low), high),
    "greater": derived.greater,
    "greater_equal": derived.greater_equal,
    "not_equal": derived.not_equal,
    "logical_xor": derived.exclusive_or,
    "bitwise_xor": derived.exclusive_or,
}
