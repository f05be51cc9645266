"""Events whose outcome SBML leaves to chance.

Of simultaneous events with equal priority, SBML fires one at random. The solver takes them in the model's order,
which is one fair outcome, except in a model that uses the draw as a source of randomness.
"""

from collections import defaultdict
from itertools import combinations

from odeleap.model.dependencies import Reads, needed_by
from odeleap.model.equations import Equations, Event
from odeleap.model.formulas import TIME, Formula, names_in, operator_of
from odeleap.model.readers.sbml.refusals import unsupported


def refuse_races(equations: Equations, rule_reads: Reads) -> None:
    """Refuse two events that wait for one condition, may tie in priority, and each cancel the other."""
    defaults = {parameter.name: parameter.default for parameter in equations.parameters}
    waiting_for: dict[Formula, dict[str, tuple[Event, Formula]]] = defaultdict(dict)
    for event in equations.events:
        if event.priority is not None and not event.persistent:
            for condition in _conditions(event.trigger):
                waiting_for[condition][event.name] = event, event.priority

    for rivals in waiting_for.values():
        for (one, priority), (other, other_priority) in combinations(rivals.values(), 2):
            cancel = _cancels(one, other, rule_reads) and _cancels(other, one, rule_reads)
            if cancel and _may_tie(priority, other_priority, defaults):
                element = f"events '{one.name}' and '{other.name}'"
                remedy = "Give them different numbers as priorities."
                raise unsupported(equations.name, "a random choice between equal priorities", element, remedy)


def _conditions(trigger: Formula) -> list[Formula]:
    conditions, pending = [], [trigger]
    seen: set[int] = set()
    while pending:
        node = pending.pop()
        if operator_of(node) != "and":
            conditions.append(node)
        elif id(node) not in seen:
            seen.add(id(node))
            pending.extend(node.args)
    return conditions


def _may_tie(one: Formula, other: Formula, defaults: dict[str, Formula]) -> bool:
    if (TIME.name in names_in(one)) != (TIME.name in names_in(other)):
        return False  # they are equal for an instant at most
    first, second = (defaults[each.name] if each.is_symbol and each.name in defaults else each for each in (one, other))
    return not (first.is_number and second.is_number) or float(first) == float(second)


def _cancels(event: Event, victim: Event, rule_reads: Reads) -> bool:
    return not needed_by(names_in(victim.trigger), rule_reads).isdisjoint(target for target, _ in event.assignments)
