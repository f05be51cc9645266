"""A stand-in for one number, which records as a formula what is done with it."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from odeleap.model import derived
from odeleap.model.formulas import TRUTHS, Formula, add, apply, multiply, negate, operator_of
from odeleap.model.readers.python.trace import Untraceable, current
lazy from odeleap.model.readers.python.arrays import trace_function, trace_ufunc
lazy from odeleap.model.readers.python.ufuncs import UFUNCS

NUMBERS = (int, float, np.integer, np.floating, np.bool_)
_FLOAT_ADVICE = (
    "A state, a parameter or time reaches code that needs a plain number, such as a compiled routine or an array of "
    "integers. Write that step with arithmetic and NumPy, or tabulate it with `np.interp` or a spline."
)
_INDEX_ADVICE = (
    "A state or time cannot be a count, a slice, a key or part of an array of integers. "
    "Use `np.where`, look it up in a list, or make the array with `np.zeros(n)`."
)


def _operator(ufunc: np.ufunc, reflected: bool = False) -> Callable[[Traced, Any], Any]:
    def method(self: Traced, other: Any) -> Any:
        operands = (other, self) if reflected else (self, other)
        if isinstance(other, np.ndarray | list | tuple | complex):
            return ufunc(*operands)
        if not is_scalar(other):
            return NotImplemented
        if ufunc is np.divide and current().handlers and not any(map(is_numpy, operands)) and operands[1] == 0:
            raise ZeroDivisionError("division by zero")
        return UFUNCS[ufunc.__name__](*operands)

    return method


class Traced:
    """`is_truth` and `is_numpy` give its type: the sum of two truths is 2 in Python, and true in NumPy."""

    __slots__ = ("formula", "is_numpy", "is_truth")
    shape, ndim, size, dtype = (), 0, 1, np.dtype(object)

    def __init__(self, formula: Formula, is_numpy: bool = False, is_truth: bool = False) -> None:
        self.formula, self.is_numpy, self.is_truth = current().shared(formula), is_numpy, is_truth

    __add__, __radd__ = _operator(np.add), _operator(np.add, True)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, True)
    __mul__, __rmul__ = _operator(np.multiply), _operator(np.multiply, True)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, True)
    __floordiv__, __rfloordiv__ = _operator(np.floor_divide), _operator(np.floor_divide, True)
    __mod__, __rmod__ = _operator(np.remainder), _operator(np.remainder, True)
    __pow__, __rpow__ = _operator(np.power), _operator(np.power, True)
    __and__ = __rand__ = _operator(np.logical_and)
    __or__ = __ror__ = _operator(np.logical_or)
    __xor__ = __rxor__ = _operator(np.logical_xor)
    __lt__, __gt__ = _operator(np.less), _operator(np.less, True)
    __le__, __ge__ = _operator(np.less_equal), _operator(np.less_equal, True)
    __eq__, __ne__ = _operator(np.equal), _operator(np.not_equal)

    def __neg__(self) -> Traced:
        return Traced(negate(self.formula), self.is_numpy)

    def __pos__(self) -> Traced:
        return Traced(self.formula, self.is_numpy)

    def __abs__(self) -> Any:
        return operate("abs", self)

    def __invert__(self) -> Any:
        return operate("not", self)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __round__(self, digits: int | None = None) -> Any:
        return UFUNCS["rint"](self * 10.0**digits) / 10.0**digits if digits else UFUNCS["rint"](self)

    def __bool__(self) -> bool:
        condition = self.formula if operator_of(self.formula) in TRUTHS else (self != 0).formula
        if operator_of(condition) == "not":
            return not Traced(condition.args[0])
        return current().decide(condition)

    def __float__(self) -> float:
        return _known(self.formula, _FLOAT_ADVICE)

    def __index__(self) -> int:
        return int(_known(self.formula, _INDEX_ADVICE))

    def __hash__(self) -> int:
        return hash(_known(self.formula, _INDEX_ADVICE))

    def __format__(self, _: str) -> str:
        return "<traced>"

    def __deepcopy__(self, _: Any) -> Self:
        return self

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return trace_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return trace_function(function, arguments, options)

    def __getattr__(self, name: str) -> Any:
        # In a plain array of objects, such as `np.array([x, y])`, `np.exp` calls each element's method `exp`.
        if name in UFUNCS:
            return partial(UFUNCS[name], self)
        if name.startswith("_") or not hasattr(np.float64, name):
            raise AttributeError(f"a number has no attribute '{name}'")
        return getattr(np.atleast_1d(self).reshape(()), name)


def is_scalar(value: Any) -> bool:
    return isinstance(value, (Traced, *NUMBERS))


def is_numpy(value: Any) -> bool:
    return value.is_numpy if isinstance(value, Traced) else isinstance(value, np.generic)


def is_truth(value: Any) -> bool:
    return value.is_truth if isinstance(value, Traced) else isinstance(value, bool | np.bool_)


def is_constant(value: Any, number: float) -> bool:
    return isinstance(value, NUMBERS) and bool(value == number)


def as_numpy(value: Any) -> Any:
    """The value as an array would give it back."""
    if isinstance(value, Traced):
        return value if value.is_numpy else Traced(value.formula, True, value.is_truth)
    return np.float64(value) if type(value) is float else np.bool_(value) if type(value) is bool else value


def as_number(value: Any) -> Any:
    """A truth as 0 or 1."""
    return (+value if isinstance(value, Traced) else int(value)) if is_truth(value) else value


def as_python(value: Any) -> Any:
    """The value as `float` would give it back."""
    return Traced(value.formula) if isinstance(value, Traced) else float(value)


def formula_of(value: Any) -> Formula:
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if isinstance(value, Traced):
        return value.formula
    if not isinstance(value, NUMBERS):
        raise TypeError(f"a real number was expected, not {type(value).__name__}")
    return current().number(float(value))


def build(formula: Callable[..., Formula], *operands: Any) -> Any:
    built = formula(*map(formula_of, operands))
    return Traced(built, any(map(is_numpy, operands)), operator_of(built) in TRUTHS)


def operate(operator: str, *operands: Any) -> Any:
    return build(partial(apply, operator), *operands)


def plus(left: Any, right: Any) -> Any:
    if is_truth(left) and is_truth(right) and (is_numpy(left) or is_numpy(right)):
        return operate("or", left, right)
    if is_constant(left, 0) or is_constant(right, 0):
        return as_number(right if is_constant(left, 0) else left)
    return build(add, left, right)


def minus(left: Any, right: Any) -> Any:
    return as_number(left) if is_constant(right, 0) else build(derived.subtract, left, right)


def times(left: Any, right: Any) -> Any:
    """Zeros in `A @ y` are dropped, which keeps the Jacobian sparse."""
    if is_truth(left) and is_truth(right) and (is_numpy(left) or is_numpy(right)):
        return operate("and", left, right)
    return np.float64(0) if is_constant(left, 0) or is_constant(right, 0) else build(multiply, left, right)


def choose(condition: Any, if_true: Any, if_false: Any) -> Any:
    """`if_true if condition else if_false`, without a branch."""
    if not isinstance(condition, Traced):
        return if_true if condition else if_false
    if if_true is if_false:
        return if_true
    test, first, second = condition.formula, formula_of(if_true), formula_of(if_false)
    first, second = (
        one.args[side] if operator_of(one) == "select" and one.args[0] is test else one
        for side, one in ((1, first), (2, second))
    )
    if first is second and not isinstance(if_true, Traced):
        return if_true
    truth = is_truth(if_true) and is_truth(if_false)
    if first is second:
        formula = first
    elif truth and (second is test or derived.is_number(second, 0)):
        formula = test if derived.is_number(first, 1) and operator_of(test) in TRUTHS else apply("and", test, first)
    elif truth and (first is test or derived.is_number(first, 1)):
        formula = apply("or", test, second)
    else:
        formula = apply("select", test, first, second)
    return Traced(formula, is_numpy(if_true) or is_numpy(if_false), truth)


def _known(formula: Formula, advice: str) -> float:
    """The number, if only branches decide it, as in `n = 1 if x > 0 else 2`."""

    def value(node: Formula) -> float:
        match operator_of(node):
            case "number":
                return float(node)
            case "select":
                return value(node.args[1 if Traced(node.args[0]) else 2])
            case "add":
                return sum(map(value, node.args))
            case "multiply":
                return math.prod(map(value, node.args))
            case operator if operator in TRUTHS:
                return float(bool(Traced(node)))
        raise Untraceable(advice, formula)

    return value(formula)
