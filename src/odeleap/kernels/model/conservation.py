"""Conservation laws: sums of states that no rate changes."""

from collections.abc import Iterable
from dataclasses import dataclass

from odeleap.compiler.values import Value, new_graph
from odeleap.kernels.model.survey import traced_dynamics
from odeleap.kernels.model.terms import Sum, combined, expanded
from odeleap.model.equations import Equations

_DIGITS = 14  # of a weight. A double's last two hold the elimination's rounding, which would spoil whole numbers


@dataclass(frozen=True)
class Law:
    """The sum of weight * state is constant. The `dependent` state has weight 1, and is in no other law."""

    dependent: int
    weights: dict[int, float]


def conservation_laws(equations: Equations, varied: Iterable[str], preference: Iterable[int] = ()) -> list[Law]:
    """The laws that hold between events for any values of the `varied` parameters.

    States early in `preference` become the dependent ones. The laws span the left null space of the rates' terms.
    Unlike `Equations.stoichiometry`, the terms exist without reactions, and leave out a reaction that is switched off.
    """
    with new_graph():
        sums = expanded(traced_dynamics(equations, varied).all_rates)
    order = dict.fromkeys([*preference, *range(len(sums))])
    pivots: list[tuple[Value | None, Sum[Value | None], Sum[int]]] = []
    laws = []
    for state in reversed(order):
        if equations.states[state].volume is not None:
            continue
        terms, weights = sums[state], {state: 1.0}
        for term, pivot_terms, pivot_weights in pivots:
            if term in terms:
                factor = -terms[term] / pivot_terms[term]
                terms, weights = combined(terms, factor, pivot_terms), combined(weights, factor, pivot_weights)
        if terms:
            pivots.append((next(iter(terms)), terms, weights))
        else:
            laws.append(Law(state, {i: float(f"{weights[i]:.{_DIGITS}g}") for i in sorted(weights)}))
    return sorted(laws, key=lambda law: law.dependent)
