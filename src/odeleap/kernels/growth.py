"""Which states can multiply, like a population or an infection, and so come back from however few are left."""

from odeleap.ir.values import new_graph, placeholder
from odeleap.kernels.dynamics import Dynamics
from odeleap.kernels.survey import default_values
from odeleap.kernels.terms import expanded, signs_of
from odeleap.model.equations import Equations


def multiplying_states(equations: Equations) -> set[int]:
    """Those on a loop of production in which some state makes more than it loses by it.

    It holds for any parameters, since a host may change them between calls. A state too many costs only time.
    """
    names = [parameter.name for parameter in equations.parameters if parameter.kind != "compartment"]
    defaults = default_values(equations, names)
    with new_graph():
        free = {name: placeholder() for name in names}
        dynamics = Dynamics(equations, free)
        sums = expanded(dynamics.all_rates)
        signs = signs_of(dynamics.all_rates, dynamics.carried, {free[name] for name in names if defaults[name] <= 0})
    makers: list[set[int]] = [set() for _ in sums]
    gains = []
    for made, terms in enumerate(sums):
        for term, amount in terms.items():
            production = term is not None and (signs[term].plus if amount > 0 else signs[term].minus)
            for maker in production.some if production else ():
                makers[made].add(maker)
                if -sums[maker].get(term, 0) / amount < 1 - 1e-9:
                    gains.append((maker, made))
    loop = _loops(makers)
    growing = {loop[maker] for maker, made in gains if loop[maker] == loop[made]}
    return {state for state, number in enumerate(loop) if number in growing}


def _loops(makers: list[set[int]]) -> list[int]:
    """Number the strongly connected components."""
    from scipy.sparse import coo_array, csgraph

    edges = [(maker, made) for made, some in enumerate(makers) for maker in {made, *some}]
    if not edges:
        return []
    graph = coo_array(([1] * len(edges), tuple(zip(*edges, strict=True))))
    return csgraph.connected_components(graph, connection="strong")[1].tolist()
