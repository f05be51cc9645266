"""Conservation laws: sums of states that no rate changes."""

from collections.abc import Iterable
from dataclasses import dataclass

from odeleap.ir.transform import walk
from odeleap.ir.values import Value, new_graph
from odeleap.kernels.lowering import split_constant
from odeleap.kernels.survey import traced_dynamics
from odeleap.model.equations import Equations

_CANCELLED = 1e-11
_Sum = dict[object, float]


@dataclass(frozen=True)
class Law:
    """The sum of weight * state is constant. The `dependent` state has weight 1, and is in no other law."""

    dependent: int
    weights: dict[int, float]


def conservation_laws(equations: Equations, varied: Iterable[str], preference: Iterable[int] = ()) -> list[Law]:
    """The laws that hold between events for any values of the `varied` parameters.

    Each rate is expanded into constants times nonlinear terms, which recovers the stoichiometry and does the
    same for rate rules. States early in `preference` become the dependent ones.
    """
    with new_graph():
        sums = _expanded(traced_dynamics(equations, varied).all_rates)
    order = dict.fromkeys([*preference, *range(len(sums))])
    pivots: list[tuple[object, _Sum, _Sum]] = []
    laws = []
    for state in reversed(order):
        if equations.states[state].volume is not None:
            continue
        terms: _Sum = sums[state]
        weights: _Sum = {state: 1.0}
        for term, pivot_terms, pivot_weights in pivots:
            if term in terms:
                factor = -terms[term] / pivot_terms[term]
                terms, weights = _combined(terms, factor, pivot_terms), _combined(weights, factor, pivot_weights)
        if terms:
            pivots.append((next(iter(terms)), terms, weights))
        else:
            laws.append(Law(state, {i: float(f"{weights[i]:.14g}") for i in range(len(sums)) if i in weights}))
    return sorted(laws, key=lambda law: law.dependent)


def _expanded(rates: list[Value]) -> list[_Sum]:
    sums: dict[Value, _Sum] = {}
    for value in walk(rates, into=lambda one: not one.meaning):
        factor, rest = split_constant(value)
        if value.op in ("add", "sub") and not value.meaning:
            left, right = value.operands
            sums[value] = _combined(sums[left], 1 if value.op == "add" else -1, sums[right])
        else:
            sums[value] = _combined({}, factor, {rest: 1.0} if rest is None or rest is value else sums[rest])
    return [sums[rate] for rate in rates]


def _combined(first: _Sum, factor: float, second: _Sum) -> _Sum:
    total = dict(first)
    for key, weight in second.items():
        total[key] = total.get(key, 0.0) + factor * weight
        if abs(total[key]) <= _CANCELLED * abs(factor * weight):
            del total[key]
    return total
