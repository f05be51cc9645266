import math

import pytest

import odeleap
from odeleap.inspection.default_run import inspect_run
from odeleap.inspection.starting_ranges import starting_ranges


def model(equations):
    return odeleap.Model.load(f"model m\n{equations}\nend")


@pytest.mark.parametrize("rate", [1e-4, 1, 1e3])
def test_a_decay_settles_in_a_few_lifetimes_in_any_unit_of_time(rate):
    found = inspect_run(model(f"x' = -k * x; x = 1; k = {rate}"))
    assert (found.behaviour, found.is_stiff) == ("settles", False)
    assert 2.5 <= found.horizon * rate <= 6
    assert found.fastest_rate == pytest.approx(rate, rel=1e-12)
    assert found.horizon / found.dt == pytest.approx(round(found.horizon / found.dt))


def test_an_oscillation_gives_its_period():
    found = inspect_run(model("x' = 3 * y; y' = -3 * x; x = 1; y = 0"))
    assert found.period == pytest.approx(2 * math.pi / 3, rel=0.03)
    assert found.horizon > 2 * found.period


def test_a_fast_state_beside_a_slow_one_is_stiff():
    found = inspect_run(model("x' = -x; y' = 1e5 * (x - y); x = 1; y = 0"))
    assert found.is_stiff
    assert found.fastest_rate == pytest.approx(1e5, rel=1e-12)
    assert found.horizon > 2


def test_the_jacobian_is_right_in_a_changing_compartment():
    found = inspect_run(model("compartment c = 50; c' = 0.001 * (60 - c); species S in c = 1; S -> ; 7 * S * c"))
    assert found.fastest_rate == pytest.approx(7, rel=1e-12)


def test_a_jump_in_a_rate_is_no_stiffness():
    found = inspect_run(model("x' = -x + piecewise(1, y > 0, 0); y' = -y; x = 1; y = 0"))
    assert found.fastest_rate == 1


def test_constant_rates_have_no_time_scale():
    assert inspect_run(model("x' = 1; x = 1")).fastest_rate == 0


def test_the_horizon_ends_before_a_blow_up():
    assert 0.1 < inspect_run(model("x' = x^2; x = 1")).horizon < 1


def test_a_model_at_rest_is_told_apart():
    assert inspect_run(model("x' = 1 - x; x = 1")).behaviour == "rests"


def test_starting_ranges_hold_only_what_matters():
    found = starting_ranges(model("$L -> A; v; v := k * L + off; unused = 3; k = -2; off = 0; L = 4; A = 0"))
    assert (found.parameters, found.initial, found.inputs) == ({"k": (-4, -1)}, {}, {"L": (2, 8)})


def test_endless_growth_gets_a_few_doublings():
    found = inspect_run(model("x' = x / 100; x = 1"))
    assert found.behaviour == "keeps changing"
    assert 200 <= found.horizon <= 1000
