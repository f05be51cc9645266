"""The promise against SciPy, whatever the host does, and each reason for which the guard hands a cell over."""

import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from trained import DT, STEPS, draw_cells, error_measure, scipy_step

from odeleap import SolverError, Status, Surrogate
from odeleap.kernels.batch import Layout


def with_network(surrogate, **changes):
    return Surrogate(surrogate.job, replace(surrogate.network, **changes), surrogate.fallback)


def overwrite(states, chosen, random):
    states[chosen, random.integers(4)] = random.uniform(0, 1, chosen.sum())


def halve(states, chosen, random):
    states[chosen] /= 2


def convert(states, chosen, random):
    """Moves product back to substrate, so that no range and no total gives it away."""
    states[chosen, 1] += states[chosen, 3]
    states[chosen, 3] = 0


def test_the_reason_for_a_cell_does_not_depend_on_its_neighbours(enzyme_surrogate):
    """A cell that has failed a check leaps on beside the others, and may then fail an earlier one."""
    states, parameters = draw_cells(64, np.random.default_rng(0))
    states[::2, 1] = 1000
    surrogate = with_network(enzyme_surrogate, threshold=math.inf)
    surrogate.step(states, 3 * DT, parameters, 0)
    [(reason, count)] = surrogate.why_solved().items()
    assert (reason.split()[0], count) == ("S", 32)


