"""Formulas on arrays of numbers, with what the solver's operators mean."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np
lazy from scipy import special

from odeleap.model.formulas import ARITY, TRUTHS, Formula, operator_of, walk

_ROUNDING = 2.0**-22  # twice the epsilon of float32, in which the function may keep some of its numbers
_EXACT = (*TRUTHS, "floor", "select", "min", "max", "abs")  # these never round
_OPERATORS: dict[str, Callable[..., Any]] = {name: getattr(np, name, math.nan) for name in ARITY} | {  # type: ignore[assignment]
    "add": lambda *terms: reduce(np.add, terms),
    "multiply": lambda *factors: reduce(np.multiply, factors),
    "min": lambda a, b: np.where(a < b, a, b),
    "max": lambda a, b: np.where(a > b, a, b),
    "select": np.where,
    "and": np.logical_and,
    "or": np.logical_or,
    "not": np.logical_not,
    "gamma": lambda x: special.gamma(x),
}


class Evaluator:
    def __init__(self, formulas: Iterable[Formula]) -> None:
        formulas = list(formulas)
        self.nodes = list(walk(formulas))
        row = {id(node): index for index, node in enumerate(self.nodes)}
        self._results = [row[id(formula)] for formula in formulas]
        self._steps = [(operator_of(node), [row[id(operand)] for operand in node.args]) for node in self.nodes]
        self._numbers = {index: np.float64(float(node)) for index, node in enumerate(self.nodes) if node.is_number}

    def __call__(self, symbols: Mapping[str, Any]) -> Any:
        """A row for each formula, and a column for each point."""
        return self._table(self._values(symbols), symbols)

    def errors(self, symbols: Mapping[str, Any]) -> Any:
        """How far rounding can move each result, also by tipping a comparison."""
        values = self._values(symbols)
        errors: list[Any] = []
        for value, (operator, rows) in zip(values, self._steps, strict=True):
            error = 0.0 if operator in _EXACT else np.where(np.isfinite(value), _ROUNDING * abs(value), 0)
            weight = 1 if operator in _EXACT else 0.5  # a jump or a kink is on one side; a slope is the mean of both
            for place, row in enumerate(rows):
                operands = [values[one] for one in rows]
                for sign in (-1, 1) if np.any(errors[row]) else ():
                    operands[place] = values[row] + sign * errors[row]
                    error = error + distance(_OPERATORS[operator](*operands), value) * weight
            errors.append(np.minimum(error, 1) if operator in TRUTHS else error)
        return self._table(errors, symbols)

    def _values(self, symbols: Mapping[str, Any]) -> list[Any]:
        values: list[Any] = []
        for index, (operator, rows) in enumerate(self._steps):
            if rows:
                values.append(np.asarray(_OPERATORS[operator](*[values[row] for row in rows]), float))
            else:
                values.append(self._numbers[index] if operator == "number" else symbols[self.nodes[index].name])
        return values

    def _table(self, values: list[Any], symbols: Mapping[str, Any]) -> Any:
        table = np.empty((len(self._results), len(next(iter(symbols.values())))))
        for result, row in zip(table, self._results, strict=True):
            result[:] = values[row]
        return table


def distance(a: Any, b: Any) -> Any:
    """Zero between two NaNs, and infinite between NaN and a number."""
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.nan_to_num(abs(a - b), nan=math.inf, posinf=math.inf))
