"""Pure values: interned nodes that fold constants as they are built."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any, Literal, NamedTuple

import numpy as np
import numpy.typing as npt

type Kind = Literal["bool", "i8", "i32", "i64", "f32", "f64"]
type Operand = Value | float

DTYPES: dict[Kind, npt.DTypeLike] = {"i8": np.int8, "i32": np.int32, "i64": np.int64, "f32": np.float32, "f64": float}
BITS: dict[Kind, int] = {"bool": 1, "i8": 8, "i32": 32, "i64": 64, "f32": 32, "f64": 64}
SAME_WIDTH: dict[Kind, Kind] = {"f32": "i32", "i32": "f32", "f64": "i64", "i64": "f64"}


class Type(NamedTuple):
    kind: Kind
    varying: bool  # one element for each lane, or one for all of them

    @property
    def is_real(self) -> bool:
        return self.kind in ("f32", "f64")


INDEX = Type("i32", varying=False)


class Value:
    """One node. Equal computations are the same object, so `==` is identity and `equal` compares contents."""

    __slots__ = ("depth", "detail", "meaning", "op", "operands", "serial", "type")

    def __init__(self, op: str, type: Type, operands: tuple[Value, ...] = (), detail: Any = None, depth: int = -1):
        self.op, self.type, self.operands = op, type, operands
        self.detail = detail  # a constant's number, a load's buffer, a call's function
        self.serial = next(_graph.get().serials)
        # 0 if it reads something of the kernel's body, 1 if something of a routine, -1 if neither.
        self.depth: int = max([depth, *(operand.depth for operand in operands)])
        # Set where this node approximates a function, so that analyses see `exp(x)` and not its polynomial.
        self.meaning: tuple[str, tuple[Value, ...]] | None = None

    def __bool__(self) -> bool:
        raise TypeError("a traced value has no truth while tracing; use `select` or `when`")

    def __add__(self, other: Operand) -> Value:
        return binary("add", self, other)

    def __sub__(self, other: Operand) -> Value:
        return binary("sub", self, other)

    def __rsub__(self, other: Operand) -> Value:
        return binary("sub", other, self)

    def __mul__(self, other: Operand) -> Value:
        return binary("mul", self, other)

    def __truediv__(self, other: Operand) -> Value:
        return binary("div", self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return binary("div", other, self)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Value:
        return self.operands[0] if self.op == "neg" else node("neg", self.type, self)

    def __abs__(self) -> Value:
        return node("abs", self.type, self)

    def __lt__(self, other: Operand) -> Value:
        return binary("lt", self, other)

    def __le__(self, other: Operand) -> Value:
        return binary("le", self, other)

    def __gt__(self, other: Operand) -> Value:
        return binary("lt", other, self)

    def __ge__(self, other: Operand) -> Value:
        return binary("le", other, self)

    def __and__(self, other: Operand) -> Value:
        return binary("and", self, other)

    def __or__(self, other: Operand) -> Value:
        return binary("or", self, other)

    def __invert__(self) -> Value:
        return self.operands[0] if self.op == "not" else node("not", self.type, self)

    def __lshift__(self, bits: int) -> Value:
        return binary("shl", self, bits)

    def __rshift__(self, bits: int) -> Value:
        return binary("shr", self, bits)

    def is_constant(self, number: float | None = None) -> bool:
        return self.op == "const" and number in (None, self.detail)


class _Graph:
    def __init__(self, real: Kind) -> None:
        self.real = real
        self.nodes: dict[tuple[Any, ...], Value] = {}
        self.serials = count()


_graph: ContextVar[_Graph] = ContextVar("graph")


@contextmanager
def new_graph(real: Kind = "f64") -> Iterator[None]:
    """Build values in a graph of their own, where a bare Python float has the kind `real`."""
    token = _graph.set(_Graph(real))
    try:
        yield
    finally:
        _graph.reset(token)


def real_type() -> Type:
    return Type(_graph.get().real, varying=True)


def constant(number: float, type: Type | None = None) -> Value:
    """A real constant keeps double precision until it is printed, so folding never rounds to float32."""
    type = type or real_type()
    number = float(number) if type.is_real else int(number)
    return _intern((repr(number), type), "const", type, (), number)


def truth(holds: bool) -> Value:
    return constant(holds, Type("bool", varying=True))


def placeholder(type: Type | None = None, depth: int = -1) -> Value:
    """A value that stands for an argument, or for something that `substitute` puts in later."""
    return Value("leaf", type or real_type(), depth=depth)


def _intern(key: tuple[Any, ...], op: str, type: Type, operands: tuple[Value, ...], detail: Any) -> Value:
    nodes = _graph.get().nodes
    if key not in nodes:
        nodes[key] = Value(op, type, operands, detail)
    return nodes[key]


def _gamma(x: float) -> float:
    try:
        return math.gamma(x)
    except OverflowError, ValueError:
        return math.inf if x >= 0 else math.nan


_IN_NUMPY = "exp log log10 pow sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh".split()
_LIBM: dict[str, Callable[..., Any]] = {name: getattr(np, name) for name in _IN_NUMPY} | {"tgamma": _gamma}

_FOLDS: dict[str, Callable[..., Any]] = {
    **{op: getattr(operator, op) for op in ("add", "sub", "mul", "neg", "abs", "lt", "le", "eq")},
    "strict_mul": operator.mul,
    "div": np.divide,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "min": lambda a, b: a if a < b else b,
    "max": lambda a, b: a if a > b else b,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.not_,
    "splat": lambda a: a,
    "convert": lambda a: a,
}


def node(op: str, type: Type, *operands: Value, detail: Any = None) -> Value:
    fold = _LIBM[detail] if op == "call" else _FOLDS.get(op)
    if fold and all(operand.op == "const" for operand in operands):
        with np.errstate(all="ignore"):
            return constant(fold(*(operand.detail for operand in operands)), type)
    return _intern((op, type, operands, detail), op, type, operands, detail)


def coerce(operand: Operand, type: Type) -> Value:
    if not isinstance(operand, Value):
        return constant(operand, type)
    if operand.type == type:
        return operand
    if operand.type.kind != type.kind or operand.type.varying:
        raise TypeError(f"{operand.type} where {type} is needed")
    return node("splat", type, operand)


def _unify(*operands: Operand, varying: bool = False) -> list[Value]:
    types = [operand.type for operand in operands if isinstance(operand, Value)]
    kind = types[0].kind if types else real_type().kind
    type = Type(kind, varying or any(one.varying for one in types))
    return [coerce(operand, type) for operand in operands]


_COMMUTATIVE = ("add", "mul", "strict_mul", "and", "or", "eq")
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "strict_mul": 1, "div": 1, "or": 0, "min": math.inf, "max": -math.inf}
COMPARISONS = ("lt", "le", "eq")


def binary(op: str, left: Operand, right: Operand) -> Value:
    """`mul` may fuse with an addition, and 0 absorbs anything; `strict_mul` is exactly IEEE's product."""
    a, b = _unify(left, right)
    if op in _COMMUTATIVE and (a.op == "const", a.serial) > (b.op == "const", b.serial):
        a, b = b, a
    if b.op == "const":
        if b.detail == _NEUTRAL.get(op):
            return a
        if op in ("mul", "and") and b.detail == 0:
            return b
        if op in ("and", "or") and b.type.kind == "bool":
            return a if op == "and" else b
        if op in ("mul", "strict_mul") and b.detail == -1 and b.type.is_real:
            return -a
    return node(op, Type("bool", a.type.varying) if op in COMPARISONS else a.type, a, b)


