"""A cell that cannot be solved fails alone, keeps its state, and says where."""

import re

import numpy as np
import pytest

from odeleap import InputError, Model, Solver, SolverError, Status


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
