"""One stepper among threads, across a fork, and inside a signal's handler."""

import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from trained import DT, draw_cells

import odeleap
from odeleap import Model, Solver, Surrogate
from odeleap.stepping.threads import get_num_threads


@pytest.fixture(autouse=True)
def _three_threads():
    before = get_num_threads()
    odeleap.set_num_threads(3)
    yield
    odeleap.set_num_threads(before)


def mixed_cells(cells):
    """The network takes some, and the solver the others."""
    states, parameters = draw_cells(cells, np.random.default_rng(cells))
    states[::3] *= 3
    return states, DT, parameters


def test_the_number_of_threads_changes_nothing(enzyme_surrogate):
    shared = enzyme_surrogate.step(*mixed_cells(50_001))
    odeleap.set_num_threads(1)
    np.testing.assert_array_equal(enzyme_surrogate.step(*mixed_cells(50_001)), shared)


def test_threads_can_share_a_stepper_from_its_first_call(enzyme_file):
    together, alone = Surrogate.load(enzyme_file), Surrogate.load(enzyme_file)
    calls = [mixed_cells(cells) for cells in (1, 33, 700, 20_000)] * 8
    with ThreadPoolExecutor(6) as pool:
        for got, call in zip(pool.map(lambda call: together.step(*call), calls), calls, strict=True):
            np.testing.assert_array_equal(got, alone.step(*call))
    assert together.why_solved() == alone.why_solved() != {}


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork here")
def test_a_forked_child_steps_and_compiles_while_the_parent_is_busy(enzyme_surrogate):
    call, done = mixed_cells(50_000), threading.Event()
    expected = enzyme_surrogate.step(*call)

    def in_child():
        np.testing.assert_array_equal(enzyme_surrogate.step(*call), expected)
        fresh = Solver(Model.from_function(lambda t, y: [-0.777 * y[0]], [1]))
        np.testing.assert_allclose(fresh.step([[1]], 1), np.exp(-0.777), rtol=1e-5)

    def keep_busy():
        while not done.is_set():
            enzyme_surrogate.step(*call)

    child, busy = multiprocessing.get_context("fork").Process(target=in_child), threading.Thread(target=keep_busy)
    busy.start()
    child.start()
    done.set()
    busy.join()
    child.join(300)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.parametrize("cells", [1, 5])
def test_a_step_may_be_interrupted_anywhere_by_another(cells):
    """As by a signal's handler, which can run between any two lines."""
    solver = Solver(Model.from_function(lambda t, y, k: [-k * y[0]], [1], {"k": 1}))
    states, status, tracer = np.ones((cells, 1)), np.empty(cells, np.int8), sys.gettrace()
    expected = solver.step(states, 1, {"k": 1.0})

    def interrupt(*_):
        solver.step(3 * states, 2, {"k": np.nan}, status=np.empty(cells, np.int8))
        return interrupt

    sys.settrace(interrupt)
    try:
        got = solver.step(states, 1, {"k": 1.0}, status=status)
    finally:
        sys.settrace(tracer)
    np.testing.assert_array_equal(got, expected)
    assert not status.any()
