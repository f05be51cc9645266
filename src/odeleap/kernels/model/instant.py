"""Questions about one cell at one instant, answered by folding its formulas to constants."""

import math
from collections.abc import Mapping

from odeleap.compiler.values import constant, new_graph
from odeleap.kernels.model.lowering import Scope
from odeleap.model.dependencies import needed_by
from odeleap.model.equations import Equations, State
from odeleap.model.formulas import TIME, Formula, names_in, operator_of

_ENDLESS = 200  # firings in a row. It only picks the names in a message, so it is far below the solver's limit.


def sources_of_nan(equations: Equations, state: State, values: Mapping[str, float]) -> list[str]:
    """Find the operation at which a rate stops being finite. Return the states that it reads, then the other names."""
    rules = {rule.name: rule.formula for rule in equations.rules}
    with new_graph():
        scope = _scope(equations, values)

        def is_broken(formula: Formula) -> bool:
            return not math.isfinite(scope.number(formula).detail)

        def operands(formula: Formula) -> list[Formula]:
            if formula.is_symbol:
                return [rules[formula.name]] if formula.name in rules else []
            if operator_of(formula) == "select":
                return [formula.args[1 if scope.truth(formula.args[0]).detail else 2]]
            return list(formula.args)

        origin = state.rate if is_broken(state.rate) or state.volume is None else state.volume
        while broken := [one for one in operands(origin) if is_broken(one) and not one.is_number]:
            origin = broken[0]
        # Whatever is divided by zero is not to blame.
        if operator_of(origin) == "divide" and scope.number(origin.args[1]).detail == 0:
            origin = origin.args[1]
    read = needed_by(names_in(origin), {name: names_in(formula) for name, formula in rules.items()})
    return [name for name in (*equations.columns, TIME.name, *(p.name for p in equations.parameters)) if name in read]


def endless_events(equations: Equations, values: Mapping[str, float]) -> list[str]:
    """Fire one event, then what it triggers, and so on. Return the events of the first such chain that goes on."""
    events = equations.events
    with new_graph():

        def true_in(scope: Scope) -> list[int]:
            return [k for k, trigger in enumerate(scope.triggers()) if trigger.detail]

        at_first = true_in(_scope(equations, values))
        for first in dict.fromkeys([*at_first, *range(len(events))]):
            now, true, queue = dict(values), at_first, [first]
            for turn, k in enumerate(queue):  # which grows
                if turn == _ENDLESS:
                    return [events[one].name for one in sorted({*queue[_ENDLESS // 2 :]})]
                scope = _scope(equations, now)
                now |= {name: scope.number(formula).detail for name, formula in events[k].assignments}
                was_true, true = true, true_in(_scope(equations, now))
                queue += [one for one in true if one not in was_true]
    return [events[k].name for k in at_first]


def _scope(equations: Equations, values: Mapping[str, float]) -> Scope:
    return Scope(equations, {name: constant(value) for name, value in values.items()}, constant(values[TIME.name]))