HOSTS = {
    "as trained": {},
    "overwriting": {"edit": overwrite},
    "halving": {"edit": halve},
    "converting": {"edit": convert},
    "past the horizon": {"steps": 5 * STEPS},
    "a shorter dt": {"dt": 0.7 * DT},
    "three steps at once": {"dt": 3 * DT, "steps": STEPS // 3},
    "beyond a range": {"others": {"k": np.linspace(0.1, 8, 600)}},
    "a parameter that was not varied": {"others": {"off": np.linspace(0.9, 1.1, 600)}},
}


def rollout(surrogate, dtype, edit=None, steps=STEPS, dt=DT, others=()):
    random = np.random.default_rng(1)
    exact, parameters = draw_cells(600, random)
    got, runs, status = exact.astype(dtype), [(exact.copy(), exact.copy())], np.empty((steps, 600), np.int8)
    parameters.update(others)
    for step in range(steps):
        parameters["light"] = np.where(random.random(600) < 0.1, random.uniform(0.2, 1, 600), parameters["light"])
        chosen = random.random(600) < 0.05
        for states in (got, exact) if edit else ():
            edit(states, chosen, np.random.default_rng(step))
        got, exact = (
            surrogate.step(got, dt, parameters, step * dt, None, status[step]),
            scipy_step(exact, dt, parameters),
        )
        runs.append((got.copy(), exact.copy()))
    return error_measure(*np.swapaxes(runs, 0, 1)), np.mean(status == Status.LEAPED)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("host", HOSTS)
def test_the_promise_holds(enzyme_surrogate, host, dtype):
    error, leaped = rollout(enzyme_surrogate, dtype, **HOSTS[host])
    assert error <= enzyme_surrogate.tolerance
    if host in ("as trained", "three steps at once"):
        assert leaped > 0.8


CELL, INSIDE = [[1, 1.2, 0, 0]], {"k": 2, "light": 0.6}
REASONS = {
    "dt is not a whole multiple": {"dt": 1.5 * DT},
    "off was not varied": {"parameters": INSIDE | {"off": 1.01}},
    "k is outside": {"parameters": INSIDE | {"k": 3.5}},
    "light is outside": {"parameters": INSIDE | {"light": 0.05}},
    "S is outside": {"states": [[1, 9, 0, 0]]},
    "conserved total": {"states": [[0.9, 1.2, 0, 0]]},
    "t is past": {"t": 100},
    "t is below 0": {"t": -100},
}


@pytest.mark.parametrize("reason", REASONS)
def test_each_reason_hands_the_cell_to_the_solver_and_is_counted(enzyme_surrogate, reason):
    surrogate, status = with_network(enzyme_surrogate, threshold=math.inf, latest=50), np.empty(1, np.int8)
    ordinary = {"states": CELL, "dt": DT, "parameters": INSIDE, "t": 0}
    surrogate.step(**ordinary, status=status)
    assert (status[0], surrogate.why_solved()) == (Status.LEAPED, {})
    got = surrogate.step(**ordinary | REASONS[reason], status=status)
    assert status[0] == Status.SOLVED
    np.testing.assert_array_equal(got, surrogate.fallback.step(**ordinary | REASONS[reason]))
    [(said, count)] = surrogate.why_solved(reset=True).items()
    assert (reason in said, count, surrogate.why_solved()) == (True, 1, {})


def test_without_t_only_a_network_with_no_time_limit_leaps(enzyme_surrogate):
    limited, free = (with_network(enzyme_surrogate, threshold=math.inf, latest=latest) for latest in (50, math.inf))
    status = np.empty(1, np.int8)
    for t in (None, -100):
        free.step(CELL, DT, INSIDE, t, status=status)
        assert status[0] == Status.LEAPED
    np.testing.assert_array_equal(limited.step(CELL, DT, INSIDE), limited.fallback.step(CELL, DT, INSIDE))
    [(reason, count)] = limited.why_solved().items()
    assert ("passes no t" in reason, count) == (True, 1)


def test_counts_add_up_over_kernels_and_a_copy_keeps_its_own(enzyme_surrogate):
    surrogate = with_network(enzyme_surrogate, threshold=math.inf, latest=math.inf)
    surrogate.step(CELL, 0.3 * DT, INSIDE)
    twin = pickle.loads(pickle.dumps(surrogate))
    twin.step(np.float32(CELL).repeat(40, axis=0), 0.3 * DT, {"k": INSIDE["k"]})
    with pytest.raises(SolverError):
        twin.step(np.nan * np.array(CELL), 0.3 * DT, INSIDE)
    assert ([*surrogate.why_solved().values()], [*twin.why_solved().values()]) == ([1], [42])


def test_rounding_alone_hands_nothing_over(enzyme_surrogate):
    status, parameters = np.empty(1, np.int8), INSIDE | {"off": 1 + 1e-7}
    with_network(enzyme_surrogate, threshold=math.inf, latest=math.inf).step(
        CELL, DT * (1 + 1e-7), parameters, status=status
    )
    assert status[0] == Status.LEAPED


def test_a_network_that_gives_nan_is_doubted(enzyme_surrogate):
    broken = with_network(enzyme_surrogate, weights=enzyme_surrogate.network.weights * np.float32("nan"))
    np.testing.assert_array_equal(broken.step(CELL, DT, INSIDE), broken.fallback.step(CELL, DT, INSIDE))
    assert "unlike the training" in next(iter(broken.why_solved()))


def test_a_network_that_takes_no_step_is_not_run_and_its_cells_are_counted(enzyme_surrogate):
    idle, layout = with_network(enzyme_surrogate, threshold=-math.inf), Layout(("k", "light"), "f64")
    states, parameters = draw_cells(70, np.random.default_rng(0))
    assert idle.links(layout) == idle.fallback.links(layout)
    np.testing.assert_array_equal(idle.step(states, DT, parameters), idle.fallback.step(states, DT, parameters))
    idle.step(states, 0, parameters)
    idle.simulate([0, DT, 2 * DT])
    assert list(idle.why_solved().values()) == [72]


def test_a_nan_fails_alone(enzyme_surrogate):
    states, parameters = draw_cells(70, np.random.default_rng(0))
    healthy, status = enzyme_surrogate.step(states, DT, parameters), np.empty(70, np.int8)
    states[5, 1] = parameters["k"][40] = np.nan
    got = enzyme_surrogate.step(states, DT, parameters, status=status)
    assert np.flatnonzero(status > Status.LEAPED).tolist() == [5, 40]
    np.testing.assert_array_equal(np.delete(got, [5, 40], 0), np.delete(healthy, [5, 40], 0))
    with pytest.raises(SolverError, match=r"cell 5 .*'S'"):
        enzyme_surrogate.step(states, DT, parameters)


def test_a_cell_owes_nothing_to_its_neighbours_or_its_past(enzyme_surrogate):
    random = np.random.default_rng(0)
    states, parameters = draw_cells(200, random)
    states[::3] *= 3  # these go to the solver
    together, order = enzyme_surrogate.step(states, DT, parameters), random.permutation(200)[:77]
    apart = enzyme_surrogate.step(states[order], DT, {name: values[order] for name, values in parameters.items()})
    np.testing.assert_array_equal(apart, together[order])


@pytest.mark.parametrize(("dtype", "drift"), [(np.float64, 1e-10), (np.float32, 1e-4)])
@pytest.mark.parametrize("jumps", [0, 0.1])
def test_totals_hold_for_ten_thousand_steps_and_nothing_goes_negative(enzyme_surrogate, dtype, drift, jumps):
    """At rest, the rounding of every step can fall the same way."""
    surrogate, random = with_network(enzyme_surrogate, latest=math.inf), np.random.default_rng(0)
    start, parameters = draw_cells(32, random)
    states, lowest, status = start.astype(dtype), 0, np.empty((10_000, 32), np.int8)
    for outcomes in status:
        parameters["light"] = np.where(random.random(32) < jumps, random.uniform(0.2, 1, 32), parameters["light"])
        lowest = min(lowest, surrogate.step(states, DT, parameters, out=states, status=outcomes).min())
    laws = np.transpose([[1, 0, 1, 0], [0, 1, 1, 1]])
    assert np.mean(status == Status.LEAPED) > 0.8
    assert lowest == 0
    np.testing.assert_allclose(states @ laws, start @ laws, rtol=drift)
