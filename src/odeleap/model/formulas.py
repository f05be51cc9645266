"""The vocabulary of a model's formulas: trees that mean floating-point arithmetic, and are never simplified.

Truth values are the numbers 0 and 1, and any number other than 0 is true.
Formulas can be very deep and share most of their nodes, so nothing here recurses or visits a node twice.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

_UNARY = "not abs floor exp log log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh gamma"
_BINARY = "divide power min max less less_equal equal and or"
ARITY = frozendict(dict.fromkeys(_UNARY.split(), 1) | dict.fromkeys(_BINARY.split(), 2), select=3)
TRUTHS = ("less", "less_equal", "equal", "and", "or", "not")  # the operators that give a truth value

# A node in a table: `("symbol", "k")`, `("number", "0.5")`, or an operator and its operands' rows, `("divide", 0, 1)`.
type Row = tuple[str | int, ...]


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Formula:
    """A node, as the functions below build it. Two are equal if they are written alike, however they share."""

    operator: str
    args: tuple[Formula, ...] = ()
    name: str = ""  # of a symbol
    value: float | None = None  # of a number
    _hash: int = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_hash", hash((self.operator, self.args, self.text)))

    @property
    def is_symbol(self) -> bool:
        return self.operator == "symbol"

    @property
    def is_number(self) -> bool:
        return self.operator == "number"

    @property
    def text(self) -> str:
        """A symbol's name or a number's digits. As text, NaN equals itself and JSON can hold it."""
        return self.name if self.value is None else repr(self.value)

    def __float__(self) -> float:
        if self.value is None:
            raise TypeError(f"{self} is not a number")
        return self.value

    def __repr__(self) -> str:
        return f"<{self.operator} {self.text or ', '.join(one.text or one.operator for one in self.args)}>"

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if self is other or not isinstance(other, Formula) or self._hash != other._hash:
            return self is other
        _, row_of = to_table([self, other])
        return row_of[id(self)] == row_of[id(other)]

    def __reduce__(self) -> tuple[Any, ...]:
        rows, _ = to_table([self])
        return _root_of, (rows,)


@cache
def symbol(name: str) -> Formula:
    """One node serves every use of a name."""
    return Formula("symbol", name=name)


# No reader accepts this as an id, so it cannot clash with a value that a model calls `time`.
TIME = symbol("<time>")


def number(value: float) -> Formula:
    """A formula has only one zero: `-0` and `0` give the same model, and the same digest."""
    return Formula("number", value=float(value) or 0.0)


def add(*terms: Formula) -> Formula:
    return _chain("add", terms, empty=0)


def multiply(*factors: Formula) -> Formula:
    return _chain("multiply", factors, empty=1)


def negate(formula: Formula) -> Formula:
    return multiply(number(-1), formula)


def apply(operator: str, *operands: Formula) -> Formula:
    """Apply one of the operators in `ARITY`. `select` takes a condition, its value if true, and the other."""
    if ARITY.get(operator) != len(operands):
        raise ValueError(f"{operator} with {len(operands)} operands")
    return Formula(operator, operands)


def operator_of(formula: Formula) -> str:
    """Return 'symbol', 'number', 'add', 'multiply' or a key of `ARITY`. The operands are `formula.args`."""
    return formula.operator


def walk(formulas: Iterable[Formula]) -> Iterator[Formula]:
    """Yield every node once, operands first."""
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
    return list(dict.fromkeys(node.name for node in walk(formulas) if node.is_symbol))


def to_table(formulas: Iterable[Formula]) -> tuple[list[Row], dict[int, int]]:
    """Return a row for each node, operands first, and the row of each node by its `id`. Equal nodes have one row."""
    table: dict[Row, int] = {}
    row_of: dict[int, int] = {}
    for node in walk(formulas):
        row: Row = (node.operator, *[row_of[id(one)] for one in node.args]) if node.args else (node.operator, node.text)
        row_of[id(node)] = table.setdefault(row, len(table))
    return list(table), row_of


def from_table(rows: Iterable[Sequence[Any]]) -> dict[int, Formula]:
    """Return the formula of each row. Raise `LookupError` or `ValueError` for a malformed one."""
    nodes: dict[int, Formula] = {}
    for index, row in enumerate(rows):
        match row:
            case ["symbol", str(name)]:
                nodes[index] = symbol(name)
            case ["number", str(digits)]:
                nodes[index] = number(float(digits))
            case [str(operator), *earlier] if all(type(one) is int for one in earlier):
                operands = [nodes[one] for one in earlier]
                chain = {"add": add, "multiply": multiply}.get(operator)
                nodes[index] = chain(*operands) if chain else apply(operator, *operands)
            case _:
                raise ValueError(f"node {index}")
    return nodes


def _root_of(rows: list[Row]) -> Formula:
    return from_table(rows)[len(rows) - 1]


def _chain(operator: str, operands: tuple[Formula, ...], empty: float) -> Formula:
    if len(operands) < 2:
        return operands[0] if operands else number(empty)
    return Formula(operator, operands)
