"""What one tracing knows: its formulas, the way it is taking at each branch, and what it must undo."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from odeleap.model.formulas import Formula, number, operator_of
from odeleap.model.validation import OPERATIONS

# Both are tuned: larger ones accept more branching, and take longer to refuse a loop that never ends.
MOST_PATHS = 1024  # through one piece of code: ten independent branches
_MOST_DECISIONS = 1_000_000  # in the whole function
MUTABLE = (list, dict, set, deque, np.ndarray)


class Untraceable(BaseException):
    """No formula can say this. It is no `Exception`, so that the function's own handlers let it through."""

    def __init__(self, advice: str, *needed: Formula) -> None:
        super().__init__(advice)
        self.needed = needed  # the formulas whose numbers would have done
        current().errors.append(self)


def too_many_paths() -> Untraceable:
    return Untraceable(
        f"It is past the limit of {MOST_PATHS:,} ways through branches that cannot be joined. Write a loop that runs "
        "until a value is reached as a formula, such as `t % 24`, and many choices as `np.where`. The branches of a "
        "function are joined one by one only if its source is in a file or a notebook."
    )


@dataclass
class Attempt:
    """One run through a piece of code."""

    plan: list[bool]  # the answers to its first conditions; later ones are true
    began: int
    saved: dict[int, tuple[Any, Any]]  # each object that it changes, and what that held before
    answers: dict[int, tuple[Formula, bool]] = field(default_factory=dict)
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)  # by its answers, low <= symbol < high

    def undo(self) -> None:
        for target, contents in self.saved.values():
            refill(target, contents)


class Trace:
    def __init__(self, fixable: frozenset[str]) -> None:
        self.fixable = fixable  # the parameters that may become constants
        self.attempts: list[Attempt] = []  # from the outermost
        self.errors: list[BaseException] = []
        self.assumptions: list[Formula] = []  # where one is false, the function's result means nothing
        self.handlers = 0  # the number of `try` blocks that are open
        self.has_raised: list[Any] = [False]  # in a list, so that it is undone and joined like any object
        self.copies: dict[int, tuple[Any, Any]] = {}  # the function's objects, and what stands in for them
        self._births: dict[int, tuple[Any, int]] = {}
        self._nodes: dict[tuple[Any, ...], Formula] = {}
        self._shared: set[int] = set()
        self._decisions = 0

    def number(self, value: float) -> Formula:
        known = self._nodes.get(("number", repr(value)))
        return self.shared(number(value)) if known is None else known

    def shared(self, formula: Formula) -> Formula:
        """Return the one node that stands for every formula equal to this one."""
        if id(formula) in self._shared:
            return formula
        operator, operands = operator_of(formula), tuple(map(self.shared, formula.args))
        key = (operator, *map(id, operands)) if operands else (operator, formula.text)
        if key not in self._nodes:
            if any(new is not old for new, old in zip(operands, formula.args, strict=True)):
                formula = Formula(operator, operands)
            self._nodes[key] = formula
            self._shared.add(id(formula))
            self.reserve(0)
        return self._nodes[key]

    def reserve(self, operations: int) -> None:
        if len(self._nodes) + operations > OPERATIONS.most:
            raise Untraceable(f"It is past the limit of {OPERATIONS.most:,} operations. Reduce it, or thin its tables.")

    def decide(self, condition: Formula) -> bool:
        """Say which way to go this time. The innermost attempt is run again for the other."""
        for attempt in self.attempts:
            if id(condition) in attempt.answers:
                return attempt.answers[id(condition)][1]
        if cut := _cut(condition):
            name, edge, is_below = cut
            known = [attempt.ranges[name] for attempt in self.attempts if name in attempt.ranges]
            low, high = known[-1] if known else (-math.inf, math.inf)
            if not low < edge < high:  # earlier answers leave one way, so a schedule has few paths
                return (edge >= high) == is_below
        attempt = self.attempts[-1]
        depth = len(attempt.answers)
        self._decisions += 1
        if depth == MOST_PATHS or self._decisions > _MOST_DECISIONS:
            raise too_many_paths()
        answer = attempt.plan[depth] if depth < len(attempt.plan) else True
        attempt.answers[id(condition)] = (condition, answer)
        if cut:
            attempt.ranges[name] = (low, edge) if answer == is_below else (edge, high)
        return answer

    @property
    def now(self) -> int:
        return len(self._births)

    def born[T](self, target: T) -> T:
        """Note a new object, whose changes the open attempts need not undo."""
        self._births.setdefault(id(target), (target, self.now))
        return target

    def changing[T](self, target: T) -> T:
        """Remember what an object holds, before it is changed."""
        holder: Any = target if isinstance(target, MUTABLE) else getattr(target, "__dict__", None)
        while isinstance(holder, np.ndarray) and isinstance(holder.base, np.ndarray):
            holder = holder.base
        if isinstance(holder, MUTABLE) and (not isinstance(holder, np.ndarray) or holder.flags.writeable):
            _, birth = self._births.get(id(holder), (None, -1))
            for attempt in self.attempts:
                if birth < attempt.began and id(holder) not in attempt.saved:
                    attempt.saved[id(holder)] = (holder, contents_of(holder))
        return target


def _cut(condition: Formula) -> tuple[str, float, bool] | None:
    """Write a comparison of a symbol with a number as `(symbol < edge) == is_below`."""
    if (operator := operator_of(condition)) not in ("less", "less_equal"):
        return None
    is_below = condition.args[0].is_symbol
    variable, bound = condition.args if is_below else condition.args[::-1]
    if not (variable.is_symbol and bound.is_number and math.isfinite(edge := float(bound))):
        return None
    return variable.name, edge if (operator == "less") == is_below else math.nextafter(edge, math.inf), is_below


def contents_of(target: Any) -> Any:
    return np.array(target) if isinstance(target, np.ndarray) else copy(target)


def refill(target: Any, contents: Any) -> None:
    if isinstance(target, np.ndarray):
        np.asarray(target)[...] = contents
    elif isinstance(target, dict):
        target.update(contents)  # it may hold an object's attributes, so it is never empty on the way
        for key in target.keys() - contents.keys():
            del target[key]
    else:
        target.clear()
        (target.update if isinstance(target, set) else target.extend)(contents)


_trace: ContextVar[Trace] = ContextVar("trace")
current = _trace.get


@contextmanager
def tracing(trace: Trace) -> Iterator[None]:
    with _trace.set(trace), np.errstate(all="ignore"):
        yield
