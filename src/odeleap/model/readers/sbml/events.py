"""A model's events."""

from itertools import count
from typing import Any

from odeleap.model.derived import divide, is_number
from odeleap.model.equations import Event
from odeleap.model.formulas import Formula, multiply, number, symbol
from odeleap.model.readers.sbml.mathml import MathReader
from odeleap.model.readers.sbml.quantities import Quantities
from odeleap.model.readers.sbml.refusals import unsupported


def read_events(model: Any, maths: MathReader, quantities: Quantities) -> tuple[Event, ...]:
    taken = {event.getId() for event in model.getListOfEvents()}
    free_names = (name for index in count(1) if (name := f"event{index}") not in taken)
    return tuple(
        _read_event(event, event.getId() or next(free_names), maths, quantities) for event in model.getListOfEvents()
    )


def _read_event(event: Any, name: str, maths: MathReader, quantities: Quantities) -> Event:
    element = f"event '{name}'"
    delay = maths.read(event.getDelay(), element)
    if delay is not None and not is_number(delay, 0):
        raise unsupported(maths.name, "a delay", element, "Store the firing time, and let a second event wait for it.")

    assignments = [
        (quantities.find(assignment.getVariable(), element).name, formula)
        for assignment in event.getListOfEventAssignments()
        if (formula := maths.read(assignment, element)) is not None
    ]
    trigger = event.getTrigger()
    condition = maths.read(trigger, element)
    has_options = condition is not None and event.getLevel() > 2
    return Event(
        name,
        number(0) if condition is None else condition,
        _with_dilutions(assignments, quantities),
        maths.read(event.getPriority(), element),
        true_before_start=trigger.getInitialValue() if has_options else True,
        persistent=trigger.getPersistent() if has_options else True,
        values_from_trigger_time=event.getUseValuesFromTriggerTime(),
    )


def _with_dilutions(assignments: list[tuple[str, Formula]], quantities: Quantities) -> tuple[tuple[str, Formula], ...]:
    """Resizing a compartment keeps amounts. The solver sees to that, except where a rate rule owns a concentration.

    A concentration that the same event assigns is set first, at the old size.
    """
    assigned = dict(assignments)
    diluted = {
        one.name: divide(multiply(assigned.get(one.name, symbol(one.name)), symbol(compartment)), size)
        for compartment, size in assignments
        if quantities.values[compartment].kind == "compartment"
        for one in quantities.values.values()
        if one.concentration_in == compartment and one.rate_rule is not None
    }
    return (*(one for one in assignments if one[0] not in diluted), *diluted.items())
