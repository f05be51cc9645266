"""The ranges that `odeleap inspect` suggests for a first training."""

import math
from dataclasses import dataclass

from odeleap.model.dependencies import needed_by
from odeleap.model.formulas import names_in
from odeleap.stepping.model import Model

_MOST_VARIED = 3  # enough to show the option, and few enough for a quick first training


@dataclass(frozen=True)
class StartingRanges:
    """A few ranges around the defaults, named like the arguments of `train`."""

    parameters: dict[str, tuple[float, float]]
    initial: dict[str, tuple[float, float]]
    inputs: dict[str, tuple[float, float]]


def starting_ranges(model: Model) -> StartingRanges:
    """Half to twice the default, for some constants, one starting value, and one boundary species as an input."""
    equations = model.equations
    reads = {rule.name: names_in(rule.formula) for rule in equations.rules}
    read = needed_by(names_in(*(state.rate for state in equations.states)), reads)

    def around(values: dict[str, float], most: int) -> dict[str, tuple[float, float]]:
        usable = [(name, value) for name, value in values.items() if value and math.isfinite(value)][:most]
        return {name: (min(value / 2, value * 2), max(value / 2, value * 2)) for name, value in usable}

    def defaults(kind: str) -> dict[str, float]:
        return {p.name: model.parameters[p.name] for p in equations.parameters if p.kind == kind and p.name in read}

    starts = dict(zip(model.states[: len(equations.states)], model.initial_state()[0].tolist(), strict=False))
    return StartingRanges(around(defaults("constant"), _MOST_VARIED), around(starts, 1), around(defaults("species"), 1))
