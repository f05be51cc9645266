"""Stand-ins for the functions of Python, NumPy and SciPy that cannot take traced numbers as they are."""

import bisect
import math
import numbers
import sys
import warnings
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from odeleap.model.readers.python import linear_algebra, tables
from odeleap.model.readers.python.arrays import (
    Masked,
    array_of,
    as_numpy_would,
    converted,
    elementwise,
    is_traced,
    where,
)
from odeleap.model.readers.python.linear_algebra import is_sparse, matmul
from odeleap.model.readers.python.scalars import Traced, as_numpy, as_python, is_scalar, operate
from odeleap.model.readers.python.trace import current
from odeleap.model.readers.python.ufuncs import UFUNCS
lazy from odeleap.model.readers.python.calls import callee

type _Function = Callable[..., Any]


def stand_in(function: Any, is_given_traced: bool) -> _Function | None:
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", None)
    if name == "dot" and (is_sparse(owner) or isinstance(owner, np.ndarray)):
        return lambda other: matmul(owner, other) if is_sparse(owner) else np.dot(np.asanyarray(owner), other)
    for key, replacement in _ALWAYS.items():
        if function is key:
            return replacement
    if not is_given_traced:
        return None
    if name == "get" and isinstance(owner, dict):
        return lambda key, default=None: tables.by_key(owner, key, lambda: default)
    module = str(getattr(function, "__module__", ""))
    if module.startswith("scipy.interpolate") and (found := tables.interpolator(function)):
        return found
    if module.startswith("scipy"):
        family = getattr(owner, "name", None) or getattr(getattr(owner, "dist", None), "name", None)
        if family == "norm" and name in _NORMAL:  # a frozen distribution holds its own arguments
            return lambda x, *rest, **options: _NORMAL[name](
                x, *getattr(owner, "args", rest), **getattr(owner, "kwds", options)
            )
        return _SCIPY.get(f"{module.split('.')[1]}.{name}")
    return next((replacement for key, replacement in _ON_TRACED.items() if function is key), None)


def _item(x: Any) -> Any:
    return x.item() if isinstance(x, np.ndarray) else x


def _extreme(builtin: _Function, *arguments: Any, **options: Any) -> Any:
    items = list(arguments[0] if len(arguments) == 1 else arguments)
    if options.get("key") or not is_traced(items):
        return builtin(items, **options)
    return reduce(lambda best, item: operate(builtin.__name__, item, best), items)  # in this order, NaN is as Python's


def _logical(builtin: _Function, operator: str, items: Any) -> Any:
    """`any` or `all`. A plain item that settles the answer ends the reading, as it does in Python."""
    settles, unknown = builtin is any, []
    for item in items:
        if isinstance(item, Traced):
            unknown.append(item)
        elif bool(item) == settles:
            return settles
    return _truth(reduce(partial(operate, operator), unknown)) if unknown else not settles


def _truth(x: Any) -> Any:
    x = _item(x)
    return Traced((x if x.is_truth else x != 0).formula, is_truth=True) if isinstance(x, Traced) else bool(x)


def _isinstance(value: Any, kinds: Any) -> bool:
    if isinstance(value, Traced):
        value = as_numpy(True if value.is_truth else 0.0) if value.is_numpy else value.is_truth or 0.0
    return isinstance(value, kinds)


def _sort(a: Any) -> Any:
    values = list(a)
    for end in range(len(values) - 1, 0, -1):
        for i in range(end):
            values[i], values[i + 1] = np.minimum(values[i], values[i + 1]), np.maximum(values[i], values[i + 1])
    return array_of(values)


def _place_of_best(is_better: _Function, a: Any, axis: Any = None) -> Any:
    if axis is not None:
        return np.apply_along_axis(partial(_place_of_best, is_better), axis, a)
    values = np.ravel(a)
    place, best = 0, values[0]
    for index, value in enumerate(values[1:], 1):
        place, best = where(is_better(value, best), index, place), where(is_better(value, best), value, best)
    return place


def _median(a: Any) -> Any:
    ordered = _sort(np.ravel(a))
    return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


# For each function of `math` that raises: where it does, and what.
_DOMAINS: dict[str, tuple[_Function, type[Exception]]] = {
    **dict.fromkeys(("log", "log2", "log10"), (lambda x: x <= 0, ValueError)),
    **dict.fromkeys(("asin", "acos"), (lambda x: abs(x) > 1, ValueError)),
    "sqrt": (lambda x: x < 0, ValueError),
    "exp": (lambda x: x > math.log(sys.float_info.max), OverflowError),
}
_UFUNC_OF_MATH = {"pow": "power", "lgamma": "gammaln", "atan2": "arctan2"} | {
    f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
}


