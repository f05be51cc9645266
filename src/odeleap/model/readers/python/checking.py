"""The comparison of traced formulas with the function itself, called on numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from odeleap.model.formulas import TIME, Formula, names_in
from odeleap.model.readers.python.evaluation import Evaluator, distance
from odeleap.model.readers.python.parameters import Arguments
from odeleap.model.readers.python.points import beside_switches, spread

# Tuned: more points find rarer disagreements, and each costs a call of the function. A large one gets fewer.
_MOST_POINTS, _FEWEST_POINTS = 256, 24
_OPERATIONS_IN_ALL = 1_000_000
# A relative gap below this passes with no bound on its rounding. Tuned: a smaller one computes that bound more often.
_SURELY_EQUAL = 1e-9
# Relative moves of a point, by some last bits to each side. The first and the last are the point itself.
_NUDGES = 2.0**-50 * np.array([0, 1, -2, 3, -4, 5, -6, 7, -8, 0])
_NOISE_MARGIN = 10  # so few samples miss the worst rounding. Tuned: more accepts noisier functions, and larger faults
_MOST_SHOWN = 8  # values of a point, in a message


@dataclass(frozen=True)
class Disagreement:
    state: str
    point: str
    expected: float
    got: float


def disagreement(
    f: Callable[..., Any],
    starts: dict[str, float],
    arguments: Arguments,
    rates: Sequence[Formula],
    assumptions: Sequence[Formula],
) -> Disagreement | None:
    """Find a point where `f` gives a finite rate, and the formulas another.

    Raise what `f` does if it always fails, or if it misspells a name anywhere.
    """
    leaves = arguments.leaves.values()
    names = [TIME.name, *starts, *(name for leaf in leaves for name in leaf.names)]
    start = np.concatenate([[0], list(starts.values()), *(leaf.defaults for leaf in leaves)])
    evaluator, random = Evaluator(rates), np.random.default_rng(0)
    count = min(max(_OPERATIONS_IN_ALL // len(evaluator.nodes), _FEWEST_POINTS), _MOST_POINTS)

    def symbols(points: Any) -> dict[str, Any]:
        return dict(zip(names, points, strict=True))

    function = _OnNumbers(f, arguments, len(starts))
    with np.errstate(all="ignore"):
        points = spread(start, len(starts), [len(leaf.names) for leaf in leaves], count, random)
        points = np.hstack([points, beside_switches(evaluator.nodes, names, points, random)])
        is_meant = Evaluator(assumptions)(symbols(points)).all(axis=0)
        is_meant[0] = True  # the start
        points = points[:, is_meant]
        expected = function(points)
        if len(function.failures) == points.shape[1]:
            raise function.failures[0]
        for error in filter(_is_misspelling, function.failures):
            raise error
        got = np.hstack(
            [evaluator(symbols(part)) for part in np.array_split(points, points.shape[1] // count + 1, axis=1)]
        )
        gaps = np.where(np.isfinite(expected), distance(expected, got), 0)
        doubtful = np.flatnonzero((gaps > _SURELY_EQUAL * abs(expected)).any(axis=0))
        for first in range(0, len(doubtful), count):
            columns = doubtful[first : first + count]
            wrong = gaps[:, columns] > evaluator.errors(symbols(points[:, columns])) + np.finfo(float).tiny
            for column, rows in zip(columns, wrong.T, strict=True):
                if rows.any():
                    rows &= gaps[:, column] > function.noise(points[:, column])
                for row in np.flatnonzero(rows).tolist():
                    point = _described(symbols(points[:, column]), rates[row], list(starts)[row])
                    return Disagreement(list(starts)[row], point, expected[row, column], got[row, column])
    return None


def _is_misspelling(error: Exception) -> bool:
    """Other exceptions may only mean that the point is outside the function's domain."""
    return type(error) is NameError or (isinstance(error, AttributeError) and isinstance(error.obj, ModuleType))


class _OnNumbers:
    """The function, called as `solve_ivp` calls it. Where it raises or is complex, it has no rates to compare."""

    def __init__(self, f: Callable[..., Any], arguments: Arguments, states: int) -> None:
        self._f, self._arguments, self._states = f, arguments, states
        self._leaves = [(place, leaf, leaf.defaults) for place, leaf in arguments.leaves.items()]
        self.failures: list[Exception] = []

    def __call__(self, points: Any) -> Any:
        rates = np.full((self._states, points.shape[1]), np.nan)
        for column, point in enumerate(points.T):
            try:
                rates[:, column] = self._at(point)
            except Exception as error:
                self.failures.append(error)
        return rates

    def noise(self, point: Any) -> Any:
        """The function's own rounding, which shows where it changes with the last bits of its arguments.

        One that gives two answers at the same point is not rounding, and gets no allowance.
        """
        nearby = self(point[:, None] * (1 + _NUDGES))
        scatter = np.nan_to_num(abs(np.diff(nearby)), nan=0).max(axis=1)
        return np.where(nearby[:, 0] == nearby[:, -1], _NOISE_MARGIN * scatter, 0)

    def _at(self, point: Any) -> Any:
        values, first = {}, 1 + self._states
        for place, leaf, defaults in self._leaves:
            numbers = point[first : first + len(defaults)]
            first += len(defaults)
            if not np.array_equal(numbers, defaults):
                is_python = not isinstance(leaf.given, np.ndarray | np.generic)
                values[place] = numbers.item() if is_python else numbers.reshape(leaf.given.shape).copy()[()]
        rates = self._arguments.call(self._f, point[0], point[1 : 1 + self._states].copy(), values)
        return np.array(flattened(rates)).astype(float, casting="same_kind").reshape(self._states)


def flattened(rates: Any) -> list[Any]:
    """What a right-hand side returns, as a list. A rate may be an array of one element."""
    values = np.asarray(rates, dtype=object).flat
    return [one.item() if isinstance(one, np.ndarray) and one.size == 1 else one for one in values]


def _described(point: dict[str, Any], rate: Formula, state: str) -> str:
    names = list(dict.fromkeys([TIME.name, state, *names_in(rate), *point]))
    shown = [f"{'t' if name == TIME.name else name} = {point[name]:.9g}" for name in names[:_MOST_SHOWN]]
    return ", ".join(shown) + (", ..." if len(names) > _MOST_SHOWN else "")
