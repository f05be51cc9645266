"""The arguments of a right-hand side: their order, and the parameters that are found in them."""

import math
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import interp1d

from odeleap import Model
from odeleap.errors import InputError, ModelError
from odeleap.model.formulas import names_in
from odeleap.model.readers.python import from_function


def decay(t, y, k):
    return -k * y


def test_sequences_are_named_by_position_and_signature():
    equations = from_function(decay, [1, 2], (0.7,))
    assert (equations.name, equations.columns) == ("decay", ("y0", "y1"))
    assert [parameter.name for parameter in equations.parameters] == ["k"]


@pytest.mark.parametrize(
    ("parameters", "first"), [({"b": 1, "a": 2}, "a"), ({"gain": 1, "loss": 2}, "gain"), (([1, 2], 3), "a_0")]
)
def test_parameters_go_by_keyword_or_else_in_order(parameters, first):
    equations = from_function(lambda t, y, a, b: np.ravel(a)[0], {"x": 1}, parameters)
    assert names_in(equations.states[0].rate) == [first]


class Pair(NamedTuple):
    supply: float
    loss: float


@dataclass(frozen=True, slots=True)
class Record:
    supply: float
    loss: float


def by_key(t, y, p):
    return p["supply"] - p.get("loss", 9) * y


def by_attribute(t, y, p):
    return p.supply - p.loss * y


@pytest.mark.parametrize("in_a_tuple", [True, False])
@pytest.mark.parametrize(
    ("f", "kind"),
    [(by_key, dict), (by_key, frozendict), *((by_attribute, one) for one in (Pair, Record, SimpleNamespace))],
)
def test_the_fields_of_a_record_are_parameters(f, kind, in_a_tuple):
    record = kind(supply=2.0, loss=0.5)
    model = Model.from_function(f, [0], (record,) if in_a_tuple else record)
    assert model.parameters == {"supply": 2, "loss": 0.5}
    assert model.rates([[3]], {"loss": 4}) == 2 - 4 * 3


@pytest.mark.parametrize(
    ("f", "parameters", "expected"),
    [
        (lambda t, y, p: -p["k"] * y, {"k": 2}, {"k": 2}),
        (lambda t, y, p: -p[0] * p[1] * y, [4, 0.5], {"p_0": 4, "p_1": 0.5}),
        (lambda t, y, a, b: -a["k"] * b["k"] * y, ({"k": 4}, {"k": 0.5}), {"a_k": 4, "b_k": 0.5}),
        (
            lambda t, y, p: -p["y0"] * p["in"]["k"][1] * y,
            ({"y0": 1, "in": {"k": [0, 2]}},),
            {"p_y0": 1, "k_0": 0, "k_1": 2},
        ),
        (lambda t, y, p: -p["k"] * y, (pd.Series({"k": 2.0}),), {}),
        (lambda t, y, k, mode, u: -k * u(t) * y if mode == "on" else y, (2, "on", interp1d([0, 9], [1, 1])), {"k": 2}),
        (lambda t, y, n, k: [-sum(k * y[0] for _ in range(n))], (4, 0.5), {"k": 0.5}),
        (lambda t, y, i, k: -k * y[i] * np.ones(i + 1), (0, 2), {"k": 2}),
        (lambda t, y, x, v: -np.interp(t, x, v) * y, ([0, 1], [2, 3]), {"x_0": 0, "x_1": 1, "v_0": 2, "v_1": 3}),
        (lambda t, y, x, v: -interp1d(x, v)(t) * y, ([0, 1], [2, 3]), {}),
        (lambda t, y, on: -2 * y if on else y, (True,), {"on": 1}),
    ],
)
def test_what_becomes_a_parameter(f, parameters, expected):
    model = Model.from_function(f, [1], parameters)
    assert model.parameters == expected
    assert model.rates([[3]]) == -6


@dataclass
class Drug:
    half_life: float
    loss: float = field(init=False)

    def __post_init__(self):
        self.loss = math.log(2) / self.half_life


def test_a_computed_field_follows_the_others():
    model = Model.from_function(lambda t, y, drug: -drug.loss * y, [1], (Drug(3.0),))
    assert model.rates([[1]], {"half_life": 5}) == pytest.approx(-math.log(2) / 5)


def test_a_misspelt_keyword_does_not_fall_back_to_order():
    with pytest.raises(ModelError, match="unexpected keyword argument 'aa'"):
        from_function(lambda t, y, a, b: a * y + b, [1], {"b": 1, "aa": 2})


@pytest.mark.parametrize(
    ("initial", "parameters"), [([], [1]), ([math.nan], [1]), ([[1]], [1]), (None, [1]), ([1], 2), ([1], ["fast"])]
)
def test_bad_values_are_input_errors(initial, parameters):
    with pytest.raises(InputError):
        from_function(decay, initial, parameters)


@pytest.mark.parametrize(
    "f",
    [
        lambda y, t, k: -k * y,
        lambda amount, _, k: -k * amount,
        lambda amount, unused, k: -k * amount,
        lambda c, t_min, k: np.sin(t_min) - k * c,
        lambda y, x, k: x - k * y,
        lambda drug, s, k: s - k * drug,
        lambda n, _, k: -k * n[0],
    ],
)
def test_the_argument_order_of_odeint_is_refused_and_not_misread(f):
    with pytest.raises(InputError, match="Swap the first two"):
        from_function(f, {"drug": 1}, {"k": 1})


@pytest.mark.parametrize(
    "f", [lambda x, y: [x], lambda t, _: [t], lambda s, c: s + 0.0 * c[0] + c - 1, lambda *a: [a[0]]]
)
def test_time_may_have_any_name(f):
    assert Model.from_function(f, [1]).rates([[1]], t=3) == 3
