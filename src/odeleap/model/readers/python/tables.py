"""Tables and splines as balanced trees of comparisons, at which the solver finds their knots."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
lazy from scipy import interpolate

from odeleap.model.readers.python.arrays import array_of, where
from odeleap.model.readers.python.branches import joined
from odeleap.model.readers.python.scalars import Traced, is_scalar
from odeleap.model.readers.python.special import polynomial
from odeleap.model.readers.python.trace import Untraceable, current

_MOST_KNOTS = 20_000  # tuned: every knot becomes code, so a longer table compiles for longer


def holds_numbers(rows: Any) -> bool:
    return len(rows) > 0 and all(map(is_scalar, np.asarray(rows, dtype=object).flat))


def entry(rows: Any, index: Any) -> Any:
    """`rows[index]`."""
    count = len(rows)
    index = where(index < 0, index + count, index)
    found = _lookup(index, range(1, count), array_of(rows).__getitem__)
    return _within(index, 0, count - 1, found, IndexError)


def by_key(entries: dict[Any, Any], key: Any, otherwise: Callable[[], Any]) -> Any:
    """`entries[key]`, as in a schedule of doses by day."""

    def find() -> Any:
        for known, value in entries.items():
            if is_scalar(known) and key == known:
                return value
        return otherwise()

    return joined(find) if isinstance(key, Traced) else entries[key] if key in entries else otherwise()


def searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    knots = _increasing(a)
    return _for_each(v, lambda x: _lookup(x, knots, lambda piece: piece, ties_go_left=side == "left"))


def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Any:
    values = array_of(fp).astype(float)  # differences of unsigned integers would wrap round
    if period is not None:
        period = abs(float(period))
        phases = np.asarray(xp, float) % period
        order = np.argsort(phases)
        knots = np.concatenate([phases[order[-1:]] - period, phases[order], phases[order[:1]] + period])
        return interp(np.remainder(x, period), knots, values[[order[-1], *order, order[0]]])
    knots = _increasing(xp)
    if len(knots) != len(values):
        raise ValueError("fp and xp are not of the same length")
    ends = (values[0] if left is None else left, values[-1] if right is None else right)
    return _for_each(x, lambda one: _filled(one, knots[0], knots[-1], _lines(one, knots, values), *ends))


def splev(x: Any, tck: Any, der: int = 0, ext: int = 0) -> Any:
    if isinstance(tck, interpolate.BSpline):
        return _spline(tck, x, der)
    knots, coefficients, degree = tck
    spline = interpolate.BSpline(np.asarray(knots, float), np.asarray(coefficients, float), degree)
    return _for_each(x, partial(_fitpack, spline, np.unique(spline.t[degree : len(knots) - degree]), degree, der, ext))


def interpolator(function: Any) -> Callable[..., Any] | None:
    """The stand-in for one of SciPy's interpolating objects."""
    if isinstance(function, interpolate.interp1d):
        return lambda x: _for_each(x, partial(_interp1d, function), function.axis)
    if isinstance(function, interpolate.PPoly | interpolate.BPoly | interpolate.BSpline):
        return partial(_spline, function)
    if isinstance(function, interpolate.UnivariateSpline):
        return partial(_univariate, function)
    return None


def _interp1d(table: Any, x: Any) -> Any:
    knots, values, kind = table.x.astype(float), np.moveaxis(table.y, table.axis, 0), table._kind
    if kind == "spline":
        found = np.reshape(_spline(table._spline, x), values.shape[1:])[()]
    elif kind == "linear":
        found = _lines(x, knots, values)
    else:
        edges = {"previous": knots[1:], "next": knots[:-1]}.get(kind, knots[:-1] / 2 + knots[1:] / 2)
        found = _lookup(x, edges, values.__getitem__, ties_go_left=kind in ("nearest", "next"))
    if table.bounds_error:
        return _within(x, knots[0], knots[-1], found, ValueError)
    if table._extrapolate:
        return found
    ends = (
        np.broadcast_to(np.ravel(end), np.size(found)) for end in (table._fill_value_below, table._fill_value_above)
    )
    return _filled(x, knots[0], knots[-1], found, *(end.reshape(np.shape(found))[()] for end in ends))


