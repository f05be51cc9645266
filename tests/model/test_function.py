"""Right-hand sides written in Python. A traced function must compute what the function itself does."""

import math

import numpy as np
import pytest
from scipy import special
from scipy.integrate import solve_ivp

import odeleap
from odeleap.errors import InputError, ModelError
from odeleap.model.formulas import names_in
from odeleap.model.function import from_function

A = np.array([[-1.0, 0.0, 0.5], [0.0, -2.0, 0.0], [1.0, 0.3, -1.0]])
START = [0.9, 0.4, 0.2]


def unpacking(t, y, k):
    a, b, c = y
    total = a
    total += b
    return [-k * a * b, a**2 / (k + a) - b, 2**-c - abs(total) + np.sin(t)]


def filling(t, y, k):
    rates = np.zeros_like(y)
    rates[1:] = k * (y[:-1] - y[1:])
    rates[0] = -np.sum(y) / len(y)
    rates[1:] -= np.exp(-y[1:])
    np.add.at(rates, [0, 0], y[1:])
    return rates


def linear_algebra(t, y, k):
    return A @ y + np.dot(A, y) - y @ A + A.dot(y) - k * np.linalg.norm(y) + np.outer(y, y).sum(axis=0)


def branching(t, y, k):
    switch = np.where((y > 0.3) & ~(y > 0.8) | (t < 0), 1.0, k)
    return -switch * y + np.where(t >= 0.5, y[0], 0) - np.clip(y, 0.3, 0.5) + np.maximum(y[0], k) - np.max(y)


def arrays(t, y, k):
    joined = np.concatenate([y[:1], np.diff(y)]) + np.roll(y, 1) - y.mean() + np.cumsum(y) - np.prod(y)
    return np.tanh(np.array([y[0], y[1], k])) * joined - sum(y) + np.interp(t, [0.2, 0.6, 0.8], [0, 1, 0.5])


def rare_functions(t, y, k):
    a, b, c = y
    return (
        np.expm1(-a) + np.log1p(b) + np.log2(k) + np.cbrt(-k) + np.hypot(a, b) + np.sign(-k) + special.expit(c),
        -k % 0.3 + -k // 0.3 + np.fmod(-k, 0.3) + np.ceil(k) + np.trunc(-k) + np.heaviside(k, 0.5) + 3,
        np.sqrt(k) + np.square(a) + np.exp2(-c) + np.arctan(b) + np.log1p(1e-3 * k) + np.clip(k, 0, 0.5),
    )


FUNCTIONS = [unpacking, filling, linear_algebra, branching, arrays, rare_functions]


@pytest.mark.parametrize("f", FUNCTIONS)
def test_a_function_runs_as_it_does_in_scipy(f):
    got = odeleap.Solver(odeleap.Model.from_function(f, START, (0.7,)), rtol=1e-9).simulate([0, 1])
    expected = solve_ivp(f, (0, 1), START, args=(0.7,), rtol=1e-11, atol=1e-12).y[:, -1]
    np.testing.assert_allclose(got[0, -1], expected, rtol=1e-5)


@pytest.mark.parametrize("f", FUNCTIONS)
def test_sequences_are_named_by_position_and_signature(f):
    equations = from_function(f, START, (0.7,))
    assert (equations.name, equations.columns) == (f.__name__, ("y0", "y1", "y2"))
    assert [parameter.name for parameter in equations.parameters] == ["k"]


@pytest.mark.parametrize(
    ("parameters", "first"), [({"b": 1, "a": 2}, "a"), ({"gain": 1, "loss": 2}, "gain"), (([1, 2], 3), "a_0")]
)
def test_parameters_go_by_keyword_or_else_in_order(parameters, first):
    equations = from_function(lambda t, y, a, b: np.ravel(a)[0], {"x": 1}, parameters)
    assert names_in(equations.states[0].rate) == [first]


def test_zeros_in_a_matrix_leave_no_dependence():
    assert names_in(from_function(lambda t, y: A @ y, START).states[1].rate) == ["y1"]


def into_floats(t, y):
    rates = np.zeros(1)
    rates[0] = -y[0]
    return rates


@pytest.mark.parametrize(
    ("f", "advice"),
    [
        (lambda t, y: [1 if y[0] > 0 else 0], r"at line \d+, `.*if y\[0\] > 0.*np\.where"),
        (lambda t, y: [max(y[0], 0)], r"np\.maximum"),
        (lambda t, y: [math.exp(y[0])], r"Write `np\.exp\(x\)`"),
        (into_floats, r"np\.zeros_like\(y\)"),
        (lambda t, y: np.array([y[0]], dtype=float), "leave out `dtype=float`"),
        (lambda t, y: [[1, 2][y[0]]], "a count or an index"),
        (lambda t, y: special.erf(y), "`erf` is not supported"),
        (lambda t, y: [y[0], y[0]], "each of its 1 states, but returns 2"),
        (lambda t, y: None, "not NoneType"),
        (lambda t, y: 1j * y, "not complex"),
        (lambda y, s: [y[0]], r"called as `f\(t, y, \.\.\.\)`"),
        (lambda t, y, k: -k * y, "missing 1 required positional argument: 'k'"),
    ],
)
def test_what_cannot_be_traced_says_what_to_write(f, advice):
    with pytest.raises(ModelError, match=advice):
        from_function(f, [1.0])


def test_a_misspelt_keyword_does_not_fall_back_to_order():
    with pytest.raises(ModelError, match="unexpected keyword argument 'aa'"):
        from_function(lambda t, y, a, b: a * y + b, [1], {"b": 1, "aa": 2})


@pytest.mark.parametrize(
    ("initial", "parameters"), [([], [1]), ([math.nan], [1]), ([[1]], [1]), (None, [1]), ([1], 2), ([1], ["fast"])]
)
def test_bad_values_are_input_errors(initial, parameters):
    with pytest.raises(InputError):
        from_function(lambda t, y, k: -k * y, initial, parameters)


def test_the_argument_order_of_odeint_is_refused_and_not_misread():
    with pytest.raises(InputError, match="Swap the first two"):
        from_function(lambda y, t, k: -k * y, [1], {"k": 1})
