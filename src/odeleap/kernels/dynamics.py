"""A model's right-hand side in the graph, built once on placeholders and then evaluated wherever a method asks."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial

from odeleap.ir.derivatives import Gradient, gradients
from odeleap.ir.tracing import Array, Variable
from odeleap.ir.transform import substitute, walk
from odeleap.ir.values import Value, constant, placeholder
from odeleap.kernels.lowering import Scope
from odeleap.kernels.vectors import Space, Vector
from odeleap.model.equations import Equations
from odeleap.model.formulas import Formula, apply, symbol

_LARGEST_UNROLLED_STATES = 12
_LARGEST_UNROLLED_OPERATIONS = 400


class Dynamics:
    """The states divide into the `moving` ones, which a method integrates, and the `held` ones, whose rate is zero.

    Inside, a concentration in a changing compartment is carried as an amount.
    """

    def __init__(self, equations: Equations, parameters: Mapping[str, Value]) -> None:
        self.equations, self._parameters = equations, parameters
        self.time, self._lowest_root = placeholder(), placeholder()
        self.carried = [placeholder() for _ in equations.states]
        bindings: dict[str, Value | Formula] = dict(parameters)
        for state, carried in zip(equations.states, self.carried, strict=True):
            amount = f"<amount of {state.name}>"
            bindings[amount] = carried
            bindings[state.name] = carried if state.volume is None else apply("divide", symbol(amount), state.volume)
        self.scope = Scope(equations, bindings, self.time, self._lowest_root)
        self.all_rates = [self.scope.number(state.rate, strict=False) for state in equations.states]
        self.moving = [i for i, rate in enumerate(self.all_rates) if not rate.is_constant(0)]
        self.rates = [self.all_rates[i] for i in self.moving]
        self.variables = [self.carried[i] for i in self.moving]
        self.held: dict[int, Variable] = {}
        small = len(self.moving) <= _LARGEST_UNROLLED_STATES and len(walk(self.rates)) <= _LARGEST_UNROLLED_OPERATIONS
        self.space = Space(len(self.moving), unrolled=small)

    @cached_property
    def jacobian(self) -> list[Gradient]:
        return gradients(self.rates, self.variables)

    @cached_property
    def time_derivative(self) -> list[Value]:
        return [gradient.get(0, constant(0)) for gradient in gradients(self.rates, [self.time])]

    def at(self, templates: Sequence[Value], t: Value, y: Array | Vector, is_stage: bool = False) -> list[Value]:
        """Evaluate values that were built on the placeholders.

        A method's stages may dip below zero where the solution does not, so there a root of a negative is zero.
        """
        bindings: dict[Value, Callable[[], Value]] = {
            self.time: lambda: t,
            self._lowest_root: lambda: constant(0 if is_stage else -math.inf),
            **{variable: partial(y.__getitem__, k) for k, variable in enumerate(self.variables)},
            **{self.carried[i]: partial(getattr, held, "value") for i, held in self.held.items()},
        }
        return substitute(templates, bindings)

    def enter(self, columns: Sequence[Value], t: Value) -> Array:
        """Take the states as callers see them. Keep the held ones, and return the moving ones."""
        states = self.equations.states
        given = {state.name: value for state, value in zip(states, columns, strict=True)}
        scope = Scope(self.equations, {**self._parameters, **given}, t)
        carried = [given[s.name] * (1 if s.volume is None else scope.number(s.volume)) for s in states]
        held = (i for i, rate in enumerate(self.all_rates) if rate.is_constant(0))
        self.held = {i: Variable(carried[i], shared=not self.space.unrolled) for i in held}
        y = self.space.new()
        for k, i in enumerate(self.moving):
            y[k] = carried[i]
        return y

    def leave(self, t: Value, y: Array) -> list[Value]:
        """Undo `enter`."""
        return self.at([self.scope[state.name] for state in self.equations.states], t, y)
