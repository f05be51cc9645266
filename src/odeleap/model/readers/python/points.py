"""The points at which a function is compared with its formulas. A point is a column: time, states, parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from odeleap.model.formulas import Formula, operator_of
from odeleap.model.readers.python.evaluation import Evaluator

_BISECTIONS = 56  # a few more than the 53 bits of a double
_STEP_ASIDE = 2e-5  # relative. Tuned: less is within the rounding of a switch, and more oversteps narrow windows
_STEP_FROM_ZERO = 1e-6  # of the distance searched, so that a switch at zero gets a step too


def spread(start: Any, states: int, groups: Sequence[int], count: int, random: np.random.Generator) -> Any:
    """The start, and then points ever further from it. `groups` holds the sizes of the arrays of parameters.

    The chances and ranges are tuned. Zeros, negative values and far points reach branches that the start does not, but
    there the function more often raises or overflows, and then nothing is compared.
    """
    decades = np.linspace(0, 3, count) ** 2  # up to nine, and half of the points within about two

    def factors(rows: int, share: float = 1) -> Any:
        return 10 ** (share * decades * random.uniform(-1, 1, (rows, count)))

    def some(rows: int, chance: float) -> Any:
        return (random.random((rows, count)) < 0.5) & (random.random(count) < chance)

    def varied(values: Any, scales: Any, flips: Any) -> Any:
        return np.where(values[:, None] == 0, 1, values[:, None]) * scales * np.where(flips, -1, 1)

    time = np.where(
        random.random(count) < 0.5, random.uniform(0, 10, count) * factors(1)[0], 10 ** random.uniform(-2, 4, count)
    )
    y = varied(start[1 : 1 + states], factors(states) * random.uniform(0.5, 2, (states, count)), some(states, 0.3))
    y[some(states, 0.15)] = 0
    # An array is mostly scaled as a whole, which keeps a table in order.
    defaults, sizes = start[1 + states :], np.array(groups, int)
    scales = np.repeat(factors(len(sizes), 1 / 3), sizes, axis=0)
    apart = varied(defaults, scales * random.uniform(0.5, 2, scales.shape), some(len(defaults), 0.2))
    parameters = np.choose(random.integers(3, size=count), [defaults[:, None], defaults[:, None] * scales, apart])
    points = np.vstack([time * np.where(random.random(count) < 0.05, -1, 1), y, parameters])
    points[:, :2] = start[:, None]  # as it is, and with every state at zero
    points[1 : 1 + states, 1] = 0
    return points


def beside_switches(nodes: Sequence[Formula], names: Sequence[str], points: Any, random: np.random.Generator) -> Any:
    """Points on both sides of each comparison, which also lie inside windows too narrow to be hit by chance."""
    switches = [node for node in nodes if operator_of(node) in ("less", "less_equal")]
    most = 2 * points.shape[1]
    evaluator = Evaluator(switches[index] for index in random.permutation(len(switches))[:most])
    sides = evaluator(dict(zip(names, points, strict=True)))
    crossed = np.flatnonzero((sides != sides[:, :1]).any(axis=1))
    if not len(crossed):
        return points[:, :0]
    near = np.repeat(points[:, :1], len(crossed), axis=1)
    far = points[:, (sides != sides[:, :1]).argmax(axis=1)[crossed]]
    direction = far - near
    for _ in range(_BISECTIONS):
        middle = (near + far) / 2
        is_near = evaluator(dict(zip(names, middle, strict=True)))[crossed, range(len(crossed))] == sides[crossed, 0]
        near, far = np.where(is_near, middle, near), np.where(is_near, far, middle)
    step = _STEP_ASIDE * (abs(far) * np.sign(direction) + _STEP_FROM_ZERO * direction)
    found = np.hstack([far - step, far + step])
    # A branch within a branch needs the time of one point and the states of another.
    mixed = np.take_along_axis(found, random.integers(found.shape[1], size=(len(found), points.shape[1] // 2)), axis=1)
    return np.hstack([found, mixed])
