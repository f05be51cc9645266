"""The kernel that keeps the amounts in a compartment when a caller changes its size."""

from collections.abc import Iterable
from dataclasses import dataclass

from odeleap.compiler.program import Program
from odeleap.compiler.values import Kind, Value
from odeleap.kernels.batch import Layout
from odeleap.kernels.model.evaluation import trace_observation
from odeleap.kernels.model.lowering import Scope
from odeleap.model.equations import Equations
from odeleap.model.formulas import TIME, Formula, apply, multiply, number, symbol
from odeleap.model.resizing import Resizing


@dataclass(frozen=True)
class DilutionKernel:
    """Writes what each of `resizing.names` is after a change. It is called like `ObserveKernel`, on the old values.

    Each cell's parameters are followed by the new values of the `changed` names. As in an event, a concentration that
    is changed too is set first, at the old size.
    """

    varied: tuple[str, ...]
    changed: tuple[str, ...]
    resizing: Resizing
    real: Kind = "f64"
    vectors: int = 1

    @property
    def layout(self) -> Layout:
        return Layout((*self.varied, *(f"<new {name}>" for name in self.changed)), "f64")

    def trace(self, equations: Equations) -> Program:
        return trace_observation(equations, self.layout, lambda before: self._diluted(equations, before))

    def _diluted(self, equations: Equations, before: Scope) -> list[Value]:
        def scope(new: Iterable[str], more: dict[str, Value | Formula]) -> Scope:
            old = {name: before[name] for name in (*equations.columns, *self.varied)}
            return Scope(equations, old | {name: before[f"<new {name}>"] for name in new} | more, before[TIME.name])

        at_old_sizes = scope((name for name in self.changed if name not in self.resizing.causes), {})
        # These are formulas, since one compartment's size may read a concentration in another.
        diluted: dict[str, Value | Formula] = {}
        for name, compartment in self.resizing.species:
            value = diluted[name] = before[f"<new {name}>"] if name in self.changed else at_old_sizes[name]
            if compartment:
                old_size, undiluted = f"<old {compartment}>", f"<undiluted {name}>"
                factor = _ratio(symbol(old_size), symbol(compartment))
                diluted |= {old_size: before[compartment], undiluted: value, name: multiply(symbol(undiluted), factor)}
        after = scope(self.changed, diluted)
        return [after[name] for name in self.resizing.names]


def _ratio(old: Formula, new: Formula) -> Formula:
    return apply("select", apply("equal", old, new), number(1), apply("divide", old, new))
