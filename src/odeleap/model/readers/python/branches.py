"""Running a piece of code once for each way through its branches, and joining the results into `select`s.

Joining after each small piece keeps independent branches from multiplying. What cannot be joined, such as two
strings or an exception that may be handled, is left to the piece around it, which then runs once for each of them.
"""

import math
import operator
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from odeleap.model.formulas import Formula
from odeleap.model.readers.python.arrays import TracedArray, array_of
from odeleap.model.readers.python.scalars import Traced, choose, is_scalar
from odeleap.model.readers.python.trace import (
    MOST_PATHS,
    Attempt,
    Untraceable,
    contents_of,
    current,
    refill,
    too_many_paths,
)

_UNSET = sentinel("_UNSET")  # a frame's variable cannot be deleted from outside
_differ = np.frompyfunc(operator.is_not, 2, 1)


class _CannotJoin(Exception):
    pass


@dataclass
class _Path:
    answers: list[tuple[Formula, bool]]
    variables: dict[str, Any]
    contents: dict[int, Any]
    error: Exception | None


class Piece:
    """Use it as `for path in Piece(variables): with path: ...`, around code that may set the variables."""

    def __init__(self, variables: MutableMapping[str, Any]) -> None:
        self._trace, self._variables, self._before = current(), variables, dict(variables)
        self._attempt = Attempt([], self._trace.now, {})
        self._paths: list[_Path] = []

    def __iter__(self) -> Iterator[Self]:
        yield self
        while self._paths:
            plan = [answer for _, answer in self._paths[-1].answers]
            while plan and not plan[-1]:
                plan.pop()
            if not plan:
                return self._settle()
            if len(self._paths) == MOST_PATHS:
                raise too_many_paths()
            self._attempt = Attempt([*plan[:-1], False], self._trace.now, self._attempt.saved)
            yield self

    def __enter__(self) -> None:
        self._trace.attempts.append(self._attempt)

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        attempt = self._trace.attempts.pop()
        if isinstance(error, RecursionError):
            raise Untraceable("It calls itself until a value is reached. Write that as a formula.") from error
        if not (attempt.answers or self._paths) or not isinstance(error, Exception | None):
            return False
        variables = {name: value for name, value in self._variables.items() if name.isidentifier()}
        contents = {key: contents_of(target) for key, (target, _) in attempt.saved.items()}
        self._paths.append(_Path(list(attempt.answers.values()), variables, contents, error))
        attempt.undo()
        self._variables.update({name: self._before.get(name, _UNSET) for name in variables})
        return True

    def _settle(self) -> None:
        paths, depth = self._paths, 0
        while True:
            try:
                return self._join(paths, depth)
            except _CannotJoin:
                self._attempt.undo()
            answer = self._trace.decide(paths[0].answers[depth][0])
            paths = [path for path in paths if path.answers[depth][1] == answer]
            depth += 1

    def _join(self, paths: list[_Path], depth: int) -> None:
        tree, errors = [path.answers[depth:] for path in paths], [path.error for path in paths]
        sound = next((path for path in paths if path.error is None), None)
        if len(paths) > 1 and any(errors):
            if self._trace.handlers or sound is None:
                raise _CannotJoin
            # Nothing will handle these, so it is enough to note where they are raised.
            paths = [path if path.error is None else sound for path in paths]
        # Arrays come first, because the other objects may hold them.
        changed = sorted(self._attempt.saved.items(), key=lambda item: not isinstance(item[1][0], np.ndarray))
        for key, (target, before) in changed:
            contents = _joined(tree, [path.contents.get(key, before) for path in paths])
            if isinstance(contents, TracedArray) and target.dtype != object:
                raise _CannotJoin
            refill(target, contents)
        names = dict.fromkeys(name for path in paths for name in path.variables)
        self._variables.update(
            {name: _joined(tree, [one.variables.get(name, _UNSET) for one in paths]) for name in names}
        )
        if paths[0].error:
            raise paths[0].error
        if any(errors):
            self._trace.errors += filter(None, errors)
            flag = self._trace.changing(self._trace.has_raised)
            flag[0] |= _selected(tree, [error is not None for error in errors])


def joined(compute: Callable[[], Any]) -> Any:
    """The value of an expression that may branch."""
    variables: dict[str, Any] = {}
    for path in Piece(variables):
        with path:
            variables["value"] = compute()
    return variables["value"]


type _Tree = Sequence[Sequence[tuple[Formula, bool]]]  # each path's answers, with true before false


def _joined(tree: _Tree, values: Sequence[Any]) -> Any:
    given = [value for value in values if value is not _UNSET]
    if given and all(map(is_scalar, given)):
        return _selected(tree, [math.nan if value is _UNSET else value for value in values])
    first = next(iter(given), _UNSET)
    if all(value is first or (isinstance(first, str) and isinstance(value, str) and value == first) for value in given):
        return first
    values = [first if value is _UNSET else value for value in values]
    if all(isinstance(value, np.ndarray) or is_scalar(value) for value in values):
        return _joined_arrays(tree, values)
    if isinstance(first, list | tuple | dict) and all(
        type(one) is type(first) and len(one) == len(first) for one in values
    ):
        if not isinstance(first, dict):
            items = [_joined(tree, column) for column in zip(*values, strict=True)]
            return current().born(getattr(first, "_make", type(first))(items))
        if type(first) is dict and all(value.keys() == first.keys() for value in values):
            return current().born({key: _joined(tree, [value[key] for value in values]) for key in first})
    raise _CannotJoin


def _joined_arrays(tree: _Tree, values: Sequence[Any]) -> Any:
    first, *others = arrays = [np.asarray(value) for value in values]
    if any(other.shape != first.shape for other in others):
        raise _CannotJoin
    if all(array.dtype != object for array in arrays) and all(np.array_equal(first, other) for other in others):
        return first
    result = array_of(first)
    for index in map(tuple, np.argwhere(np.any([_differ(first, other) for other in others], axis=0))):
        np.asarray(result)[index] = _joined(tree, [array[index] for array in arrays])
    return result


def _selected(tree: _Tree, values: Sequence[Any]) -> Any:
    if all(value is values[0] for value in values):
        return values[0]
    waiting: list[Any] = []  # the values where a condition is true, until those where it is false are known
    for answers, value in zip(tree, values, strict=True):
        for condition, answer in reversed(answers):
            if answer:
                break
            value = choose(Traced(condition), waiting.pop(), value)
        waiting.append(value)
    return waiting[0]
