"""The graph's vocabulary. A printer or a transform that meets an operation without a rule stops, and never guesses."""

from collections.abc import Mapping
from enum import StrEnum, auto
from typing import Never


class Op(StrEnum):
    """What a value is. Members are strings because those hash in C; a plain `Enum` would slow every trace."""

    CONSTANT = auto()
    PLACEHOLDER = auto()
    LOAD = auto()  # one element of a buffer
    GATHER = auto()  # one for each lane

    ADD = auto()
    SUB = auto()
    NEG = auto()
    MUL = auto()  # may fuse with an addition, and 0 absorbs anything
    STRICT_MUL = auto()  # exactly IEEE's product
    DIV = auto()
    ABS = auto()
    MIN = auto()
    MAX = auto()
    SQRT = auto()
    FLOOR = auto()

    LT = auto()
    LE = auto()
    EQ = auto()
    NOT = auto()
    AND = auto()
    OR = auto()
    SELECT = auto()

    SHL = auto()
    SHR = auto()  # fills with zeros
    BITCAST = auto()
    CONVERT = auto()

    SPLAT = auto()  # one number in every lane
    ANY_LANE = auto()
    LANE_OF = auto()
    LANE_COUNT = auto()
    LANE_NUMBERS = auto()

    # The C library's functions, by their names there.
    EXP = auto()
    LOG = auto()
    LOG10 = auto()
    POW = auto()
    SIN = auto()
    COS = auto()
    TAN = auto()
    ASIN = auto()
    ACOS = auto()
    ATAN = auto()
    SINH = auto()
    COSH = auto()
    TANH = auto()
    ASINH = auto()
    ACOSH = auto()
    ATANH = auto()
    TGAMMA = auto()


class Effect(StrEnum):
    """What a statement does, with its operands and buffers."""

    STORE = auto()  # (index, value), (buffer,)
    READ_ROWS = auto()  # (rows,), (matrix, array): lane k of array[j] = matrix[rows[k] * array.size + j]
    WRITE_ROWS = auto()  # the reverse, skipping each lane whose row is negative
    REPEAT = auto()  # runs `body` until a LEAVE
    LEAVE = auto()  # (condition,): leaves the innermost REPEAT if it holds
    WHEN = auto()  # (condition,): runs `body` if it holds
    CALL = auto()  # runs `callee` on the operands


INPUTS = frozenset({Op.PLACEHOLDER, Op.LOAD, Op.GATHER})
PRODUCTS = frozenset({Op.MUL, Op.STRICT_MUL})
COMPARISONS = frozenset({Op.LT, Op.LE, Op.EQ})
LOGIC = frozenset({Op.NOT, Op.AND, Op.OR})
TRIGONOMETRIC = frozenset({Op.SIN, Op.COS, Op.TAN})
LIBM = frozenset(
    {Op.EXP, Op.LOG, Op.LOG10, Op.POW, Op.TGAMMA}
    | {*TRIGONOMETRIC, Op.ASIN, Op.ACOS, Op.ATAN}
    | {Op.SINH, Op.COSH, Op.TANH, Op.ASINH, Op.ACOSH, Op.ATANH}
)


class NoRuleError(NotImplementedError):
    """A fault of this library, never of a model."""

    def __init__(self, walk: str, op: Op | Effect) -> None:
        super().__init__(walk, op)

    def __str__(self) -> str:
        walk, op = self.args
        return f"{walk} has no rule for the operation '{op}'"


class Rules[Rule](dict[Op, Rule]):
    """What one walk of the graph does at each operation that it knows."""

    def __init__(self, walk: str, rules: Mapping[Op, Rule]) -> None:
        super().__init__(rules)
        self._walk = walk

    def __missing__(self, op: Op) -> Never:
        raise NoRuleError(self._walk, op)
