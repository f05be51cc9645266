"""The arguments that follow `t` and `y`, and the model's parameters that are found in them."""

import dataclasses
import inspect
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from copy import copy
from types import SimpleNamespace
from typing import Any

import numpy as np

from odeleap.errors import InputError

type Place = tuple[Any, ...]  # an argument's name, and then keys within it


@dataclasses.dataclass(frozen=True)
class Leaf:
    """A number or an array among the arguments."""

    names: list[str]
    given: Any

    @property
    def defaults(self) -> Any:
        return np.ravel(self.given).astype(float)

    @property
    def may_be_fixed(self) -> bool:
        """Whether it may be a count or a table, rather than a value to vary."""
        return not isinstance(self.given, float | np.floating)


class Arguments:
    def __init__(self, values: dict[str, Any], by_keyword: bool, states: Collection[str]) -> None:
        self._values, self._by_keyword = values, by_keyword
        found: dict[Place, Any] = {}
        self._rebuilt(lambda place, value: found.setdefault(place, value))
        # A field goes by its own name, unless that is taken.
        short = {place: _short_name(place) for place in found}
        uses = Counter([*short.values(), *states])
        self.leaves: dict[Place, Leaf] = {}
        for place, value in found.items():
            name = short[place] if uses[short[place]] == 1 else "_".join(map(str, place))
            self.leaves[place] = Leaf(["_".join((name, *map(str, at))) for at in np.ndindex(np.shape(value))], value)

    @property
    def texts(self) -> dict[str, str]:
        return {name: value for name, value in self._values.items() if isinstance(value, str)}

    def call(self, f: Callable[..., Any], t: Any, y: Any, values: Mapping[Place, Any]) -> Any:
        """Call `f` with other values for some leaves."""
        arguments = self._rebuilt(values.get)
        return f(t, y, **arguments) if self._by_keyword else f(t, y, *arguments.values())

    def fit(self, signature: inspect.Signature) -> bool:
        try:
            self.call(signature.bind, 0, 0, {})
        except TypeError:
            return False
        return True

    def _rebuilt(self, replace: Callable[[Place, Any], Any]) -> dict[str, Any]:
        return {name: _rebuilt(value, (name,), replace) for name, value in self._values.items()}


def readings(signature: inspect.Signature, parameters: Any, states: Collection[str]) -> list[Arguments]:
    """The ways in which `parameters` can be meant, from the likeliest: as the arguments, or as the only one."""
    kinds = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    names = [key for key, one in signature.parameters.items() if one.kind in kinds][2:]
    if parameters is None:
        return [Arguments({}, False, states)]
    whole = Arguments({names[0] if names else "p": parameters}, False, states)
    if isinstance(parameters, Mapping):
        values = {str(key): value for key, value in parameters.items()}
        if _takes_keywords(signature, values):
            return [Arguments(values, True, states)]
    elif np.iterable(parameters) and not isinstance(parameters, str):
        values = {names[index] if index < len(names) else f"p{index}": one for index, one in enumerate(parameters)}
    elif _fields(parameters) is not None:
        return [whole]
    else:
        raise InputError(f"`parameters` must be a mapping or a sequence, such as ({parameters!r},).")
    apart = Arguments(values, False, states)
    return [one for one in (apart, whole)[: 1 + bool(values)] if one.fit(signature)] or [apart]


def _takes_keywords(signature: inspect.Signature, names: Collection[str]) -> bool:
    """One shared name is enough: a misspelt name must fail, and not let the others slip out of order."""
    return any(
        one.kind == one.VAR_KEYWORD or (key in names and one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY))
        for key, one in list(signature.parameters.items())[2:]
    )


def _short_name(place: Place) -> str:
    last_name = max(index for index, key in enumerate(place) if isinstance(key, str))
    return "_".join(map(str, place[last_name:]))


def _fields(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    return vars(value) if isinstance(value, SimpleNamespace) else None


def _rebuilt(value: Any, place: Place, replace: Callable[[Place, Any], Any]) -> Any:
    """A copy with each number or array replaced. Anything else, such as a spline or a name, is passed as it is."""
    if (fields := _fields(value)) is not None:
        fields = {key: _rebuilt(one, (*place, key), replace) for key, one in fields.items()}
        if not isinstance(value, Mapping):
            return value.__replace__(**fields)  # a dataclass computes its other fields again
        result = copy(value) if isinstance(value, dict) else {}
        result.update(fields)
        return result
    if isinstance(value, int | float | np.integer | np.floating | np.bool_):
        return replace(place, value)
    if (array := _real_array(value)) is not None:
        return replace(place, array)
    if type(value) in (list, tuple):
        return type(value)(_rebuilt(one, (*place, index), replace) for index, one in enumerate(value))
    return value


def _real_array(value: Any) -> Any:
    labels = value.keys() if hasattr(value, "keys") else ()  # pandas, read by name
    is_nested = isinstance(value, list | tuple) and any(_fields(one) is not None for one in value)
    if callable(value) or is_nested or any(isinstance(label, str) for label in labels):
        return None
    try:
        array = np.array(value)
    except TypeError, ValueError:
        return None
    return array if array.dtype.kind in "biuf" else None
