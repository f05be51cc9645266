"""Derivatives of the graph, against PyTorch's and closed forms."""

from functools import partial

import numpy as np
import pytest
import scipy.special
import torch
from traced import on_rows

from odeleap.compiler import elementary
from odeleap.compiler import values as v
from odeleap.compiler.derivatives import gradients
from odeleap.compiler.operations import Op
from odeleap.compiler.transform import substitute, walk

FUNCTIONS = {
    "arithmetic": (lambda a, b: -(a * b) / (a + b * b) - a,) * 2,
    "abs": (lambda a, b: abs(a - b),) * 2,
    "max": (v.maximum, torch.maximum),
    "min": (v.minimum, torch.minimum),
    "select": (lambda a, b: v.select(a < b, a * a, b), lambda a, b: torch.where(a < b, a * a, b)),
    "floor": (lambda a, b: v.floor(a * 5) * b, lambda a, b: torch.floor(a * 5) * b),
    "sqrt": (lambda a, b: v.sqrt(a * b), lambda a, b: torch.sqrt(a * b)),
    "power": (elementary.power, torch.pow),
    "whole power": (lambda a, b: elementary.power(a - b, v.constant(-3)), lambda a, b: (a - b) ** -3),
    "acosh": (lambda a, b: v.libm(Op.ACOSH, a + b + 1), lambda a, b: torch.acosh(a + b + 1)),
}
for name in "exp log tanh log10 sin cos tan asin acos atan sinh cosh asinh atanh".split():
    pair = getattr(elementary, name, partial(v.libm, Op(name))), getattr(torch, name)
    FUNCTIONS[name] = [lambda a, b, function=function: function(a * b) for function in pair]


def slopes(function, points):
    def traced(row, _):
        [gradient] = gradients([function(row[0], row[1])], [row[0], row[1]])
        return [gradient.get(i, v.constant(0)) for i in (0, 1)]

    return on_rows(traced, np.float64)(points)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_agrees_with_autograd(name):
    ours, theirs = FUNCTIONS[name]
    points = torch.tensor(np.random.default_rng(0).uniform(0.05, 0.95, (64, 2)), requires_grad=True)
    theirs(*points.T).sum().backward()
    np.testing.assert_allclose(slopes(ours, points.detach().numpy()), points.grad, rtol=1e-10, atol=1e-13)


def test_the_gamma_function_has_its_slope():
    x = np.linspace(0.5, 6, 16)
    got = slopes(lambda a, b: v.libm(Op.TGAMMA, a), np.c_[x, x])[:, 0]
    np.testing.assert_allclose(got, scipy.special.gamma(x) * scipy.special.digamma(x), rtol=1e-6, atol=1e-7)


def test_slopes_at_zero_are_finite():
    """A Hill term or a root of an empty pool must not put NaN into a Jacobian."""
    np.testing.assert_array_equal(slopes(elementary.power, [[0, 0.5], [0, 1], [0, 2.5]]), [[0, 0], [1, 0], [0, 0]])
    np.testing.assert_array_equal(slopes(lambda a, b: v.sqrt(a) + b, [[0, 1]]), [[0, 1]])


def test_only_the_entries_that_exist_are_listed():
    with v.new_graph():
        x = [v.placeholder() for _ in range(3)]
        found = gradients([x[0] * x[2], v.select(x[0] < 1, x[1], 2), v.floor(x[1]), v.constant(4)], x)
        assert [set(row) for row in found] == [{0, 2}, {1}, set(), set()]


def test_deep_sharing_stays_linear_and_does_not_recurse():
    """Written out as a tree, this formula would have 2**3000 leaves."""
    with v.new_graph():
        x, other = v.placeholder(), v.placeholder()
        y = x
        for _ in range(3000):
            y = y * (1 - y)
        [gradient] = gradients([y], [x])
        assert len(walk([gradient[0]])) < 30_000
        [half] = substitute([y], {x: lambda: v.constant(0.5)})
        [moved] = substitute([y], {x: lambda: other})
        assert x not in set(walk([moved]))
    expected = 0.5
    for _ in range(3000):
        expected *= 1 - expected
    assert half.is_constant(expected)
