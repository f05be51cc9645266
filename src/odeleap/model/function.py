"""A model from the right-hand side that a SciPy user already has."""

import inspect
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from odeleap.errors import InputError, ModelError
from odeleap.model import tracing
from odeleap.model.equations import Equations, Parameter, State
from odeleap.model.formulas import TIME, Formula, number, symbol
from odeleap.model.tracing import Traced, formula_of, traced_array
from odeleap.model.validation import STATES, validated

_TIMES = ("t", "_t", "time", "times")
_GENERAL_ADVICE = "It is called as `f(t, y, ...)` with symbolic values, and may use arithmetic and NumPy functions."


def from_function(
    f: Callable[..., Any],
    initial: Mapping[str, float] | ArrayLike,
    parameters: Mapping[str, ArrayLike] | Sequence[ArrayLike] | None = None,
    *,
    name: str | None = None,
) -> Equations:
    """Call `f(t, y, ...)` once with symbolic values, and return the model that it computes.

    `initial` maps the states' names to their starting values, or is a sequence for states named y0, y1, ...
    `parameters` maps names to defaults, or is a sequence like SciPy's `args`, named from the signature of `f`.
    An array `k` becomes the parameters `k_0`, `k_1`, ...
    """
    if not callable(f):
        raise InputError(f"The right-hand side must be a function f(t, y, ...), not {type(f).__name__}.")
    name = name or str(getattr(f, "__name__", "function")).strip("<>")
    starts = _starting_values(initial)
    STATES.enforce(len(starts), name)
    signature = inspect.signature(f)
    first, second = [*(argument.lower() for argument in signature.parameters), "", ""][:2]
    if second in _TIMES and first not in _TIMES:
        raise InputError(
            f"{name} takes time second, as `odeint` passes it, but is called as f(t, y, ...). "
            f"Swap the first two arguments of {name}."
        )
    given = _named_parameters(signature, () if parameters is None else parameters)

    defaults: list[Parameter] = []
    arguments = {}
    for key, value in given.items():
        values = _numbers(value, f"The parameter '{key}'")
        names = ["_".join((key, *map(str, index))) for index in np.ndindex(values.shape)]
        defaults += [Parameter(one, number(default)) for one, default in zip(names, values.flat, strict=True)]
        arguments[key] = traced_array([symbol(one) for one in names]).reshape(values.shape)[()]

    by_keyword = isinstance(parameters, Mapping) and _takes_keywords(signature, list(given))
    positional = [Traced(TIME), traced_array([symbol(key) for key in starts])]
    if by_keyword:
        rates = _trace(f, name, positional, arguments)
    else:
        rates = _trace(f, name, [*positional, *arguments.values()], {})
    if len(rates) != len(starts):
        raise ModelError(f"{name} must return one rate for each of its {len(starts)} states, but returns {len(rates)}.")
    states = [State(key, number(start), rate) for (key, start), rate in zip(starts.items(), rates, strict=True)]
    return validated(Equations(name, tuple(states), tuple(defaults)))


def _numbers(value: Any, subject: str) -> np.ndarray[Any, Any]:
    try:
        return np.asarray(value).astype(float, casting="same_kind")
    except TypeError, ValueError:
        raise InputError(f"{subject} must be a real number or an array of them, not {value!r:.60}.") from None


def _starting_values(initial: Any) -> dict[str, float]:
    is_named = isinstance(initial, Mapping)
    values = np.atleast_1d(_numbers(list(initial.values()) if is_named else initial, "`initial`"))
    if values.ndim > 1 or not values.size or not np.isfinite(values).all():
        raise InputError(f"`initial` must give one finite number for each state, not {initial!r:.60}.")
    names = map(str, initial) if is_named else (f"y{index}" for index in range(len(values)))
    return dict(zip(names, values.tolist(), strict=True))


def _named_parameters(signature: inspect.Signature, parameters: Any) -> dict[str, Any]:
    if isinstance(parameters, Mapping):
        return {str(key): value for key, value in parameters.items()}
    if isinstance(parameters, str) or not np.iterable(parameters):
        raise InputError(f"`parameters` must be a mapping or a sequence, such as ({parameters!r},).")
    values = list(parameters)
    kinds = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    names = [key for key, one in signature.parameters.items() if one.kind in kinds][2:]
    return {names[index] if index < len(names) else f"p{index}": value for index, value in enumerate(values)}


def _takes_keywords(signature: inspect.Signature, names: list[str]) -> bool:
    """One shared name is enough: a misspelt name must fail, and not let the others slip out of order."""
    return any(
        one.kind == one.VAR_KEYWORD or (key in names and one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY))
        for key, one in signature.parameters.items()
    )


def _trace(f: Callable[..., Any], name: str, positional: list[Any], keywords: dict[str, Any]) -> list[Formula]:
    try:
        result = f(*positional, **keywords)
        return [formula_of(rate) for rate in np.asarray(result, dtype=object).flat]
    except Exception as error:
        # NumPy sometimes wraps the advice in an error of its own.
        advice = next((one for one in (error, error.__cause__) if isinstance(one, ModelError)), None)
        cause = advice or f"{type(error).__name__}: {str(error).rstrip('.')}. {_GENERAL_ADVICE}"
        raise ModelError(f"{name} cannot be read as a model{_place(error)}. {cause}") from error


def _place(error: Exception) -> str:
    """Quote the innermost line of the user's own code."""
    ours = (__file__, tracing.__file__, *np.__path__)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)]
    if not frames:
        return ""
    return f" at line {frames[-1].lineno}" + (f", `{frames[-1].line}`" if frames[-1].line else "")
