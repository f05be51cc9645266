"""A function that formulas cannot match is refused, with the place and a remedy."""

import math
import random

import numpy as np
import pytest
from scipy import special
from scipy.interpolate import BarycentricInterpolator

from odeleap.errors import ModelError
from odeleap.model.readers.python import from_function


def into_integers(t, y):
    rates = np.array([0])
    rates[0] = -y[0]
    return rates


def winding(t, y):
    while t > 24:
        t -= 24
    return [t]


def recursing(t, y):
    return recursing(t - 1, y) if t > 1 else y


def naming_each_choice(t, y):
    return [len("".join(["on" if t % hour < 1 else "off" for hour in range(2, 32)]))]


@pytest.mark.parametrize(
    ("f", "advice"),
    [
        (into_integers, r"at line \d+, `rates\[0\] = -y\[0\]`.*array of integers"),
        (winding, r"limit of 1,024 ways.*`t % 24`"),
        (recursing, "Write that as a formula"),
        (naming_each_choice, "limit of 1,024 ways"),
        (lambda t, y: [sum(range(int(t)))], "cannot be a count"),
        (lambda t, y: [[1, 2][y[0]]], "list indices must be integers"),
        (lambda t, y: special.j0(y), "`j0` is not supported.*tabulate it"),
        (lambda t, y: [BarycentricInterpolator([0, 1], [0, 1])(t)], "at line"),
        (lambda t, y: [np.interp(t, [2, 1], [0, 1])], "must increase, and 1 follows 2"),
        (lambda t, y: [np.interp(t, np.arange(30_000), np.ones(30_000))], "limit of 20,000 knots"),
        (lambda t, y: [y[0], y[0]], "each of its 1 states, but returns 2"),
        (lambda t, y: None, "not NoneType"),
        (lambda t, y: 1j * y, "not complex"),
        (lambda t, y, k: -k * y, "missing 1 required positional argument: 'k'"),
    ],
)
def test_what_cannot_be_traced_says_what_to_write(f, advice):
    with pytest.raises(ModelError, match=advice):
        from_function(f, [1.0])


class Thermostat:
    is_on = False

    def __call__(self, t, y):
        if y[0] < 18:
            self.is_on = True
        elif y[0] > 22:
            self.is_on = False
        return [1 if self.is_on else -1]


def counting(t, y, calls=[]):  # noqa: B006
    calls.append(t)
    return [len(calls)]


def swallowing(t, y):
    if 5000 < t < 5001 and y[0] > 30:
        try:
            return [special.j0(t)]
        except:  # noqa: E722
            return [0]
    return [1]


def only_for_floats(t, y, k=1):
    return [1 + 1e-3 * (t.__class__ is np.float64 and y[0] < -100)]


@pytest.mark.parametrize(
    ("f", "advice"),
    [
        (Thermostat(), "earlier calls"),
        (counting, "earlier calls"),
        (lambda t, y: -y + 1e-3 * random.Random().random(), "random draws"),
        (lambda t, y: [(t > 1) + (t > 2)], r"1\.0 \* \(t > a\)"),  # 1 for RK45, and 2 for LSODA
        (swallowing, r"t = 500[01].*`j0` is not supported"),
        (only_for_floats, "the type of a value"),
    ],
)
def test_a_disagreement_names_the_point(f, advice):
    with pytest.raises(ModelError, match=r"At t = \S+, y0 = \S+, it gives y0 the rate") as refusal:
        from_function(f, [20.0])
    refusal.match(advice)


@pytest.mark.parametrize(
    "f",
    [
        lambda t, y: 1 / (y - 1) + np.sqrt(y - 2) + math.log(t),
        lambda t, y: (1e12 * y + 1) - 1e12 * y + np.tan(1e6 * t) + t // 0.1,
        lambda t, y: np.exp(y) / (1 + np.exp(y)) + np.expm1(y * t) - special.exprel(y),
        lambda t, y: y.astype(np.float32) ** 3 - np.float32(0.1) * t,
        lambda t, y: [math.nan],
    ],
)
def test_poles_and_rounding_are_no_disagreement(f):
    assert from_function(f, [1.0]).columns == ("y0",)


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda t, y: [0 if t < 50 else -decay * y[0]], "NameError: name 'decay'"),  # noqa: F821
        (lambda t, y: [0 if t < 50 else np.expp(y[0])], "AttributeError: module 'numpy'"),
    ],
)
def test_a_misspelt_name_in_a_late_branch_is_refused(f, message):
    with pytest.raises(ModelError, match=f"at line.*{message}"):
        from_function(f, [1])