def _math(name: str, *operands: Any) -> Any:
    operands = tuple(map(_item, operands))
    if not is_traced(operands):
        return getattr(math, name)(*operands)
    if name in _DOMAINS and current().handlers and _DOMAINS[name][0](operands[0]):
        raise _DOMAINS[name][1](f"math.{name} is not defined here")
    result = UFUNCS[_UFUNC_OF_MATH.get(name, name)](*operands)
    return _truth(result) if name.startswith("is") else as_python(result)


def _array(values: Any, dtype: Any = None, *_: Any, ndmin: int = 0, **__: Any) -> Any:
    array = array_of(np.array(values, dtype=object, ndmin=ndmin))
    if not all(map(is_scalar, np.asarray(array).flat)):
        array = array_of(np.frompyfunc(_item, 1, 1)(np.asarray(array)))  # NumPy keeps arrays of no dimensions whole
    return array if dtype is None else array_of(converted(array, dtype))


def _as_array(values: Any, dtype: Any = None, *_: Any, **__: Any) -> Any:
    is_same = isinstance(values, np.ndarray) and (dtype is None or np.dtype(dtype).kind in "fO")
    return values if is_same else _array(values, dtype)


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    return _array(np.broadcast_to(np.asarray(fill_value, dtype=object), shape), dtype)


def _like(fill: Any, a: Any, dtype: Any = None, shape: Any = None) -> Any:
    shape = np.shape(a) if shape is None else shape
    if dtype is not None and np.dtype(dtype).kind in "biu" and not is_traced(fill):
        return np.full(shape, fill, dtype)
    return _full(shape, fill, float)


def _where(condition: Any, *choices: Any) -> Any:
    return where(condition, *choices) if choices else np.nonzero(np.asarray(condition, dtype=object).astype(bool))


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = where(condition, choice, default)
    return default


def _piecewise(x: Any, condlist: Any, funclist: Any, *arguments: Any, **options: Any) -> Any:
    conditions = [condlist] if is_scalar(condlist) or (np.ndim(x) and is_scalar(condlist[0])) else list(condlist)
    values = [callee(one)(x, *arguments, **options) if callable(one) else one for one in funclist]
    otherwise = values.pop() if len(values) > len(conditions) else 0.0
    return _select(conditions[::-1], values[::-1], _full(np.shape(x), otherwise))  # the last condition wins


