"""A cell that cannot be solved fails alone, keeps its state, and says where."""

import re

import numpy as np
import pytest

from odeleap import InputError, Model, Population, Solver, SolverError, Status, sweep


@pytest.fixture(scope="module")
def model():
    """`boom` is 1 / (1 - k t)."""
    return Model.from_function(lambda t, y, k: [-y[0], k * y[1] ** 2], {"calm": 1, "boom": 1}, {"k": -1})


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float64, 1e-6), (np.float32, 1e-4)])
def test_failed_cells_disturb_no_other(model, dtype, rtol):
    solver, states, k = Solver(model, rtol), np.ones((50, 2), dtype), np.linspace(-3, 0.5, 50)
    healthy = solver.step(states, 1, {"k": k})
    np.testing.assert_allclose(healthy[:, 1], 1 / (1 - k), rtol=30 * rtol)
    k[3], k[17], states[20, 0], states[49, 1], bad = 2, np.nan, np.nan, np.inf, [3, 17, 20, 49]
    status = np.empty(50, np.int8)
    got = solver.step(states, 1, {"k": k}, status=status)
    assert status[bad].tolist() == [Status.STEP_TOO_SMALL, *[Status.NOT_FINITE] * 3]
    assert not np.delete(status, bad).any()
    np.testing.assert_array_equal(got[bad], states[bad])
    np.testing.assert_array_equal(np.delete(got, bad, 0), np.delete(healthy, bad, 0))


def test_the_message_names_the_cell_the_state_and_the_time(model):
    with pytest.raises(SolverError, match=r"cell 2 failed.*'boom'.*1 more") as caught:
        Solver(model).step(np.ones((4, 2)), 1, {"k": [0, 0, 4, 2]}, t=10)
    assert float(re.search(r"t=([\d.]+)", str(caught.value))[1]) == pytest.approx(10.25, abs=1e-3)


@pytest.mark.parametrize(("row", "k", "culprit"), [([np.nan, 1], 0, "'calm' is nan"), ([1, 1], np.nan, "'k' is NaN")])
def test_the_message_traces_a_nan(model, row, k, culprit):
    with pytest.raises(SolverError, match=f"cell 1 .*{culprit}"):
        Solver(model).step([[1, 1], row], 1, {"k": [0, k]})


# A fast decay, a relaxation, and a state that passes zero just before t = 1.
CALM = "a' = -100 * a; a = 1; b' = 1 - b; b = 5; c' = -1; c = 0.999; "
FEW_STEPS, EULER = {"max_steps": 2000}, {"method": "euler", "fixed_step": 0.01}
FLIP_FLOP = """x' = 1; x = 0; n = 0; u = 0; early: at (time > 0.1): n = n + 1; reset: at (b < 4): b = 5
    up: at (x > 1 && u < 0.5): u = 1; down: at (u > 0.5): u = 0"""


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("z' = y^2; y' = x^3; x' = x^2; x = 1; y = 1; z = 0", {}, "the state 'x' is .* blows up"),
        ("s' = -x * s; s = 1; w' = sqrt(s); w = 0; x' = x^2 + s; x = 1", {}, "the state 'x' is"),
        ("y' = 1 / (1 - x)^2; x' = 1; x = 0; y = 0", {}, "the state 'y' .* 'x' = 1.* division by zero"),
        ("y' = b + sqrt(1 - x); x' = 1; x = 0; y = 0", {}, "state 'y' .* because of 'x' = 1.* root of a negative"),
        ("y' = b + v; v := ln(x); x' = -1; x = -1; y = 0", {}, r"state 'y' is nan because of 'x' = -1\."),
        ("y' = b / k; k = 0; y = 0", {}, r"state 'y' is inf because of 'k' = 0\."),
        ("y' = b + sqrt(1 - time); y = 0", {}, "state 'y' .* because of the time"),
        (
            "f' = 1e4 * (p - f); p' = 1e5 * (q - 999); q' = 1e5 * (999 - p); f = 999; p = 998; q = 999",
            FEW_STEPS,
            "state '[pq]' .* oscillates",
        ),
        ("x' = -1e7 * (x - b); x = 1", FEW_STEPS | {"method": "cash-karp"}, "the state 'x' is"),
        ("y' = x - y; y = 0; x' = x^2; x = 1", EULER, r"t=1\.1.* the state 'x' is"),
        ("y' = b + sqrt(1 - x); x' = 1; x = 0; y = 0", EULER, "state 'y' .* because of 'x' = 1"),
        (FLIP_FLOP, {}, "t=1, where the events 'up' and 'down' fired"),
    ],
)
def test_the_message_names_the_cause_among_calm_states(text, options, message):
    model = Model.load(CALM + text)
    with pytest.raises(SolverError, match=message):
        Solver(model, **options).step(model.initial_state(), 2)


