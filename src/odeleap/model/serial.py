"""A model as plain JSON data, for saved files and as the key of the kernel cache.

Formulas become one table of nodes, operands first: `["symbol", "k"]`, `["number", "0.5"]`, `["divide", 0, 1]`.
Equal nodes are listed once, so the data does not depend on how a reader happened to share them.
"""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, Literal, get_args, get_origin

from odeleap.errors import ModelError
from odeleap.model.equations import Equations, Event, Parameter, Rule, State
from odeleap.model.formulas import ARITY, Formula, add, apply, multiply, number, operator_of, symbol, walk
from odeleap.model.validation import OPERATIONS, dynamic_formulas, validated

_PARTS: dict[str, Any] = {"states": State, "parameters": Parameter, "rules": Rule, "events": Event}
_FORMULA_FIELDS = {"initial", "rate", "default", "formula", "trigger"}
_OPTIONAL_FORMULA_FIELDS = {"volume", "priority"}


def to_data(equations: Equations) -> dict[str, Any]:
    """Return the model as data that `json.dumps` accepts, the same in every process."""
    formulas = [
        *(state.initial for state in equations.states),
        *(parameter.default for parameter in equations.parameters),
        *(rule.formula for rule in equations.rules),
        *(formula for _, formula in dynamic_formulas(equations)),
    ]
    table: dict[tuple[Any, ...], int] = {}
    row_of: dict[int, int] = {}
    row: tuple[Any, ...]
    for node in walk(formulas):
        operator = operator_of(node)
        if operator == "symbol":
            row = (operator, node.name)
        elif operator == "number":
            row = (operator, repr(float(node)))  # as text, because JSON has neither inf nor nan
        else:
            row = (operator, *[row_of[id(operand)] for operand in node.args])
        row_of[id(node)] = table.setdefault(row, len(table))

    data = {"name": equations.name, "time_units": equations.time_units, "nodes": [list(row) for row in table]}
    return data | {
        part: [_convert_formulas(vars(one), lambda node: row_of[id(node)], list) for one in getattr(equations, part)]
        for part in _PARTS
    }


def from_data(data: Any) -> Equations:
    """Rebuild a model from the result of `to_data`. The data is not trusted."""
    try:
        nodes = _read_nodes(_checked(data["nodes"], list))
        parts = {
            part: tuple(_read_record(kind, record, nodes) for record in _checked(data[part], list))
            for part, kind in _PARTS.items()
        }
        equations = Equations(_checked(data["name"], str), time_units=_checked(data["time_units"], str), **parts)
    except (LookupError, TypeError, ValueError) as error:
        raise ModelError(f"The stored model is malformed ({error!r:.200}). Save it again from its source.") from None
    return validated(equations)


def _convert_formulas(record: dict[str, Any], convert: Callable[[Any], Any], sequence: type) -> dict[str, Any]:
    converted = dict(record)
    for key, value in record.items():
        if key in _FORMULA_FIELDS or (key in _OPTIONAL_FORMULA_FIELDS and value is not None):
            converted[key] = convert(value)
        elif key == "assignments":
            converted[key] = sequence(sequence((_checked(target, str), convert(one))) for target, one in value)
    return converted


def _read_nodes(rows: list[Any]) -> dict[int, Formula]:
    OPERATIONS.enforce(len(rows), "The stored model")
    nodes: dict[int, Formula] = {}
    for index, (operator, *operands) in enumerate(rows):
        if operator in ("symbol", "number"):
            (text,) = operands
            _checked(text, str)
            nodes[index] = symbol(text) if operator == "symbol" else number(float(text))
            continue
        arguments = [nodes[_checked(operand, int)] for operand in operands]
        if operator in ("add", "multiply"):
            nodes[index] = add(*arguments) if operator == "add" else multiply(*arguments)
        elif len(arguments) == ARITY[operator]:
            nodes[index] = apply(operator, *arguments)
        else:
            raise ValueError(f"{operator} with {len(arguments)} operands")
    return nodes


def _read_record(kind: Any, record: Any, nodes: dict[int, Formula]) -> Any:
    for field in fields(kind):
        value = record[field.name]
        if field.type in (str, bool):
            _checked(value, field.type)
        elif get_origin(field.type) is Literal and value not in get_args(field.type):
            raise ValueError(f"unknown {field.name} {value}")
    return kind(**_convert_formulas(record, lambda row: nodes[_checked(row, int)], tuple))


def _checked(value: Any, kind: Any) -> Any:
    if type(value) is not kind:
        raise TypeError(f"{type(value).__name__} in place of {kind.__name__}")
    return value
