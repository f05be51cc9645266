"""libsbml's syntax trees to formulas, with the model's own functions expanded."""

import math
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

import libsbml

from odeleap.errors import ModelError, did_you_mean
from odeleap.model.derived import is_number
from odeleap.model.formulas import TIME, Formula, number, symbol
from odeleap.model.readers.sbml.operators import OPERATORS, Operator
from odeleap.model.readers.sbml.refusals import unsupported
from odeleap.model.validation import CALL_DEPTH, OPERATIONS

_CONSTANTS = {
    libsbml.AST_NAME_TIME: TIME,
    libsbml.AST_NAME_AVOGADRO: number(6.02214179e23),  # the value that SBML fixes
    libsbml.AST_CONSTANT_E: number(math.e),
    libsbml.AST_CONSTANT_PI: number(math.pi),
    libsbml.AST_CONSTANT_TRUE: number(1),
    libsbml.AST_CONSTANT_FALSE: number(0),
}
_RATE_OF_NAMES = ("rateOf", "rate_of")


class _Step(NamedTuple):
    """One node of a tree. A list of them, operands first, is evaluated on a stack."""

    kind: int
    operand_count: int = 0
    name: str = ""
    constant: Formula | None = None


class _Function(NamedTuple):
    arguments: list[str]
    steps: list[_Step]
    expanded_size: int
    depth: int


class MathReader:
    """Reads the formulas of one model. `element` says where a formula stands, for messages."""

    def __init__(self, model: Any, name: str) -> None:
        self.name = name
        self.rates_asked: dict[str, str] = {}  # each `x` of a `rateOf(x)`, and the element that asks
        self._definitions = {one.getId(): one for one in model.getListOfFunctionDefinitions()}
        self._functions: dict[str, _Function] = {}
        self._operations = 0

    def read(self, holder: Any, element: str, local: Mapping[str, Formula] | None = None) -> Formula | None:
        """Return the formula of a libsbml object, or None if either is absent."""
        if holder is None or not holder.isSetMath():
            return None
        steps = _steps(holder.getMath())
        self._operations += self._measure(steps, element, ())[0]
        OPERATIONS.enforce(self._operations, self.name)
        return self._evaluate(steps, local or {}, element)

    def rate_of(self, name: str, element: str) -> Formula:
        self.rates_asked.setdefault(name, element)
        return symbol(rate_name(name))

    def _measure(self, steps: list[_Step], element: str, callers: tuple[str, ...]) -> tuple[int, int]:
        """Return the size and call depth of the steps once expanded, without expanding them."""
        called = [self._function(step.name, element, callers) for step in steps if step.kind == libsbml.AST_FUNCTION]
        depth = max((one.depth + 1 for one in called), default=0)
        CALL_DEPTH.enforce(depth, self.name)
        return len(steps) + sum(one.expanded_size for one in called), depth

    def _function(self, name: str, element: str, callers: tuple[str, ...]) -> _Function:
        if name in callers:
            raise ModelError(f"{self.name}: the function '{name}' calls itself, which SBML does not allow.")
        CALL_DEPTH.enforce(len(callers), self.name)
        if name not in self._functions:
            arguments, steps = self._definition(name, element)
            self._functions[name] = _Function(arguments, steps, *self._measure(steps, element, (*callers, name)))
        return self._functions[name]

    def _definition(self, name: str, element: str) -> tuple[list[str], list[_Step]]:
        definition = self._definitions.get(name)
        if definition is None or definition.getBody() is None:
            hint = did_you_mean(name, self._definitions.keys() - {name})
            raise ModelError(f"{self.name}: {element} calls the function '{name}', which is not defined.{hint}")
        arguments = [definition.getArgument(index).getName() for index in range(definition.getNumArguments())]
        body, annotation = definition.getBody(), definition.getAnnotationString()

        # Tools declare what their level of SBML lacks as a function with a dummy body and an annotation.
        is_dummy = body.isNumber() and math.isnan(body.getValue())
        if len(arguments) == 1 and ("wiki/Derivative" in annotation or (is_dummy and name in _RATE_OF_NAMES)):
            return arguments, [_Step(libsbml.AST_NAME, name=arguments[0]), _Step(libsbml.AST_FUNCTION_RATE_OF, 1)]
        if "sbml.org/annotations/distribution" in annotation:
            raise unsupported(self.name, f"the random draw '{name}'", element, "Make it a parameter, set per cell.")
        if is_dummy:
            raise unsupported(self.name, f"the placeholder function '{name}'", element, "Give it a body besides NaN.")
        return arguments, _steps(body)

    def _evaluate(self, steps: list[_Step], local: Mapping[str, Formula], element: str) -> Formula:
        stack: list[Formula] = []
        for step in steps:
            if step.constant is not None:
                stack.append(step.constant)
            elif step.kind == libsbml.AST_NAME:
                stack.append(local[step.name] if step.name in local else symbol(step.name))
            else:
                build, fewest, most = OPERATORS.get(step.kind) or self._special_operator(step, element)
                if not fewest <= step.operand_count <= most:
                    raise ModelError(f"{self.name}: {element} gives '{step.name}' the wrong number of operands.")
                first = len(stack) - step.operand_count
                stack[first:] = [build(*stack[first:])]
        return stack[0]

    def _special_operator(self, step: _Step, element: str) -> Operator:
        def call(*operands: Formula) -> Formula:
            function = self._functions[step.name]
            return self._evaluate(function.steps, dict(zip(function.arguments, operands, strict=True)), element)

        def rate_of(operand: Formula) -> Formula:
            if not operand.is_symbol or operand == TIME:
                raise unsupported(self.name, "rateOf of a formula", element, "Apply it to one name.")
            return self.rate_of(operand.name, element)

        def delay(operand: Formula, lag: Formula) -> Formula:
            if not is_number(lag, 0):
                raise unsupported(self.name, "a delay", element, "A chain of intermediate states can stand in for it.")
            return operand

        match step.kind:
            case libsbml.AST_FUNCTION:
                count = len(self._functions[step.name].arguments)
                return Operator(call, count, count)
            case libsbml.AST_FUNCTION_RATE_OF:
                return Operator(rate_of)
            case libsbml.AST_FUNCTION_DELAY:
                return Operator(delay, 2, 2)
        if libsbml.AST_DISTRIB_FUNCTION_NORMAL <= step.kind <= libsbml.AST_DISTRIB_FUNCTION_RAYLEIGH:
            raise unsupported(
                self.name, f"the random draw '{step.name}'", element, "Make it a parameter, set per cell."
            )
        raise unsupported(self.name, f"the operator '{step.name}'", element, "Write it with core SBML's operators.")


def rate_name(name: str) -> str:
    return f"rateOf({name})"


def _steps(tree: Any) -> list[_Step]:
    steps, pending = [], [tree]
    while pending:
        node = pending.pop()
        kind = node.getType()
        if kind in _CONSTANTS:
            steps.append(_Step(kind, constant=_CONSTANTS[kind]))
        elif kind == libsbml.AST_REAL_E:  # libsbml would multiply, and make 3e-1 differ from 0.3
            steps.append(
                _Step(kind, constant=number(float(f"{Decimal(repr(node.getMantissa())):f}e{node.getExponent()}")))
            )
        elif kind in (libsbml.AST_INTEGER, libsbml.AST_REAL, libsbml.AST_RATIONAL):
            steps.append(_Step(kind, constant=number(node.getValue())))
        else:
            count = node.getNumChildren()
            steps.append(_Step(kind, count, node.getName() or node.getOperatorName() or ""))
            pending.extend(map(node.getChild, range(count)))
    return steps[::-1]
