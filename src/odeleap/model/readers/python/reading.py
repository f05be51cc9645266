"""From a function and its arguments to a model, or to a refusal that says what to write."""

import inspect
import math
import re
import traceback
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from odeleap.errors import InputError, ModelError, OdeleapError
from odeleap.model.equations import Equations, Parameter, State
from odeleap.model.formulas import TIME, Formula, names_in, number, symbol
from odeleap.model.readers.python.arrays import array_of
from odeleap.model.readers.python.branches import joined
from odeleap.model.readers.python.calls import LIBRARIES, callee
from odeleap.model.readers.python.checking import disagreement, flattened
from odeleap.model.readers.python.parameters import Arguments, Leaf, readings
from odeleap.model.readers.python.scalars import Traced, choose, formula_of
from odeleap.model.readers.python.trace import Trace, Untraceable, current, tracing
from odeleap.model.validation import STATES, validated

_TIMES = frozenset("t tt ts time times tau tspan now hour hours day days year years".split())
_STATES = frozenset("y yy ys state states".split())
_GENERAL_ADVICE = "It is called as `f(t, y, ...)`, as by `solve_ivp`, first with symbolic values and then with numbers."
_DISAGREEMENT_ADVICE = (
    "Its result must depend on its arguments alone: not on earlier calls, random draws, the type of a value or an "
    "exception that it catches. To add comparisons, write `1.0 * (t > a) + 1.0 * (t > b)`."
)


def from_function(
    f: Callable[..., Any], initial: Mapping[str, float] | ArrayLike, parameters: Any = None, *, name: str | None = None
) -> Equations:
    """Return the model that `f(t, y, ...)` computes.

    `initial` maps the states' names to their starting values, or is a sequence for states named y0, y1, ...
    `parameters` maps names to defaults, or is a sequence like SciPy's `args`, named from the signature of `f`.
    An array `k` becomes the parameters `k_0`, `k_1`, ...; the fields of a dict or a record keep their names.
    """
    if not callable(f):
        raise InputError(f"The right-hand side must be a function f(t, y, ...), not {type(f).__name__}.")
    name = name or str(getattr(f, "__name__", "function")).strip("<>")
    starts = _starting_values(initial)
    STATES.enforce(len(starts), name)
    signature = inspect.signature(f)
    _check_order(name, signature, starts)
    refusals = []
    for arguments in readings(signature, parameters, starts):
        try:
            equations = _read(f, name, starts, arguments)
        except OdeleapError as refusal:
            refusals.append(refusal)
        else:
            _check_order(name, signature, starts, names_in(*(state.rate for state in equations.states)))
            return equations
    raise refusals[0]


def _starting_values(initial: Any) -> dict[str, float]:
    is_named = isinstance(initial, Mapping)
    try:
        values = np.atleast_1d(list(initial.values()) if is_named else initial).astype(float, casting="same_kind")
    except TypeError, ValueError:
        values = np.empty(0)
    if values.ndim > 1 or not values.size or not np.isfinite(values).all():
        raise InputError(f"`initial` must give one finite number for each state, not {initial!r:.60}.")
    names = map(str, initial) if is_named else (f"y{index}" for index in range(len(values)))
    return dict(zip(names, values.tolist(), strict=True))


def _check_order(name: str, signature: inspect.Signature, states: Collection[str], reads: Collection[str] = ()) -> None:
    """With one state, `f(y, t)` runs as well as `f(t, y)`. Only its names, and what it reads, tell them apart."""
    given = [one.name if one.kind != one.VAR_POSITIONAL else "" for one in signature.parameters.values()]
    first, second = [*(re.split(r"[_\d]", one.lower().strip("_"))[0] for one in given), "", ""][:2]
    if first in _TIMES or second in _STATES or len(given) < 2 or given[1] in states:
        return
    reads_only_time = TIME.name in reads and set(states).isdisjoint(reads)
    if second in _TIMES or given[1] == "_" or first in _STATES or given[0] in states or reads_only_time:
        raise InputError(
            f"{name} seems to take time second, as `odeint` passes it, but is called as f(t, y, ...). "
            f"Swap the first two arguments of {name}, or name the first one `t` if it is time."
        )


