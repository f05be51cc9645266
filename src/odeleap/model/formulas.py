"""The vocabulary of a model's formulas: SymPy trees that are never simplified.

SymPy's own rules are those of exact complex algebra (`1/0` is `zoo`, `(-8)**(1/3)` is complex), and a model
means floating-point arithmetic. So formulas are built only by the functions here, which evaluate nothing.
Truth values are the numbers 0 and 1, and any number other than 0 is true.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import sympy

type Formula = Any  # a sympy.Expr; SymPy ships no types

# No reader accepts this as an id, so it cannot clash with a value that a model calls `time`.
TIME = sympy.Symbol("<time>")

_UNARY = "not abs floor exp log log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh gamma"
_BINARY = "divide power min max less less_equal equal and or"
ARITY = dict.fromkeys(_UNARY.split(), 1) | dict.fromkeys(_BINARY.split(), 2) | {"select": 3}
_FUNCTIONS = {name: sympy.Function(name) for name in ARITY}


def symbol(name: str) -> Formula:
    return sympy.Symbol(name)


def number(value: float) -> Formula:
    return sympy.Float(float(value))


def add(*terms: Formula) -> Formula:
    return _chain(sympy.Add, terms, empty=0)


def multiply(*factors: Formula) -> Formula:
    return _chain(sympy.Mul, factors, empty=1)


def negate(formula: Formula) -> Formula:
    return multiply(number(-1), formula)


def apply(operator: str, *operands: Formula) -> Formula:
    """Apply one of the operators in `ARITY`. `select` takes a condition, its value if true, and the other."""
    return _node(_FUNCTIONS[operator], operands)


def operator_of(formula: Formula) -> str:
    """Return 'symbol', 'number', 'add', 'multiply' or a key of `ARITY`. The operands are `formula.args`."""
    if formula.is_Symbol:
        return "symbol"
    if formula.is_Number:
        return "number"
    if formula.is_Add:
        return "add"
    return "multiply" if formula.is_Mul else formula.func.__name__


def walk(formulas: Iterable[Formula]) -> Iterator[Formula]:
    """Yield every node once, operands first. Formulas share nodes and can be deep, so this never recurses."""
    seen: set[int] = set()
    pending = [(formula, False) for formula in reversed(list(formulas))]
    while pending:
        node, expanded = pending.pop()
        if expanded:
            yield node
        elif id(node) not in seen:
            seen.add(id(node))
            pending.append((node, True))
            pending.extend([(operand, False) for operand in reversed(node.args)])


def names_in(*formulas: Formula) -> list[str]:
    """Return the names that the formulas read, in order of appearance. `TIME.name` may be one."""
    return list(dict.fromkeys(node.name for node in walk(formulas) if node.is_Symbol))


def _chain(kind: Any, operands: tuple[Formula, ...], empty: float) -> Formula:
    if len(operands) < 2:
        return operands[0] if operands else number(empty)
    node = _node(kind, operands)
    node.is_commutative = True
    return node


def _node(kind: Any, operands: tuple[Formula, ...]) -> Formula:
    # SymPy's own constructors look in a cache, which compares whole trees recursively.
    node = sympy.Basic.__new__(kind, *operands)
    hash(node)  # remembered by the node, so hashing a deep formula later does not recurse either
    return node