def test_the_message_names_the_state_that_float32_cannot_hold():
    model = Model.load("large' = 1; x' = x; large = 1e38; x = 1e30")
    with pytest.raises(SolverError, match=r"t=19\.6.* the state 'x' is 3\.4"):
        Solver(model).step(model.initial_state(dtype=np.float32), 100)


def test_every_interface_names_the_state(model):
    solver, cause = Solver(model), r"failed at t=0\.25\d*, where the state 'boom'"
    with pytest.raises(SolverError, match=f"cell 1 {cause}"):
        solver.simulate([0, 0.1, 1], {"k": [0, 4]})
    population = Population(solver)
    population.add(3, {"k": [0, 0, 4]})
    population.remove(0)
    with pytest.raises(SolverError, match=f"id 2 {cause}"):
        population.step(1)
    assert re.match(f"Run 3 {cause}", sweep(solver, [0, 1], table={"k": [0, 0, 0, 4, 2]}, chunk=2).why_failed())
    assert not sweep(solver, [0, 1], table={"k": [0]}).why_failed()


def test_a_run_is_nan_from_its_failure_on(model):
    status = np.empty(2, np.int8)
    runs = Solver(model).simulate([0, 0.5, 2, 3], {"k": [1, -1]}, variables=["boom"], status=status)
    np.testing.assert_allclose(runs[..., 0], [[1, 2, np.nan, np.nan], [1, 2 / 3, 1 / 3, 1 / 4]], rtol=1e-5)
    assert status.tolist() == [Status.STEP_TOO_SMALL, Status.SOLVED]


@pytest.mark.parametrize("rtol", [1e-2, 1e-6])
@pytest.mark.parametrize("end", [1.01, 5])
def test_a_solution_that_reaches_the_root_of_a_negative_fails(rtol, end):
    with pytest.raises(SolverError, match=r"failed at t=(1\b|0\.99)"):
        Solver(Model.load("x' = -1; y' = sqrt(x); x = 1; y = 0"), rtol).step([[1, 0]], end)


def test_a_cell_gives_up_after_max_steps():
    spring = Model.from_function(lambda t, y, w: [w * y[1], -w * y[0]], [0, 1], {"w": 1})
    status = np.empty(2, np.int8)
    Solver(spring, max_steps=1000).step([[0, 1], [0, 1]], 1, {"w": [1, 1e5]}, status=status)
    assert status.tolist() == [Status.SOLVED, Status.TOO_MANY_STEPS]


def test_a_result_too_large_for_float32_is_a_failure():
    growth, status = Model.from_function(lambda t, y: [y[0]], [1]), np.empty(2, np.int8)
    got = Solver(growth).step(np.float32([[1], [1e37]]), 10, status=status)
    assert status.tolist() == [Status.SOLVED, Status.NOT_FINITE]
    np.testing.assert_allclose(got[:, 0], [np.exp(10), 1e37], rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rtol": 0}, "at least"),
        ({"rtol": 1}, "below 1"),
        ({"method": "rodas5"}, "rodas5p"),
        ({"method": "euler"}, "fixed_step"),
        ({"fixed_step": 0.1}, "needs a method"),
        ({"atol": {"bom": 1}}, "'boom'"),
    ],
)
def test_wrong_settings_are_refused(model, options, message):
    with pytest.raises(InputError, match=message):
        Solver(model, **options)
