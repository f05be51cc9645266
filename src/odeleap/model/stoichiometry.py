"""How much of each state each reaction makes or uses.

It is read off the states' rates as they are written, and not stored beside them. So it cannot disagree with them, a
model's digest covers it, and a model from any saved file has it.
"""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass

from odeleap.model.formulas import Formula, add, multiply, number, operator_of


@dataclass(frozen=True)
class Balance:
    """A row of the stoichiometric matrix. The state's rate is the sum of coefficient * reaction rate, over `size`.

    A coefficient is net, and includes the species' conversion factor. It reads names where that factor or the
    stoichiometry does, and may then vary. `size` is a concentration's compartment. It is 1 for an amount, and for a
    state with a `volume`, whose rate is that of its amount.
    """

    coefficients: frozendict[str, Formula]  # by the reaction's name
    size: Formula


def balance_of(rate: Formula, reactions: Container[str]) -> Balance | None:
    """Read `conversion * (count * reaction + ...) / size`, in which any factor may be absent. None for another form."""
    total, size = rate.args if operator_of(rate) == "divide" else (rate, number(1))
    conversion: list[Formula] = []
    if operator_of(total) == "multiply" and total.args[-1].name not in reactions:
        *conversion, total = total.args
    counts: dict[str, list[Formula]] = defaultdict(list)  # a species can be on both sides of a reaction
    for term in _operands(total, "add"):
        *count, reaction = _operands(term, "multiply")
        if reaction.name not in reactions:
            return None
        counts[reaction.name].append(multiply(*count))
    return Balance(frozendict({name: multiply(*conversion, add(*some)) for name, some in counts.items()}), size)


def _operands(formula: Formula, operator: str) -> tuple[Formula, ...]:
    return formula.args if operator_of(formula) == operator else (formula,)