def select(condition: Value, if_true: Operand, if_false: Operand) -> Value:
    a, b = _unify(if_true, if_false, varying=condition.type.varying)
    if condition.op == "const":
        return a if condition.detail else b
    if a is b:
        return a
    return node("select", a.type, coerce(condition, Type("bool", a.type.varying)), a, b)


def number_of(value: Value) -> Value:
    """A truth value as 1 or 0, and a number as it is."""
    return select(value, constant(1), 0) if value.type.kind == "bool" else value


def equal(a: Operand, b: Operand) -> Value:
    return binary("eq", a, b)


def differ(a: Value, b: Value) -> Value:
    """NaN differs from nothing."""
    return ~equal(a, b) if a.type.kind == "bool" else (a < b) | (a > b)


def minimum(a: Operand, b: Operand) -> Value:
    """The smaller, and `b` if either is NaN."""
    return binary("min", a, b)


def maximum(a: Operand, b: Operand) -> Value:
    """The larger, and `b` if either is NaN."""
    return binary("max", a, b)


def sqrt(x: Value) -> Value:
    return node("sqrt", x.type, x)


def floor(x: Value) -> Value:
    return node("floor", x.type, x)


def is_finite(x: Value) -> Value:
    return abs(x) < math.inf


def libm(function: str, *operands: Operand) -> Value:
    """Call the C library's double-precision function, once for each lane."""
    arguments = _unify(*operands, varying=True)
    return node("call", arguments[0].type, *arguments, detail=function)


def convert(x: Value, kind: Kind) -> Value:
    """Convert between kinds of number. Reals round towards zero, and must fit."""
    return x if x.type.kind == kind else node("convert", Type(kind, x.type.varying), x)


def to_real(x: Value) -> Value:
    return coerce(convert(x, real_type().kind), real_type())


def bitcast(x: Value) -> Value:
    """Read a real's bits as an integer, or the other way."""
    return node("bitcast", Type(SAME_WIDTH[x.type.kind], x.type.varying), x)


def any_lane(mask: Value) -> Value:
    type = Type("bool", varying=False)
    return constant(mask.detail, type) if mask.op == "const" else node("any", type, coerce(mask, Type("bool", True)))


def lane_of(x: Value, lane: Value) -> Value:
    return node("lane", Type(x.type.kind, varying=False), x, lane)


def lane_count() -> Value:
    """The number of lanes, which only a back end knows."""
    return node("lanes", INDEX)


def lane_numbers() -> Value:
    return node("iota", Type("i32", varying=True))
