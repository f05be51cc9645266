"""The operations at which a formula jumps, and how a trigger is split into them, for the solver and the guard alike."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from odeleap.compiler.operations import COMPARISONS, Op
from odeleap.compiler.transform import walk
from odeleap.compiler.values import Value, binary, floor

_SWITCHING = COMPARISONS | {Op.FLOOR}


class Decide(Protocol):
    """Makes the value of a comparison or a floor. A kink is a choice between values that meet where it turns."""

    def __call__(self, op: Op, *operands: Value, is_kink: bool = False) -> Value: ...


def at_once(op: Op, *operands: Value, is_kink: bool = False) -> Value:
    return floor(*operands) if op is Op.FLOOR else binary(op, *operands)


class Part(NamedTuple):
    """An inequality or a floor. Unlike an equality, it still shows that it has turned once the moment is past."""

    op: Op
    operands: tuple[Value, ...]


def split(op: Op, operands: tuple[Value, ...]) -> list[Part]:
    """An equality is two halves, a <= b and b <= a. Any other comparison, and a floor, is one part."""
    return [Part(Op.LE, operands), Part(Op.LE, operands[::-1])] if op is Op.EQ else [Part(op, operands)]


def sides_of(triggers: Sequence[Value]) -> Iterator[Value]:
    """For each comparison and floor in the triggers, a value that changes when a cell passes it."""
    for value in walk(triggers):
        if value.op in _SWITCHING:
            part, *other_half = (at_once(op, *operands) for op, operands in split(value.op, value.operands))
            yield part & ~other_half[0] if other_half else part
