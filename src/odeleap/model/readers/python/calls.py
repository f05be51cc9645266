"""What a traced function gets when it calls, or reads, something from outside. Nothing shared is patched."""

import builtins
import dis
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial, reduce
from types import BuiltinMethodType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from odeleap.model.formulas import names_in
from odeleap.model.readers.python import tables
from odeleap.model.readers.python.arrays import TracedArray, array_of, as_plain, as_traceable, elementwise, is_traced
from odeleap.model.readers.python.branches import Piece, joined
from odeleap.model.readers.python.library import stand_in
from odeleap.model.readers.python.linear_algebra import matmul
from odeleap.model.readers.python.rewriting import rewritten
from odeleap.model.readers.python.scalars import Traced, is_scalar
from odeleap.model.readers.python.trace import MUTABLE, current

LIBRARIES = frozenset({*sys.stdlib_module_names, "numpy", "scipy", "pandas", "odeleap"})


def callee(function: Any) -> Callable[..., Any]:
    """What to call in place of a function."""
    function = _unwrapped(function)
    if isinstance(function, partial):
        return partial(callee(function.func), *map(_seen, function.args), **function.keywords)
    if isinstance(function, np.vectorize):
        return partial(elementwise, callee(function.pyfunc))
    if hasattr(function, "cache_info") or hasattr(function, "py_func"):  # functools' caches, and Numba
        return callee(getattr(function, "py_func", None) or function.__wrapped__)
    if isinstance(function, FunctionType) and _is_users(function.__globals__.get("__name__")):
        return partial(_call_users, function)
    if isinstance(function, MethodType) and _is_users(function.__module__):
        return partial(callee(function.__func__), function.__self__)
    if _is_users(type(function).__module__) and not isinstance(function, type) and callable(function):
        return partial(callee(type(function).__call__), function)
    if type(function) is type and _is_users(function.__module__) and _has_own_init(function):
        return partial(_construct, function)
    if any(function is one for one in (super, locals, vars, globals, eval, exec)):  # these read their caller's frame
        return function
    if any(function is one for one in (map, reduce, np.apply_along_axis)):
        return lambda first, *rest, **options: function(callee(first), *rest, **options)
    return partial(_call_library, function)


def _is_users(module: str | None) -> bool:
    return (module or "").partition(".")[0] not in LIBRARIES


def _has_own_init(kind: Any) -> bool:
    is_plain = kind.__new__ is object.__new__ and isinstance(kind.__init__, FunctionType)
    return is_plain and _once(kind.__init__.__code__, rewritten) is not None


def _construct(kind: Any, /, *arguments: Any, **options: Any) -> Any:
    instance = object.__new__(kind)
    callee(kind.__init__)(instance, *arguments, **options)
    return instance


def _call_users(function: FunctionType, /, *arguments: Any, **options: Any) -> Any:
    if not isinstance(function.__globals__, _Globals):
        function = _once(function, _private_copy)
    assert isinstance(function.__globals__, _Globals)
    see = function.__globals__.see

    def call() -> Any:
        with _handling() if see is _proxied and _has_handlers(function.__code__) else nullcontext():
            return function(*map(see, arguments), **{key: see(one) for key, one in options.items()})

    # An iterator could not be read again for a second path.
    return call() if any(isinstance(one, Iterator) for one in arguments) else joined(call)


def _has_handlers(code: CodeType) -> bool:
    return dis.opmap["PUSH_EXC_INFO"] in code.co_code[::2]


def _call_library(function: Any, /, *arguments: Any, **options: Any) -> Any:
    arguments, options = tuple(map(_unwrapped, arguments)), {key: _unwrapped(one) for key, one in options.items()}
    owner = getattr(function, "__self__", None)
    if isinstance(function, BuiltinMethodType) and isinstance(owner, MUTABLE):
        current().changing(owner)
    traced = is_traced([*arguments, *options.values()])
    if replacement := stand_in(function, traced):
        return replacement(*arguments, **options)
    from_numpy = isinstance(function, np.ufunc) or str(getattr(function, "__module__", "")).startswith("numpy")
    if traced and from_numpy:
        if np.dtype(options.get("dtype")).kind == "f":
            options.pop("dtype", None)
        if function is np.fill_diagonal or function is np.copyto or function is np.put:
            current().changing(arguments[0])
        return as_traceable(function(*map(_listed, arguments), **options))
    if traced or (isinstance(owner, (*MUTABLE, ModuleType)) and not from_numpy):
        return _seen(function(*arguments, **options))
    return _call_on_numbers(function, arguments, options)


