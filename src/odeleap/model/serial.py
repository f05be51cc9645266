"""A model as plain JSON data: a table of its formulas' nodes, and records that name each formula by its row.

Users' `.leap` files hold this data, and their sweeps hold its digest. So the keys, their order and the order of the
table are fixed, whatever the classes call their fields.
"""

from collections.abc import Callable
from typing import Any

from odeleap.errors import ModelError
from odeleap.model.equations import Equations, Event, Parameter, Rule, State
from odeleap.model.formulas import Formula, from_table, to_table
from odeleap.model.validation import OPERATIONS, dynamic_formulas, validated


def to_data(equations: Equations) -> dict[str, Any]:
    """Return the model as data that `json.dumps` accepts, the same however a reader happened to share nodes."""
    rows, row_of = to_table(
        [
            *(state.initial for state in equations.states),
            *(parameter.default for parameter in equations.parameters),
            *(rule.formula for rule in equations.rules),
            *(formula for _, formula in dynamic_formulas(equations)),
        ]
    )

    def row(formula: Formula | None) -> int | None:
        return None if formula is None else row_of[id(formula)]

    return {
        "name": equations.name,
        "time_units": equations.time_units,
        "nodes": [list(one) for one in rows],
        "states": [
            {
                "name": one.name,
                "initial": row(one.initial),
                "rate": row(one.rate),
                "volume": row(one.volume),
                "label": one.label,
                "units": one.units,
            }
            for one in equations.states
        ],
        "parameters": [
            {"name": one.name, "default": row(one.default), "kind": one.kind, "label": one.label, "units": one.units}
            for one in equations.parameters
        ],
        "rules": [
            {"name": one.name, "formula": row(one.formula), "kind": one.kind, "label": one.label, "units": one.units}
            for one in equations.rules
        ],
        "events": [
            {
                "name": one.name,
                "trigger": row(one.trigger),
                "assignments": [[target, row(formula)] for target, formula in one.assignments],
                "priority": row(one.priority),
                "true_before_start": one.true_before_start,
                "persistent": one.persistent,
                "values_from_trigger_time": one.values_from_trigger_time,
            }
            for one in equations.events
        ],
    }


def from_data(data: Any) -> Equations:
    """Rebuild a model from the result of `to_data`. The data is not trusted."""
    try:
        equations = _read(data)
    except (LookupError, TypeError, ValueError) as error:
        raise ModelError(f"The stored model is malformed ({error!r:.200}). Save it again from its source.") from None
    return validated(equations)


def _read(data: Any) -> Equations:
    OPERATIONS.enforce(len(_checked(data["nodes"], list)), "The stored model")
    nodes = from_table(data["nodes"])

    def formula(row: Any) -> Formula:
        return nodes[_checked(row, int)]

    def optional(row: Any) -> Formula | None:
        return None if row is None else formula(row)

    def state(take: _Take) -> State:
        return State(
            name=_checked(take("name"), str),
            initial=formula(take("initial")),
            rate=formula(take("rate")),
            volume=optional(take("volume")),
            label=_checked(take("label"), str),
            units=_checked(take("units"), str),
        )

    def parameter(take: _Take) -> Parameter:
        return Parameter(
            name=_checked(take("name"), str),
            default=formula(take("default")),
            kind=_one_of(take("kind"), "constant", "species", "compartment"),
            label=_checked(take("label"), str),
            units=_checked(take("units"), str),
        )

    def rule(take: _Take) -> Rule:
        return Rule(
            name=_checked(take("name"), str),
            formula=formula(take("formula")),
            kind=_one_of(take("kind"), "assignment", "reaction", "view"),
            label=_checked(take("label"), str),
            units=_checked(take("units"), str),
        )

    def event(take: _Take) -> Event:
        return Event(
            name=_checked(take("name"), str),
            trigger=formula(take("trigger")),
            assignments=tuple((_checked(target, str), formula(row)) for target, row in take("assignments")),
            priority=optional(take("priority")),
            true_before_start=_checked(take("true_before_start"), bool),
            persistent=_checked(take("persistent"), bool),
            values_from_trigger_time=_checked(take("values_from_trigger_time"), bool),
        )

    return Equations(
        name=_checked(data["name"], str),
        states=_records(data["states"], state),
        parameters=_records(data["parameters"], parameter),
        rules=_records(data["rules"], rule),
        events=_records(data["events"], event),
        time_units=_checked(data["time_units"], str),
    )


type _Take = Callable[[str], Any]  # gives a record's value for a key


def _records[Part](records: Any, read: Callable[[_Take], Part]) -> tuple[Part, ...]:
    """A key that nothing takes is refused, since it may change what the record means."""
    parts = []
    for record in _checked(records, list):
        unread = dict(_checked(record, dict))
        parts.append(read(unread.pop))
        if unread:
            raise ValueError(f"unknown keys {[*unread]}")
    return tuple(parts)


def _checked[T](value: Any, kind: type[T]) -> T:
    if type(value) is not kind:
        raise TypeError(f"{type(value).__name__} in place of {kind.__name__}")
    return value


def _one_of(value: Any, *kinds: str) -> Any:
    if value not in kinds:
        raise ValueError(f"unknown kind {value}")
    return value
