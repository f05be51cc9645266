"""Arrays of every layout are handled or refused, and no byte beside them is touched."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from trained import DT, draw_cells, enzyme_model

from odeleap import InputError, Solver, Status


@pytest.fixture(scope="module", params=["solver", "surrogate"])
def stepper(request):
    return Solver(enzyme_model()) if request.param == "solver" else request.getfixturevalue("enzyme_surrogate")


def misaligned(array):
    moved = np.ndarray(array.shape, array.dtype, bytearray(array.nbytes + 1), offset=1)
    moved[...] = array
    return moved


LAYOUTS = {
    "plain": np.copy,
    "fortran": lambda array: array.copy("F"),
    "strided": lambda array: np.repeat(array, 3, axis=0)[::3],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "misaligned": misaligned,
}
layouts = st.sampled_from(list(LAYOUTS.values()))


@given(st.integers(0, 100), st.sampled_from([np.float32, np.float64]), layouts, layouts, layouts, layouts)
def test_the_layout_changes_nothing(stepper, cells, dtype, of_states, of_parameters, of_out, of_status):
    states, parameters = draw_cells(cells, np.random.default_rng(cells))
    states, outcomes = states.astype(dtype), np.empty(cells, np.int8)
    expected = stepper.step(states, DT, parameters, status=outcomes)
    arranged, out, status = of_states(states), of_out(0 * states), of_status(np.full(cells, 9, np.int8))
    arranged.flags.writeable = False
    assert (
        stepper.step(arranged, DT, {name: of_parameters(one) for name, one in parameters.items()}, 0, out, status)
        is out
    )
    np.testing.assert_array_equal(out, expected, strict=True)
    np.testing.assert_array_equal(status, outcomes)
    np.testing.assert_array_equal(arranged, states)


@given(st.integers(1, 70), st.integers(-9, 9), st.sampled_from([np.float32, np.float64]))
def test_out_may_overlap_the_states_and_nothing_around_it_changes(stepper, cells, shift, dtype):
    memory, flags = np.full(4 * cells + 200, 0.25, dtype), np.full(cells + 200, 77, np.int8)
    states, out = (memory[at : at + 4 * cells].reshape(cells, 4) for at in (100, 100 + shift))
    states[:], _ = draw_cells(cells, np.random.default_rng(0))
    expected = memory.copy()
    expected[100 + shift :][: 4 * cells] = stepper.step(states.copy(), DT, {"k": states[:, 1].copy()}).ravel()
    stepper.step(states, DT, {"k": states[:, 1]}, out=out, status=flags[100:-100])
    np.testing.assert_array_equal(memory, expected)
    assert set(flags[:100]) == set(flags[-100:]) == {77}


@pytest.mark.parametrize("unusual", [[], [0], [31, 32], [5, 200, 299], range(40, 170), range(0, 300, 2)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_cell_steps_alone_as_it_does_anywhere_in_a_batch(stepper, unusual, dtype):
    """The unusual cells pass to later links, and every third of them fails."""
    states, parameters = draw_cells(300, np.random.default_rng(0))
    states, status, own_status = states.astype(dtype), np.empty(300, np.int8), np.empty(1, np.int8)
    parameters["k"][list(unusual)] *= 1e5
    states[list(unusual)[::3], 0] = np.nan
    together = stepper.step(states, DT, parameters, status=status)
    alone = []
    for cell, row in enumerate(states):
        own = {name: values[cell] for name, values in parameters.items()}
        alone.append(stepper.step(row[None], DT, own, status=own_status))
        assert own_status[0] == status[cell]
    np.testing.assert_array_equal(np.concatenate(alone), together, strict=True)
    assert np.flatnonzero(status > Status.LEAPED).tolist() == list(unusual)[::3]


@pytest.mark.parametrize("value", [2, True, np.float32(1.5), [1.5], np.array(1.5), np.array([2], np.int8)])
def test_one_cell_takes_any_form_of_a_number(stepper, value):
    states = np.ones((2, 4))
    expected = stepper.step(states, DT, {"k": float(np.ravel(value)[0])})[:1]
    np.testing.assert_array_equal(stepper.step(states[:1], DT, {"k": value}), expected)


@pytest.mark.parametrize("value", ["1", None, 1j, [1, 2], [[1]]])
def test_one_cell_refuses_what_a_batch_does(stepper, value):
    with pytest.raises(InputError, match=r"^k "):
        stepper.step(np.ones((1, 4)), DT, {"k": value})


@pytest.mark.parametrize("dtype", [np.int64, np.uint8, bool, np.float16, ">f8", ">f4"])
def test_other_numbers_become_float64(stepper, dtype):
    states, light = np.array([[1, 1, 0, 0]] * 3), np.ones(3)
    got = stepper.step(states.astype(dtype), DT, {"light": light.astype(dtype)})
    np.testing.assert_array_equal(got, stepper.step(states.astype(float), DT, {"light": light}), strict=True)


def test_a_step_of_no_time_changes_nothing(stepper):
    states, parameters = draw_cells(5, np.random.default_rng(0))
    np.testing.assert_array_equal(stepper.step(states, 0, parameters), states)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"states": np.ones(4)}, r"\(cells, 4\)"),
        ({"states": np.ones((4, 3))}, r"\(cells, 4\)"),
        ({"states": [[1, 1, 1, 1], [1]]}, "different lengths"),
        ({"states": np.ones((3, 4), complex)}, "real numbers"),
        ({"states": [["1"] * 4]}, "real numbers"),
        ({"parameters": {"k": [1, 2]}}, "each of the 3 cells"),
        ({"parameters": {"k": np.ones((3, 1))}}, "each of the 3 cells"),
        ({"parameters": {"ligth": 1}}, "Did you mean 'light'"),
        ({"parameters": {"S": 1}}, "It is a state"),
        ({"parameters": [1, 2]}, "must be a dict"),
        ({"dt": -1}, "at least 0"),
        ({"dt": np.nan}, "finite"),
        ({"t": np.inf}, "finite"),
        ({"out": np.ones((2, 4))}, "out must be"),
        ({"out": np.ones((3, 4), np.float32)}, "out must be"),
        ({"out": np.broadcast_to(1.0, (3, 4))}, "writable"),
        ({"status": np.zeros(2, np.int8)}, "status must be"),
        ({"status": np.zeros(3, np.int64)}, "status must be"),
    ],
)
def test_what_cannot_be_used_is_refused(stepper, wrong, message):
    with pytest.raises(InputError, match=message):
        stepper.step(**{"states": np.ones((3, 4)), "dt": DT} | wrong)