def _read(f: Callable[..., Any], name: str, starts: dict[str, float], arguments: Arguments) -> Equations:
    rates, trace = _traced(f, name, starts, arguments)
    states = [State(key, number(start), rate) for (key, start), rate in zip(starts.items(), rates, strict=True)]
    defaults = [
        Parameter(key, number(value))
        for leaf in arguments.leaves.values()
        for key, value in zip(leaf.names, leaf.defaults, strict=True)
    ]
    equations = validated(Equations(name, tuple(states), tuple(defaults)))
    try:
        found = disagreement(f, starts, arguments, rates, trace.assumptions)
    except Exception as error:
        raise _refusal(name, error) from error
    if found is None:
        return equations
    cause = f"Tracing failed{_explained(trace.errors[0])}" if trace.errors else _DISAGREEMENT_ADVICE
    raise ModelError(
        f"{name} cannot be read as a model. At {found.point}, it gives {found.state} the rate {found.expected:.9g}, "
        f"and its traced formula gives {found.got:.9g}. {cause}"
    )


def _traced(
    f: Callable[..., Any], name: str, starts: Collection[str], arguments: Arguments
) -> tuple[list[Formula], Trace]:
    """A count or a table whose numbers the function needs stops being a parameter, and tracing starts again."""
    while True:
        fixable = {key: place for place, leaf in arguments.leaves.items() if leaf.may_be_fixed for key in leaf.names}
        trace = Trace(frozenset(fixable))
        try:
            with tracing(trace):
                return _rates(f, starts, arguments), trace
        except Untraceable as error:
            needed = names_in(*error.needed)
            if not needed or not trace.fixable.issuperset(needed):
                raise _refusal(name, error) from None
            for place in {fixable[key] for key in needed}:
                del arguments.leaves[place]
        except Exception as error:
            for key, text in arguments.texts.items() if isinstance(error, TypeError) else ():
                raise InputError(f"The parameter '{key}' is the text {text!r:.60}. Give a number.") from error
            raise _refusal(name, error) from error


def _rates(f: Callable[..., Any], starts: Collection[str], arguments: Arguments) -> list[Formula]:
    """Where the function raises, its rates are NaN, so that a run fails there too."""
    trace, has_returned = current(), False

    def along_one_path() -> list[Any]:
        nonlocal has_returned
        y = array_of([Traced(symbol(key), is_numpy=True) for key in starts])
        try:
            values = {place: _symbolic(leaf) for place, leaf in arguments.leaves.items()}
            rates = [Traced(formula_of(rate)) for rate in flattened(arguments.call(callee(f), Traced(TIME), y, values))]
            if len(rates) != len(starts):
                raise ModelError(
                    f"It must return one rate for each of its {len(starts)} states, but returns {len(rates)}."
                )
            has_returned = True
            return [choose(trace.has_raised[0], math.nan, rate) for rate in rates]
        except Exception as error:
            if isinstance(error.__cause__, Untraceable):  # NumPy sometimes wraps it in an error of its own
                raise error.__cause__.with_traceback(error.__traceback__) from None
            trace.errors.append(error)
            return [math.nan] * len(starts)
        finally:
            trace.attempts[0].undo()  # no traced value stays in the function's own objects
            trace.attempts[0].saved.clear()
            trace.copies.clear()

    rates = joined(along_one_path)
    if not has_returned:
        raise trace.errors[0]
    return [formula_of(rate) for rate in rates]


def _symbolic(leaf: Leaf) -> Any:
    values = [Traced(symbol(name), isinstance(leaf.given, np.ndarray | np.generic)) for name in leaf.names]
    return array_of(values).reshape(leaf.given.shape) if np.ndim(leaf.given) else values[0]


def _refusal(name: str, error: BaseException) -> ModelError:
    return ModelError(f"{name} cannot be read as a model{_explained(error)}")


def _explained(error: BaseException) -> str:
    """Quote the innermost line of the user's own code, and say what went wrong there."""
    frames = [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in LIBRARIES and line
    ]
    place = ""
    for last in traceback.StackSummary.extract(iter(frames[-1:])):
        place = f" at line {last.lineno}" + (f", `{last.line}`" if last.line else "")
    if isinstance(error, Untraceable | ModelError):
        return f"{place}. {error}"
    return f"{place}. {type(error).__name__}: {str(error).rstrip('.')}. {_GENERAL_ADVICE}"
