"""From a model's formulas to values of the graph."""

import math
from collections.abc import Mapping
from functools import reduce
from operator import attrgetter

from odeleap.errors import UnsupportedModelError
from odeleap.ir.values import Operand, Value, binary, constant, equal, floor, libm, select
from odeleap.kernels import elementary
from odeleap.model.equations import Equations
from odeleap.model.formulas import TIME, Formula, operator_of, symbol

_DISCRETE = frozenset(("less", "less_equal", "equal", "floor"))
_LIBM_NAMES = {"power": "pow", "gamma": "tgamma"}
_Task = tuple[Formula, bool]  # a formula, and whether to lower it strictly


class Scope:
    """A model's values at one instant. `bindings` gives the states, and the parameters that are not at their default.

    Strict lowering is IEEE arithmetic as written, with the C library's functions. Fast lowering, for rates,
    regroups products and uses polynomials; it stays strict below comparisons, where the last bit can matter.
    """

    def __init__(
        self,
        equations: Equations,
        bindings: Mapping[str, Value | Formula],
        time: Value,
        lowest_root: Operand = -math.inf,
    ) -> None:
        self._model, self._lowest_root = equations.name, lowest_root
        self._definitions: dict[str, Value | Formula] = {
            **{parameter.name: parameter.default for parameter in equations.parameters},
            **{rule.name: rule.formula for rule in equations.rules},
            **bindings,
            TIME.name: time,
        }
        self._lowered: dict[tuple[int, bool], tuple[Formula, Value]] = {}  # holding the formula keeps its id unique

    def __getitem__(self, name: str) -> Value:
        return self.number(symbol(name))

    def number(self, formula: Formula, strict: bool = True) -> Value:
        return _number(self._lower((formula, strict)))

    def truth(self, formula: Formula) -> Value:
        return _truth(self._lower((formula, True)))

    def _lower(self, root: _Task) -> Value:
        stack, entered = [root], set()
        while stack:
            formula, strict = stack[-1]
            key = (id(formula), strict)
            operands = [] if key in self._lowered else self._operands(formula, strict)
            missing = [task for task in operands if (id(task[0]), task[1]) not in self._lowered]
            if missing and key in entered:
                raise UnsupportedModelError(
                    f"{self._model}: the size of a compartment depends on a concentration inside it, which makes an "
                    "algebraic loop. Give that species as an amount (hasOnlySubstanceUnits)."
                )
            entered.add(key)
            stack += reversed(missing)
            if not missing:
                stack.pop()
                if key not in self._lowered:
                    values = [self._lowered[id(operand), how][1] for operand, how in operands]
                    self._lowered[key] = (formula, self._apply(formula, values, strict))
        return self._lowered[id(root[0]), root[1]][1]

    def _operands(self, formula: Formula, strict: bool) -> list[_Task]:
        if formula.is_Symbol:
            definition = self._definitions[formula.name]
            return [] if isinstance(definition, Value) else [(definition, strict)]
        strict = strict or operator_of(formula) in _DISCRETE
        return [(operand, strict) for operand in formula.args]

    def _apply(self, formula: Formula, operands: list[Value], strict: bool) -> Value:
        match operator := operator_of(formula):
            case "symbol":
                return operands[0] if operands else self._definitions[formula.name]
            case "number":
                return constant(float(formula))
            case "not":
                return ~_truth(operands[0])
            case "and" | "or":
                return binary(operator, *map(_truth, operands))
            case "select":
                return select(_truth(operands[0]), *map(_number, operands[1:]))
        numbers = [_number(operand) for operand in operands]
        fast = None if strict else self._fast(operator, numbers)
        return _strict(operator, numbers) if fast is None else fast

    def _fast(self, operator: str, x: list[Value]) -> Value | None:
        match operator:
            case "multiply":
                return _product(x)
            case "divide":
                return _product([x[0], 1 / x[1]]) if x[1].is_constant() and x[1].detail else None
            case "power":
                return elementary.power(x[0], x[1], self._lowest_root)
            case "exp" | "log" | "tanh":
                return getattr(elementary, operator)(x[0])
            case "log10":
                return elementary.log(x[0]) * (1 / math.log(10))
        return None


def _strict(operator: str, x: list[Value]) -> Value:
    match operator:
        case "add":
            return reduce(lambda total, term: total - -term if term.op == "neg" else total + term, x)
        case "multiply":
            return reduce(lambda product, factor: binary("strict_mul", product, factor), x)
        case "divide":
            return x[0] / x[1]
        case "less":
            return x[0] < x[1]
        case "less_equal":
            return x[0] <= x[1]
        case "equal":
            return equal(*x)
        case "floor":
            return floor(x[0])
        # Kinks are written as comparisons, so that one search finds every kind of switch.
        case "abs":
            return select(x[0] < 0, -x[0], x[0])
        case "min":
            return select(x[0] < x[1], *x)
        case "max":
            return select(x[0] > x[1], *x)
        case "power" if x[1].is_constant(2):
            return binary("strict_mul", x[0], x[0])
    return libm(_LIBM_NAMES.get(operator, operator), *x)


def split_constant(value: Value) -> tuple[float, Value | None]:
    """Write a value as a constant times the rest, if there is a rest."""
    if value.is_constant():
        return value.detail, None
    if value.op == "neg" and not value.meaning:
        factor, rest = split_constant(value.operands[0])
        return -factor, rest
    if value.op == "mul" and value.operands[1].is_constant():
        return value.operands[1].detail, value.operands[0]
    return 1.0, value


def _product(factors: list[Value]) -> Value:
    """Gather the constants, in double precision: a volume of 1e-15 cancels before float32 ever sees it."""
    parts = [split_constant(factor) for factor in factors]
    # Parameters are made before states, so their product comes first and can leave the loop.
    rest = sorted((value for _, value in parts if value is not None), key=attrgetter("serial"))
    coefficient = math.prod(factor for factor, _ in parts)
    return reduce(Value.__mul__, rest, constant(1)) * coefficient


def _number(value: Value) -> Value:
    return select(value, constant(1), 0) if value.type.kind == "bool" else value


def _truth(value: Value) -> Value:
    return value if value.type.kind == "bool" else ~equal(value, 0)
