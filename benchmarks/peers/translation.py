"""A model's rates in another library's terms."""

import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from benchmarks.peers import Unavailable
from odeleap.model.equations import Equations
from odeleap.model.formulas import Formula, operator_of, walk

_CHAINS = {"add": (operator.add, 0.0), "multiply": (operator.mul, 1.0)}
_FUNCTIONS = frozenset("exp log sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh".split())
_HIGHEST_PRODUCT = 16  # of the whole powers that are multiplied out. Tuned: past it, a peer gets its own `pow`


def translate_rates(equations: Equations, given: Mapping[str, Any], library: Any) -> list[Any]:
    """`given` holds the states, the varied parameters and time. All else is folded into constants, as odeleap does.

    `library` is the module whose `exp`, `log` and so on take the given values.
    """
    if any(state.volume is not None for state in equations.states):
        raise Unavailable("changing compartments are not translated")
    definitions = {one.name: one.default for one in equations.parameters}
    definitions |= {rule.name: rule.formula for rule in equations.rules}
    named = dict(given)

    def value_of(formula: Formula) -> Any:
        values: dict[int, Any] = {}
        for node in walk([formula]):
            if node.is_symbol:
                if node.name not in named:
                    named[node.name] = value_of(definitions[node.name])
                values[id(node)] = named[node.name]
            elif node.is_number:
                values[id(node)] = float(node)
            else:
                values[id(node)] = _apply(operator_of(node), [values[id(one)] for one in node.args], library)
        return values[id(formula)]

    return [value_of(state.rate) for state in equations.states]


def _apply(name: str, operands: list[Any], library: Any) -> Any:
    if name in _CHAINS:
        return _gathered(*_CHAINS[name], operands)
    if name == "divide":
        above, below = operands
        return above / below if not isinstance(below, float) else _apply("multiply", [above, 1 / below], library)
    if name == "power":
        return _power(*operands)
    if name not in _FUNCTIONS:
        raise Unavailable(f"{name} is not translated")
    [x] = operands
    return float(getattr(np, name)(x)) if isinstance(x, float) else getattr(library, name)(x)


def _gathered(combine: Callable[[Any, Any], Any], neutral: float, operands: list[Any]) -> Any:
    """Combine the constants first, so that the peer is left no needless work."""
    constant = reduce(combine, (one for one in operands if isinstance(one, float)), neutral)
    rest = [one for one in operands if not isinstance(one, float)]
    return reduce(combine, rest if rest and constant == neutral else [constant, *rest])


def _power(base: Any, exponent: Any) -> Any:
    """Products are faster, and the Taylor series of a general power divides by its base, which may be zero."""
    if not (isinstance(exponent, float) and exponent.is_integer() and 1 <= exponent <= _HIGHEST_PRODUCT):
        return base**exponent
    if exponent == 1:
        return base
    half = _power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half
