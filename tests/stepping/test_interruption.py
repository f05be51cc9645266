"""Ctrl-C. Each call here would take minutes or hours if it were not stopped."""

import math
import os
import platform
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
from trained import DT, draw_cells

import odeleap
from odeleap import Model, Population, Solver, Status, Surrogate
from odeleap.compiler import cache
from odeleap.stepping import chain
from odeleap.stepping.threads import get_num_threads

AGES = 1e13


@pytest.fixture(autouse=True)
def _three_threads():
    before = get_num_threads()
    odeleap.set_num_threads(3)
    yield
    odeleap.set_num_threads(before)


@pytest.fixture(scope="module")
def swing():
    return Model.from_function(lambda t, y, w: [w * y[1], -w * y[0]], [0, 1], {"w": 1})


@contextmanager
def ctrl_c(once=lambda: True):
    def press():
        while not once():
            time.sleep(0.001)
        time.sleep(0.1)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=press, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        yield


def endless_solver(model):
    return Solver(model, method="cash-karp", max_steps=2**30)


@pytest.mark.parametrize("cells", [1, 5, 40_000])
@pytest.mark.parametrize(
    "options", [{"method": "cash-karp", "max_steps": 2**30}, {"method": "euler", "fixed_step": 1e-6}]
)
def test_a_costly_call_after_cheap_ones_stops_and_the_stepper_goes_on_working(swing, cells, options):
    solver, start = Solver(swing, **options), swing.initial_state(cells)
    for _ in range(3):
        expected = solver.step(start, 1e-4)
    states = start.copy()
    with ctrl_c():
        solver.step(states, AGES, out=states)
    np.testing.assert_array_equal(solver.step(start, 1e-4), expected)
    np.testing.assert_array_equal(states, start)


def test_each_row_is_whole_and_its_status_says_whether_it_was_advanced(swing):
    solver, cells = Solver(swing), 2_000_000
    [expected] = solver.step([[0, 1]], 2000)
    states, status = swing.initial_state(cells), np.empty(cells, np.int8)
    with ctrl_c(once=lambda: states[0, 0] != 0):
        solver.step(states, 2000, out=states, status=status)
    done = status == Status.SOLVED
    assert 0 < done.mean() < 1
    assert set(status[~done]) == {-1}
    time.sleep(0.3)  # for any thread that might still write
    np.testing.assert_array_equal(states, np.where(done[:, None], expected, [0, 1]))


def test_events_that_never_end_stop_within_a_chunk():
    """Each cell takes few steps here, and fires thousands of times in one of them."""
    idle = "; ".join(f"n{k} = 0; at (x > {k + 9}): n{k} = sin(x + {k})" for k in range(10))
    model = Model.load(f"x' = 1; x = 0; u = 0; at (x > 1 && u < 0.5): u = 1; at (u > 0.5): u = 0; {idle}")
    solver, states, status = Solver(model), model.initial_state(40_000), np.zeros(40_000, np.int8)
    for _ in range(3):
        solver.step(states, 0.1)
    solver.step(states[:1], 2, status=status[:1])  # compiles every link
    with ctrl_c():
        solver.step(states, 2, status=status)
    assert np.mean(status == -1) > 0.9


def test_simulate_sweep_and_a_population_stop(swing):
    solver = endless_solver(swing)
    population = Population(solver)
    population.add(3)
    solver.simulate([0, 1])
    with ctrl_c():
        solver.simulate([0, AGES])
    with ctrl_c():
        odeleap.sweep(solver, [0, AGES], parameters={"w": (1, 2)}, runs=64)
    with ctrl_c():
        population.step(AGES)
    assert population.t == 0
    np.testing.assert_array_equal(population.get(swing.states[1]), 1)


def test_the_fallback_of_a_surrogate_stops(enzyme_surrogate):
    crawler = Solver(enzyme_surrogate.model, method="euler", fixed_step=1e-13)
    surrogate = Surrogate(enzyme_surrogate.job, enzyme_surrogate.network, crawler)
    surrogate.step([[9, 9, 9, 9]], 1e-12)
    with ctrl_c():
        surrogate.step([[9, 9, 9, 9]], DT)


@pytest.mark.parametrize("cells", [1, 5000])
def test_the_wait_for_a_compiler_stops_and_its_work_is_kept(cells, monkeypatch, tmp_path):
    started, may_end, compile_program = [], threading.Event(), cache.compile_program

    def deaf_compiler(*arguments):
        started.append(threading.current_thread())
        may_end.wait()
        return compile_program(*arguments)

    monkeypatch.setenv("ODELEAP_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "compile_program", deaf_compiler)
    solver = Solver(Model.from_function(lambda t, y: [-y[0] * (0.5 + 1e-9 * cells)], [1]), method="cash-karp")
    try:
        with ctrl_c(once=lambda: started):
            solver.step(np.ones((cells, 1)), 2)
    finally:
        may_end.set()
    np.testing.assert_allclose(solver.step(np.ones((cells, 1)), 2), math.exp(-1), rtol=1e-4)
    assert len(started) == 1
    assert started[0] is not threading.main_thread()


EXIT_WHILE_COMPILING = """
import signal, sys
import odeleap
from odeleap.compiler import cache

def endless_compiler(*arguments, compile_program=cache.compile_program):
    compile_program(*arguments)
    signal.raise_signal(signal.SIGINT)
    while True:
        compile_program(*arguments)

signal.signal(signal.SIGINT, signal.default_int_handler)
cache.compile_program = endless_compiler
model = odeleap.Model.load("egfr")
try:
    odeleap.Solver(model, method="rodas5p").step([[1] * len(model.states)], 1)
except KeyboardInterrupt:
    print("stopped")
    sys.exit(7)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="elsewhere the process may wait for the compiler")
def test_a_process_can_exit_while_it_is_compiling(tmp_path):
    environment = os.environ | {"ODELEAP_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", EXIT_WHILE_COMPILING], capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stdout, done.stderr) == (7, "stopped\n", "")


def test_giving_up_and_going_on_changes_no_result_and_no_count(enzyme_file, monkeypatch):
    states, parameters = draw_cells(3000, np.random.default_rng(0))
    states[::3] *= 3
    states[1] = np.nan

    def run(few_turns, seconds):
        monkeypatch.setattr(chain, "_FEW_TURNS", few_turns)
        monkeypatch.setattr(chain, "_ALLOWED_SECONDS", seconds)
        surrogate, status = Surrogate.load(enzyme_file), np.empty(len(states), np.int8)
        after = surrogate.step(states, 3 * DT, parameters, status=status)
        with pytest.raises(odeleap.SolverError, match="cell 1 "):
            surrogate.step(states, 3 * DT, parameters)
        return after, status, surrogate.why_solved()

    unbroken = run(1e30, 1e9)
    for few_turns in (1, 7, 40):
        np.testing.assert_equal(run(few_turns, 1e-9), unbroken)