def _nan_to_num(x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    highest, lowest = (sign * sys.float_info.max if end is None else end for sign, end in ((1, posinf), (-1, neginf)))
    result = where(np.isfinite(x), x, where(np.isnan(x), nan, where(np.less(x, math.inf), lowest, highest)))
    if not copy and isinstance(x, np.ndarray):
        x[...] = result
    return result


def _skipping_nan(function: _Function, fill: float, a: Any, *arguments: Any, **options: Any) -> Any:
    return function(where(np.isnan(a), fill, a), *arguments, **options)


def _variance(a: Any, axis: Any = None, ddof: int = 0) -> Any:
    a = array_of(a)
    total = np.sum((a - a.mean(axis, keepdims=True)) ** 2, axis)
    return total / (a.size // np.size(total) - ddof)


def _gradient(f: Any, *spacing: Any, edge_order: Any = 1) -> Any:
    return np.gradient(np.eye(len(f)), *(np.asarray(one, float) for one in spacing), axis=0, edge_order=edge_order) @ f


def _softmax(x: Any) -> Any:
    weights = np.exp(array_of(x) - np.max(array_of(x)))
    return weights / weights.sum()


def _log_sum_exp(a: Any) -> Any:
    return reduce(np.logaddexp, array_of(a).ravel())


def _sawtooth(t: Any, width: Any = 1) -> Any:
    phase = t % math.tau / math.tau
    return where(phase < width, np.divide(2 * phase, width) - 1, np.divide(width + 1 - 2 * phase, 1 - width))


_ALWAYS: dict[Any, _Function] = {  # these may be given an iterator, which hides what it holds
    min: partial(_extreme, min),
    max: partial(_extreme, max),
    any: partial(_logical, any, "or"),
    all: partial(_logical, all, "and"),
    math.fsum: sum,
    np.fromiter: lambda items, dtype, count=-1: _array(list(items), dtype),
    isinstance: _isinstance,
    **dict.fromkeys((print, warnings.warn), lambda *_, **__: None),  # they would speak of branches never taken
}

# NumPy itself sends these here, from any code.
NUMPY_FUNCTIONS: dict[Any, _Function] = {
    np.where: _where,
    np.select: _select,
    np.piecewise: _piecewise,
    np.interp: tables.interp,
    np.searchsorted: tables.searchsorted,
    np.digitize: lambda x, bins, right=False: tables.searchsorted(bins, x, "left" if right else "right"),
    np.nan_to_num: _nan_to_num,
    np.nansum: partial(_skipping_nan, np.sum, 0.0),
    np.nanmean: lambda a, axis=None: np.nansum(a, axis) / np.sum(~np.isnan(a), axis),
    np.nanmax: partial(_skipping_nan, np.max, -math.inf),
    np.nanmin: partial(_skipping_nan, np.min, math.inf),
    np.count_nonzero: lambda a, axis=None: np.sum(array_of(a) != 0, axis),
    np.isclose: lambda a, b, rtol=1e-5, atol=1e-8, equal_nan=False: abs(np.subtract(a, b)) <= atol + rtol * np.abs(b),
    **dict.fromkeys((np.round, np.around), lambda a, decimals=0: elementwise(partial(round, ndigits=decimals), a)),
    np.sinc: lambda x: where(x == 0, 1.0, np.sin(math.pi * x) / (math.pi * x)),
    np.real: lambda x: x,
    np.argmin: partial(_place_of_best, np.less),
    np.argmax: partial(_place_of_best, np.greater),
    np.sort: _sort,
    np.median: _median,
    np.var: _variance,
    np.std: lambda *arguments, **options: np.sqrt(_variance(*arguments, **options)),
    np.gradient: _gradient,
    np.zeros_like: partial(_like, 0.0),
    np.empty_like: partial(_like, 0.0),
    np.ones_like: partial(_like, 1.0),
    np.full_like: lambda a, fill_value, *arguments, **options: _like(fill_value, a, *arguments, **options),
    np.dot: lambda a, b: as_numpy_would(np.dot, array_of(a), array_of(b)),
    np.linalg.solve: linear_algebra.solve,
    np.linalg.inv: linear_algebra.inverse,
    np.linalg.norm: linear_algebra.norm,
}

_ON_TRACED: dict[Any, _Function] = {
    **{
        function: partial(_math, name)
        for name, function in vars(math).items()
        if _UFUNC_OF_MATH.get(name, name) in UFUNCS and name != "remainder"
    },
    math.log: lambda x, *base: _math("log", x) / _math("log", *base) if base else _math("log", x),
    math.hypot: lambda *sides: _math("sqrt", sum(side * side for side in sides)),
    math.dist: lambda p, q: _math("sqrt", sum((a - b) ** 2 for a, b in zip(p, q, strict=True))),
    math.remainder: lambda x, y: x - y * round(x / y),
    math.fma: lambda x, y, z: x * y + z,
    math.isclose: lambda a, b, rel_tol=1e-9, abs_tol=0.0: _truth(
        abs(a - b) <= _extreme(max, rel_tol * abs(a), rel_tol * abs(b), abs_tol)
    ),
    float: lambda x: as_python(_item(x)),
    int: lambda x: as_python(converted(_item(x), int)),
    bool: _truth,
    len: lambda x: x.size if isinstance(x, Masked) else len(x),
    type: lambda x: (np.float64 if x.is_numpy else float) if isinstance(x, Traced) else type(x),
    bisect.bisect_left: tables.searchsorted,
    bisect.bisect_right: partial(tables.searchsorted, side="right"),
    np.isscalar: lambda x: _isinstance(x, numbers.Real | np.bool_),
    **{kind: partial(converted, dtype=kind) for kind in (np.float64, np.float32, np.int64, np.int32, np.bool_)},
    np.array: _array,
    **dict.fromkeys((np.asarray, np.asanyarray, np.ascontiguousarray), _as_array),
    np.full: _full,
    **NUMPY_FUNCTIONS,
}

_NORMAL: dict[Any, _Function] = {
    "pdf": lambda x, loc=0, scale=1: np.exp(-(((x - loc) / scale) ** 2) / 2) / (scale * math.sqrt(math.tau)),
    "cdf": lambda x, loc=0, scale=1: elementwise(UFUNCS["ndtr"], (x - loc) / scale),
}
_SCIPY: dict[str, _Function] = {
    "interpolate.splev": tables.splev,
    "linalg.solve": linear_algebra.solve,
    "linalg.inv": linear_algebra.inverse,
    "linalg.norm": linear_algebra.norm,
    "signal.square": lambda t, duty=0.5: where(t % math.tau < duty * math.tau, 1.0, -1.0),
    "signal.sawtooth": _sawtooth,
    "special.softmax": _softmax,
    "special.softplus": partial(np.logaddexp, 0),
    "special.logsumexp": _log_sum_exp,
}