def _spline(spline: Any, x: Any, nu: int = 0, extrapolate: Any = None) -> Any:
    if isinstance(spline, interpolate.BSpline):
        degree, knots = spline.k, np.unique(spline.t[spline.k : len(spline.t) - spline.k])
    else:
        degree, knots = len(spline.c) - 1, np.unique(spline.x)
    extrapolate = spline.extrapolate if extrapolate is None else extrapolate

    def value(one: Any) -> Any:
        if extrapolate == "periodic":
            one = knots[0] + (one - knots[0]) % (knots[-1] - knots[0])
        found = _polynomials(spline, knots, degree, nu, one)
        return found if extrapolate else _filled(one, knots[0], knots[-1], found, math.nan, math.nan)

    return _for_each(x, value, spline.axis)


def _univariate(spline: Any, x: Any, nu: int = 0, ext: Any = None) -> Any:
    return splev(x, spline._eval_args, nu, spline.ext if ext is None else ext)


def _fitpack(spline: Any, knots: Any, degree: int, nu: int, ext: Any, x: Any) -> Any:
    found = _polynomials(spline, knots, degree, nu, np.clip(x, knots[0], knots[-1]) if ext in (3, "const") else x)
    if ext in (2, "raise"):
        return _within(x, knots[0], knots[-1], found, ValueError)
    return _filled(x, knots[0], knots[-1], found, 0.0, 0.0) if ext in (1, "zeros") else found


def _polynomials(spline: Any, knots: Any, degree: int, nu: int, x: Any) -> Any:
    """Each piece is its Taylor series at its left knot, so the spline's own basis does not matter."""
    orders = range(max(degree - nu, 0) + 1)
    series = np.array([np.moveaxis(spline(knots[:-1], nu + n), spline.axis, 0) / math.factorial(n) for n in orders])
    return _lookup(x, knots[1:-1], lambda piece: polynomial(x - knots[piece], list(series[:, piece])))


def _lines(x: Any, knots: Any, values: Any) -> Any:
    def line(piece: int) -> Any:
        if piece + 1 == len(knots):
            return values[piece]
        width = knots[piece + 1] - knots[piece]
        slope = (values[piece + 1] - values[piece]) / width
        return where(width > 0, values[piece] + slope * (x - knots[piece]), values[piece + 1])

    return _lookup(x, knots[1:-1], line)


def _lookup(x: Any, edges: Sequence[Any], piece: Callable[[int], Any], ties_go_left: bool = False) -> Any:
    """The piece that holds `x`. There is one piece more than there are edges."""
    if len(edges) > _MOST_KNOTS:
        raise Untraceable(f"A table is past the limit of {_MOST_KNOTS:,} knots. Thin it, or fit a spline to it.")

    def between(first: int, last: int) -> Any:
        if first == last:
            return piece(first)
        middle = (first + last) // 2
        lower, upper = between(first, middle), between(middle + 1, last)
        return where(edges[middle] < x, upper, lower) if ties_go_left else where(x < edges[middle], lower, upper)

    return between(0, len(edges))


def _filled(x: Any, low: Any, high: Any, found: Any, below: Any, above: Any) -> Any:
    return where(x < low, below, where(x > high, above, found))


def _within(x: Any, low: Any, high: Any, found: Any, error: type[Exception]) -> Any:
    """Outside the table, the function raises. Unless it may handle that, NaN stops a run as well, with no branch."""
    if not current().handlers:
        return _filled(x, low, high, found, math.nan, math.nan)
    if x < low or x > high:
        raise error("a value is outside the table")
    return found


def _for_each(x: Any, value: Callable[[Any], Any], axis: int = 0) -> Any:
    if is_scalar(x):
        return value(x)
    points = array_of(x)
    values = array_of([value(one) for one in points.ravel()])
    values = values.reshape(points.shape + values.shape[1:])
    return np.moveaxis(values, range(points.ndim), range(axis, axis + points.ndim))


def _increasing(knots: Any) -> Any:
    knots = array_of(knots).astype(float)
    for left, right in pairwise(knots):
        if isinstance(ordered := left <= right, Traced):
            current().assumptions.append(ordered.formula)
        elif not ordered:
            raise Untraceable(f"The knots of a table must increase, and {right:g} follows {left:g}. Sort the table.")
    return knots
