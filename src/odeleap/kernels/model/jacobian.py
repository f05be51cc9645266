"""The kernel that shows a caller the Jacobian with which the stiff methods work."""

from collections.abc import Iterable
from dataclasses import dataclass

from odeleap.compiler.program import Program
from odeleap.compiler.values import Kind, Value, new_graph
from odeleap.kernels.batch import Layout
from odeleap.kernels.model.dynamics import Dynamics
from odeleap.kernels.model.evaluation import trace_observation
from odeleap.kernels.model.lowering import Scope
from odeleap.kernels.model.survey import traced_dynamics
from odeleap.model.equations import Equations
from odeleap.model.formulas import TIME


@dataclass(frozen=True)
class JacobianKernel:
    """It is called like `ObserveKernel`, and writes the entries that `sparsity` lists.

    For a species in a changing compartment, both the rate and the variable are those of its amount.
    """

    layout: Layout
    real: Kind = "f64"
    vectors: int = 1

    def trace(self, equations: Equations) -> Program:
        def entries(scope: Scope) -> list[Value]:
            dynamics, t = Dynamics(equations, {name: scope[name] for name in self.layout.varied}), scope[TIME.name]
            y = dynamics.enter([scope[state.name] for state in equations.states], t)
            return list(dynamics.jacobian_at(t, y).values())

        return trace_observation(equations, self.layout, entries)


def sparsity(equations: Equations, varied: Iterable[str]) -> list[tuple[int, int]]:
    """The row and the column, among all the states, of each entry that is not always zero."""
    with new_graph():
        dynamics = traced_dynamics(equations, varied)
        return [(dynamics.moving[i], dynamics.moving[j]) for i, row in enumerate(dynamics.jacobian) for j in row]
