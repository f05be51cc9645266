"""Units as short text, such as `nmol/l`. They are shown, and never converted."""

import math
from typing import Any

import libsbml

_SYMBOLS = {"mole": "mol", "litre": "l", "liter": "l", "metre": "m", "meter": "m", "second": "s", "gram": "g"}
_PREFIXES = {1e3: "k", 1: "", 0.1: "d", 0.01: "c", 1e-3: "m", 1e-6: "u", 1e-9: "n", 1e-12: "p", 1e-15: "f"}
_SECONDS = {60.0: "min", 3600.0: "h", 86400.0: "d"}
_SIZES = {3.0: "volume", 2.0: "area", 1.0: "length"}


class Units:
    """The units that a model states. Those that it leaves to SBML's defaults are rarely meant, and stay empty."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._defined = {one.getId(): _definition_text(one) for one in model.getListOfUnitDefinitions()}
        self.time = self._default("time")
        self.reaction = _ratio(self._default("extent" if model.getLevel() > 2 else "substance"), self.time)

    def named(self, units: str) -> str:
        return self._defined.get(units, _SYMBOLS.get(units, units))

    def size(self, compartment: Any) -> str:
        quantity = _SIZES.get(compartment.getSpatialDimensionsAsDouble())
        return self.named(compartment.getUnits()) or (self._default(quantity) if quantity else "")

    def amount(self, species: Any) -> str:
        return self.named(species.getSubstanceUnits()) or self._default("substance")

    def concentration(self, species: Any, compartment: Any) -> str:
        is_litres = self._model.getLevel() < 3 and compartment.getSpatialDimensions() == 3
        return _ratio(self.amount(species), self.size(compartment) or ("l" if is_litres else ""))

    def _default(self, quantity: str) -> str:
        if self._model.getLevel() > 2:
            return self.named(getattr(self._model, f"get{quantity.title()}Units")())
        return self._defined.get(quantity, "")


def _ratio(above: str, below: str) -> str:
    if not (above and below):
        return ""
    return f"{above}/({below})" if "/" in below or "*" in below else f"{above}/{below}"


def _definition_text(definition: Any) -> str:
    units = list(definition.getListOfUnits())
    above = "*".join(_unit_text(unit) for unit in units if unit.getExponentAsDouble() > 0)
    below = "*".join(_unit_text(unit) for unit in units if unit.getExponentAsDouble() < 0)
    return _ratio(above or "1", below) or above


def _unit_text(unit: Any) -> str:
    kind, size = libsbml.UnitKind_toString(unit.getKind()), _size(unit)
    if kind == "second" and size in _SECONDS:
        text = _SECONDS[size]
    elif size == 1 or (kind in _SYMBOLS and size in _PREFIXES):
        text = _PREFIXES[size] + _SYMBOLS.get(kind, kind)
    else:
        text = f"({size:g} {_SYMBOLS.get(kind, kind)})"
    power = abs(unit.getExponentAsDouble())
    return text if power == 1 else f"{text}^{power:g}"


def _size(unit: Any) -> float:
    """Tools share it between multiplier and scale as they like: an hour is 3600 and 0, or 3.6 and 3."""
    multiplier = unit.getMultiplier()
    if not math.isfinite(multiplier):
        return multiplier
    digits, _, power = f"{multiplier:.11e}".partition("e")  # twelve digits, which drops a tool's rounding
    return float(f"{digits}e{int(power) + unit.getScale()}")