def _call_on_numbers(function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Give a library ordinary arrays, and pass on what it writes to them."""
    lent: list[tuple[TracedArray, Any, Any]] = []

    def lend(value: Any) -> Any:
        if type(value) in (list, tuple) and any(isinstance(one, TracedArray) for one in value):
            return type(value)(map(lend, value))
        if isinstance(value, TracedArray):
            plain = as_plain(value)
            lent.append((value, plain, plain.tobytes()))
            return plain
        return value

    result = function(*map(lend, arguments), **{key: lend(one) for key, one in options.items()})
    for array, plain, before in lent:
        if plain.tobytes() != before:
            array[...] = plain
    return next((array for array, plain, _ in lent if plain is result), as_traceable(result))


def _listed(value: Any) -> Any:
    """NumPy does not look for overrides inside a list."""

    def is_nested(one: Any) -> bool:
        return type(one) in (list, tuple) and all(is_scalar(item) or is_nested(item) for item in one)

    is_array = is_nested(value) and is_traced(value) and all(map(is_scalar, np.array(value, dtype=object).flat))
    return array_of(value) if is_array else value


def _once(original: Any, make: Callable[[Any], Any]) -> Any:
    copies = current().copies
    if id(original) not in copies:
        copies[id(original)] = original, make(original)
    return copies[id(original)][1]


def _seen(value: Any) -> Any:
    """An array of floats from outside may be written to, so the function gets a copy that takes traced numbers."""
    if type(value) is np.ndarray and value.dtype.kind == "f":
        return _once(value, lambda array: array.astype(object).view(TracedArray))
    return value


def _attribute(owner: Any, name: str) -> Any:
    found = getattr(type(owner), name, None)
    return callee(found.fget)(owner) if isinstance(found, property) and found.fget else _seen(getattr(owner, name))


def _item(container: Any, index: Any) -> Any:
    if isinstance(container, dict) and isinstance(index, Traced):
        return _seen(tables.by_key(container, index, lambda: container[math.nan]))  # missing, as the dict takes it
    first, *rest = index if type(index) is tuple and index else (index,)
    is_lookup = isinstance(first, Traced) and not first.is_truth and isinstance(container, list | tuple | np.ndarray)
    if is_lookup and not current().fixable.issuperset(names_in(first.formula)) and tables.holds_numbers(container):
        row = tables.entry(container, first)
        return _item(row, tuple(rest)) if rest else row
    if isinstance(container, np.ndarray) and not isinstance(container, TracedArray) and isinstance(index, TracedArray):
        container = array_of(container)
    return _seen(container[index])


@contextmanager
def _handling() -> Iterator[None]:
    current().handlers += 1
    try:
        yield
    finally:
        current().handlers -= 1


_HOOKS: dict[str, Any] = {
    "<callee>": callee,
    "<attribute>": _attribute,
    "<item>": _item,
    "<matmul>": matmul,
    "<joined>": joined,
    "<handling>": _handling,
    "<piece>": lambda: Piece(sys._getframe(1).f_locals),
    "<changing>": lambda target: current().changing(target),
    "<born>": lambda target: current().born(target),
}


class _Globals(dict[str, Any]):
    """A module's names, as its traced functions see them. What they assign stays here."""

    def __init__(self, real: dict[str, Any], see: Callable[[Any], Any]) -> None:
        imports = {"__import__": lambda *arguments: see(__import__(*arguments))}
        super().__init__(_HOOKS, __name__=real.get("__name__"), __builtins__=vars(builtins) | imports)
        self._real, self.see = real, see

    def __missing__(self, name: str) -> Any:
        return self.see(self._real[name] if name in self._real else vars(builtins)[name])


def _private_copy(function: FunctionType) -> FunctionType:
    code = _once(function.__code__, rewritten)
    see = _seen if code else _proxied
    code = code or function.__code__
    names = _once(function.__globals__, lambda real: {way: _Globals(real, way) for way in (_seen, _proxied)})[see]

    def private(cell: CellType) -> CellType:
        try:
            return CellType(see(cell.cell_contents))
        except ValueError:  # the variable is not set yet
            return CellType()

    closure = tuple(_once(cell, private) for cell in function.__closure__ or ())
    defaults = tuple(map(see, function.__defaults__ or ()))
    keywords = {key: see(value) for key, value in (function.__kwdefaults__ or {}).items()}
    return FunctionType(code, names, function.__name__, defaults, closure, keywords)


class _Proxy:
    """Code without a source cannot be rewritten, so the objects that it is given redirect its calls."""

    __slots__ = ("_target",)

    def __init__(self, target: Any) -> None:
        object.__setattr__(self, "_target", target)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return _proxied(callee(self._target)(*arguments, **options))

    def __getattr__(self, name: str) -> Any:
        return _proxied(_attribute(self._target, name))

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(current().changing(self._target), name, value)

    def __eq__(self, other: object) -> Any:
        return self._target == _unwrapped(other)

    def __hash__(self) -> int:
        return hash(self._target)

    @property
    def dtype(self) -> Any:
        """Lets NumPy read `float` as a type."""
        return np.dtype(self._target)


def _proxied(value: Any) -> Any:
    if type(value) in (list, tuple, dict) and any(map(callable, value.values() if type(value) is dict else value)):
        return {key: _proxied(one) for key, one in value.items()} if type(value) is dict else [*map(_proxied, value)]
    if isinstance(value, type):
        redirects = not issubclass(value, BaseException) and value not in (super, object)
    else:
        module = type(value).__module__
        is_record = (_is_users(module) or module.startswith("scipy.stats")) and not hasattr(value, "__getitem__")
        redirects = callable(value) or isinstance(value, ModuleType) or is_record
    if redirects and not isinstance(value, _Proxy):
        return _Proxy(value)
    return current().changing(value) if type(value) in (list, dict) else _seen(value)


def _unwrapped(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_unwrapped, value))
    return value._target if isinstance(value, _Proxy) else value
