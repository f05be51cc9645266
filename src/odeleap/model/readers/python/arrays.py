"""Stand-ins for arrays of floats, and how NumPy's functions reach them."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from odeleap.model.readers.python.scalars import Traced, as_number, as_numpy, choose, is_scalar, is_truth
from odeleap.model.readers.python.trace import Untraceable, current
from odeleap.model.readers.python.ufuncs import UFUNCS
lazy from odeleap.model.readers.python.library import NUMPY_FUNCTIONS


class TracedArray(np.ndarray[Any, Any]):
    """An array of `Traced` and plain numbers. NumPy alone would ask each comparison for its truth."""

    def __array_ufunc__(self, ufunc: Any, method: str, /, *inputs: Any, **options: Any) -> Any:
        return trace_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return trace_function(function, arguments, options)

    def __getitem__(self, index: Any) -> Any:
        if _is_mask(index):
            return Masked(self.copy(), index) if np.shape(index) == self.shape else self[_decided(index)]
        return as_numpy(super().__getitem__(_decided(index)))

    def __setitem__(self, index: Any, value: Any) -> None:
        plain = np.asarray(current().changing(self))
        if isinstance(value, Masked) and value.has_mask(index):
            value, is_aligned = value.values, True
        else:
            is_aligned = is_scalar(value)
        if not (plain.size and is_truth(plain.flat[0])):
            value = elementwise(as_number, value)
        if _is_mask(index) and np.shape(index) == self.shape and is_aligned:
            plain[...] = where(index, value, self)
        else:
            plain[_decided(index)] = value

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def astype(self, dtype: Any, *_: Any, **__: Any) -> Any:
        return converted(self, dtype)

    def dot(self, other: Any) -> Any:  # type: ignore[override]
        return np.dot(self, other)

    def argmin(self, axis: Any = None) -> Any:  # type: ignore[override]
        return np.argmin(self, axis)

    def argmax(self, axis: Any = None) -> Any:  # type: ignore[override]
        return np.argmax(self, axis)

    def round(self, decimals: int = 0) -> Any:  # type: ignore[override]
        return np.round(self, decimals)

    def mean(self, axis: Any = None, *_: Any, keepdims: Any = False, **__: Any) -> Any:
        total = self.sum(axis, keepdims=keepdims)
        return total / (self.size // np.size(total))


class Masked(NDArrayOperatorsMixin):
    """`values[mask]`, whose length is not known. What needs the length takes a branch for each element."""

    def __init__(self, values: Any, mask: Any) -> None:
        self.values, self.mask = values, mask

    def has_mask(self, mask: Any) -> bool:
        return _is_mask(mask) and _identity(mask) == _identity(self.mask)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(self.values)[_decided(self.mask)]

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        options.pop("out", None)  # a selection is a copy, so `+=` may make another
        aligned = [one.values if isinstance(one, Masked) and one.has_mask(self.mask) else one for one in inputs]
        if method == "__call__" and all(
            is_scalar(new) or new is not old for new, old in zip(aligned, inputs, strict=True)
        ):
            return Masked(ufunc(*aligned, **options), self.mask)
        return trace_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function in (np.sum, np.mean) and len(arguments) == 1 and not options:
            return getattr(self, function.__name__)()
        return function(*(array_of(one) if isinstance(one, Masked) else one for one in arguments), **options)

    def sum(self) -> Any:
        return np.sum(where(self.mask, self.values, 0.0))

    def mean(self) -> Any:
        return self.sum() / self.size

    @property
    def size(self) -> Any:
        return np.sum(self.mask)

    def __len__(self) -> int:
        return len(array_of(self))

    def __getitem__(self, index: Any) -> Any:
        return array_of(self)[index]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(array_of(self), name)


def array_of(value: Any) -> Any:
    """A new traced array."""
    return current().born(np.array(value, dtype=object)).view(TracedArray)


def traced_in(value: Any) -> Iterator[Traced]:
    if isinstance(value, Traced):
        yield value
    elif isinstance(value, Masked):
        yield from traced_in(value.mask)
    elif isinstance(value, np.ndarray) and value.dtype == object:
        if Traced in set(map(type, np.asarray(value).flat)):
            yield from (one for one in np.asarray(value).flat if isinstance(one, Traced))
    elif isinstance(value, list | tuple):
        for one in value:
            yield from traced_in(one)


def is_traced(value: Any) -> bool:
    return next(traced_in(value), None) is not None


def as_plain(value: Any) -> Any:
    """An ordinary array for one that holds nothing traced."""
    return np.array(value.tolist()).reshape(value.shape) if isinstance(value, TracedArray) else value


def as_traceable(value: Any) -> Any:
    """Let a new array of floats take traced numbers. Arrays of integers and of truths stay as they are."""
    if type(value) is np.ndarray and value.dtype.kind in "fO":
        return value.view(TracedArray) if value.dtype == object else array_of(value)
    return tuple(map(as_traceable, value)) if type(value) is tuple else value


def elementwise(function: Callable[..., Any], *operands: Any) -> Any:
    if all(map(is_scalar, operands)):
        return function(*operands)
    return _new(np.frompyfunc(function, len(operands), 1)(*map(_objects, operands)))


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    return elementwise(lambda *three: as_numpy(choose(*three)), condition, if_true, if_false)


def converted(values: Any, dtype: Any) -> Any:
    match np.dtype(dtype).kind:
        case "i" | "u" | "b" if not is_traced(values):
            return as_plain(values).astype(dtype)
        case "i" | "u":
            return elementwise(lambda x: as_number(x) if is_truth(x) else np.trunc(x), values)
        case "b":
            return values != 0
        case "f" | "O":
            return elementwise(lambda x: as_numpy(as_number(x)) if isinstance(x, Traced) else np.float64(x), values)
    raise Untraceable(f"A model computes with real numbers, not with {np.dtype(dtype)}.")


def trace_ufunc(ufunc: Any, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    (out,) = options.pop("out", (None,))
    mask = options.pop("where", True)
    if method == "at":
        np.frompyfunc(partial(_scalar_ufunc, ufunc), ufunc.nin, 1).at(
            np.asarray(current().changing(inputs[0])), _decided(inputs[1]), *map(_objects, inputs[2:])
        )
        return None
    if mask is not True and method != "__call__":
        inputs = (where(mask, inputs[0], options.get("initial", ufunc.identity)),)
    if not is_traced(inputs):
        result = as_traceable(getattr(ufunc, method)(*map(as_plain, inputs), **options))
    elif ufunc is np.matmul:
        result = _new(np.matmul(*map(_objects, inputs)))
    elif ufunc.__name__ not in UFUNCS:
        advice = f"`{ufunc.__name__}` is not supported. Write it with np.exp, np.log or the like, or tabulate it."
        raise Untraceable(advice, *(one.formula for one in traced_in(inputs)))
    elif method == "__call__":
        result = elementwise(partial(_scalar_ufunc, ufunc), *inputs)
    else:
        options.pop("dtype", None)
        if ufunc is np.add and method != "outer":  # a sum of truths counts them
            inputs = (elementwise(as_number, inputs[0]), *inputs[1:])
        identity = {} if ufunc.identity is None else {"identity": ufunc.identity}
        on_objects = np.frompyfunc(partial(_scalar_ufunc, ufunc), ufunc.nin, 1, **identity)
        if method == "reduce" and options.get("axis", 0) is None and not options.get("keepdims"):
            inputs, options = (_objects(inputs[0]).ravel(),), options | {"axis": 0}
        result = _new(getattr(on_objects, method)(*map(_objects, inputs), **options))
    if mask is not True and method == "__call__":
        result = where(mask, result, math.nan if out is None else out)
    if not isinstance(out, np.ndarray):
        return result
    current().changing(out)[...] = result
    return out


def trace_function(function: Any, arguments: Any, options: Any) -> Any:
    if function in NUMPY_FUNCTIONS:
        return NUMPY_FUNCTIONS[function](*arguments, **options)
    arguments = [array_of(one) if isinstance(one, Traced) else one for one in arguments]
    return as_numpy_would(function, *arguments, **options)


def as_numpy_would(function: Any, *arguments: Any, **options: Any) -> Any:
    """Run NumPy's own code for a function, which mostly works on objects too."""
    return as_traceable(np.empty(0).__array_function__(function, (np.ndarray,), arguments, options))


def _scalar_ufunc(ufunc: Any, *operands: Any) -> Any:
    if Traced not in map(type, operands):
        return ufunc(*operands)
    return as_numpy(UFUNCS[ufunc.__name__](*map(as_numpy, operands)))


def _objects(value: Any) -> Any:
    return np.asarray(value, dtype=object)


def _new(result: Any) -> Any:
    return current().born(result).view(TracedArray) if isinstance(result, np.ndarray) else result


def _is_mask(index: Any) -> bool:
    return isinstance(index, TracedArray | Traced) and is_traced(index) and all(map(is_truth, _objects(index).flat))


def _identity(mask: Any) -> list[Any]:
    return [id(one.formula) if isinstance(one, Traced) else bool(one) for one in _objects(mask).flat]


def _decided(index: Any) -> Any:
    """An index of plain numbers, at the cost of a branch for each one that is traced."""
    if isinstance(index, tuple):
        return tuple(map(_decided, index))
    if not isinstance(index, TracedArray | Traced):
        return index
    plain = _objects(index)
    return plain.astype(bool if plain.size and all(map(is_truth, plain.flat)) else int)[()]
