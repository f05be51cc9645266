"""`train` on models that read time, have events, fail or are chaotic; its seed; and Ctrl-C."""

import signal

import numpy as np
import pytest
import torch
from default_dtype import default_dtype
from trained import DT, RANGES, STEPS, draw_cells, enzyme_model, error_measure, scipy_step, train_unhurried

import odeleap
from odeleap import InputError, Model, Status, TrainingError
from odeleap.kernels.descent.rollout import MAGNIFIED
from odeleap.kernels.networks.network import Shape
from odeleap.training.learner import Learner
from odeleap.training.replay import ReplayBuffer


def free_run(surrogate, parameters, steps, start=0.0):
    """Return the (time, cell, column) states from the start, and the (step, cell) statuses."""
    cells = len(next(iter(parameters.values())))
    runs, status = [surrogate.model.initial_state(cells, parameters)], np.empty((steps, cells), np.int8)
    for step in range(steps):
        runs.append(surrogate.step(runs[-1], surrogate.dt, parameters, start + step * surrogate.dt, None, status[step]))
    return np.array(runs), status


def test_a_model_that_reads_time():
    model = Model.from_function(lambda t, y, k: [np.sin(t) - k * y[0]], [0], {"k": 1})
    surrogate = train_unhurried(model, 0.5, 5, parameters={"k": (0.5, 2)}, budget=6)
    k = np.linspace(0.5, 2, 300)

    def settled(t):
        return (k * np.sin(t) - np.cos(t)) / (1 + k * k)

    def leaped(start):
        runs, status = free_run(surrogate, {"k": k}, 20, start)
        t = start + 0.5 * np.arange(21)[:, None]
        assert error_measure(runs, (settled(t) - settled(start) * np.exp(k * (start - t)))[..., None]) <= 0.01
        return status == Status.LEAPED

    on_time = leaped(0)
    assert on_time[:10].mean() > 0.8
    assert not on_time[10:].any()
    assert not leaped(0.2).any()
    assert any("not one of the trained steps" in reason for reason in surrogate.why_solved())
    for start in (-1, *np.arange(0.5, 5, 0.5)):  # the cells are at a state that no run from 0 had at that time
        leaped(start)


def test_a_model_with_events():
    model = Model.load("x' = k * (1 - x); x = 0; k = 1; fed = 0; at time >= 2.2: x = x / 4, fed = fed + 1")
    surrogate = train_unhurried(model, 0.5, 5, parameters={"k": (0.3, 1)}, budget=6)
    k, t = np.linspace(0.3, 1, 300), 0.5 * np.arange(11)[:, None]
    runs, status = free_run(surrogate, {"k": k}, 10)
    x = np.where(t < 2.2, 1 - np.exp(-k * t), 1 - (0.75 + 0.25 * np.exp(-2.2 * k)) * np.exp(-k * (t - 2.2)))
    assert error_measure(runs[..., [model.states.index("x")]], x[..., None]) <= 0.01
    np.testing.assert_array_equal(runs[..., model.states.index("fed")], np.broadcast_to(t > 2.2, x.shape))
    assert (status[4] == Status.SOLVED).all()
    assert np.mean(status == Status.LEAPED) > 0.7
    assert surrogate.why_solved()["an event may fire"] > 250
    assert surrogate.network.critic.shape.hidden == 8  # the event's steps are no reason to grow


def test_an_event_on_a_state_fires_once_and_on_time():
    model = Model.load("x' = k * (2 - x); x = 0; k = 1; y' = on - y; y = 0; on = 0; at x > 1: on = on + 1")
    surrogate = train_unhurried(model, 0.25, 3, parameters={"k": (0.4, 1.2)}, budget=6)
    k, t = np.linspace(0.4, 1.2, 500), 0.25 * np.arange(13)[:, None]
    runs, status = free_run(surrogate, {"k": k}, 12)
    since = np.maximum(t - np.log(2) / k, 0)
    exact = np.stack([2 - 2 * np.exp(-k * t), 1 - np.exp(-since), since > 0], axis=2)
    got = runs[..., [model.states.index(name) for name in ("x", "y", "on")]]
    assert error_measure(got, exact) <= 0.01
    assert (got[-1, :, 2] == 1).all()
    assert np.mean(status == Status.LEAPED) > 0.5


def test_a_product_is_learned_though_its_source_changes_less_than_float32_shows():
    model = Model.load("S -> P; k * S; S = 3000; P = 0; k = 1e-9")
    surrogate = train_unhurried(model, 1, 5, parameters={"k": (1e-9, 2e-9)}, budget=4)
    k = np.linspace(1e-9, 2e-9, 300)
    runs, status = free_run(surrogate, {"k": k}, 5)
    made = -3000 * np.expm1(-k * np.arange(6)[:, None])
    assert error_measure(runs, np.stack([3000 - made, made], axis=2)) <= 0.01
    assert np.mean(status == Status.LEAPED) > 0.9


def test_chaos_is_refused():
    def lorenz(t, y):
        return [10 * (y[1] - y[0]), y[0] * (28 - y[2]) - y[1], y[0] * y[1] - 8 / 3 * y[2]]

    with pytest.raises(TrainingError, match="chaotic"):
        train_unhurried(Model.from_function(lorenz, [1, 1, 1]), 2, 40, initial={"y0": (1, 5)}, budget=2)


def quick(**options):
    return train_unhurried(enzyme_model(), DT, STEPS * DT, **RANGES, **{"budget": 1} | options)


def assert_keeps_promise(surrogate):
    start, parameters = draw_cells(500, np.random.default_rng(3))
    got, exact = [start], [start]
    for step in range(STEPS):
        got.append(surrogate.step(got[-1], DT, parameters, step * DT))
        exact.append(scipy_step(exact[-1], DT, parameters))
    assert error_measure(np.array(got), np.array(exact)) <= surrogate.tolerance


def test_the_seed_decides_the_weights():
    first, again, other = (quick(seed=seed).network for seed in (5, 5, 6))
    assert (first.weights.tobytes(), first.threshold) == (again.weights.tobytes(), again.threshold)
    assert first.weights.tobytes() != other.weights.tobytes()


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16])
def test_pytorchs_default_dtype_changes_nothing_and_is_left_alone(dtype):
    usual, seen = quick().network, set()
    with default_dtype(dtype):
        got = quick(progress=lambda *_: seen.add(torch.get_default_dtype())).network
        assert seen == {torch.get_default_dtype()} == {dtype}
    assert (got.weights.tobytes(), got.threshold) == (usual.weights.tobytes(), usual.threshold)


def test_a_large_networks_gradient_does_not_depend_on_the_threads(monkeypatch):
    def gradients(threads):
        monkeypatch.setattr("odeleap.stepping.threads._threads", threads)
        random, buffers = np.random.default_rng(0), (ReplayBuffer(), ReplayBuffer())
        learner = Learner(Shape(3, 2, 40, 3), np.full((3 + MAGNIFIED, 2), 0.1), random)
        learner.weights[:] = torch.tensor(random.normal(0, 0.1, learner.shape.weights))
        for buffer in buffers:
            buffer.add(random.random((200, 10, 8), np.float32))
        return np.concatenate([matrix.ravel() for _ in range(5) for matrix in learner.gradients(*buffers, 1)])

    alone = gradients(1)
    assert alone.all()
    np.testing.assert_array_equal(gradients(2), alone)


def test_a_network_that_is_not_good_enough_leaves_the_steps_to_the_solver():
    surrogate = quick(tolerance=1e-5)
    assert_keeps_promise(surrogate)
    assert "The solver takes" in str(odeleap.verify(surrogate, cells=50))


@pytest.mark.parametrize(
    ("stage", "spent"),
    [("choosing", 2), ("units", 0.88), ("adding runs", 0.88), ("calibrating", 2), ("verifying", 2), ("verifying", 0.5)],
)
def test_it_says_whenever_the_clock_cuts_a_stage_short(stage, spent, monkeypatch, recwarn):
    """The clock stands still, but for one jump. With 0.88 of the budget spent, only the search runs out of time."""
    now = [0.0]
    monkeypatch.setattr("odeleap.training.clock.perf_counter", lambda: now[0])

    def jump(announced, share):
        if stage in announced:
            now[0] = spent

    surrogate = odeleap.train(enzyme_model(), DT, STEPS * DT, **RANGES, tolerance=1e-4, budget=1, progress=jump)
    warned = any("The budget cut" in str(warning.message) for warning in recwarn)
    assert now == [spent]
    assert warned == surrogate.record["cut_short"] == (spent > 0.5)


@pytest.mark.parametrize("stage", ["units", "training the guard", "calibrating"])
def test_ctrl_c_keeps_the_best_so_far_verified(stage):
    """It is pressed once there is a network to keep."""
    heard = []

    def press_once(announced, share):
        heard.extend([announced] * (stage in announced))
        if stage in announced and len(heard) == (10 if stage == "units" else 1):
            signal.raise_signal(signal.SIGINT)

    try:
        surrogate = quick(progress=press_once)
    except KeyboardInterrupt:
        pytest.fail("the training was lost")
    assert surrogate.record["interrupted"]
    assert surrogate.record["report"]["kept"]
    assert_keeps_promise(surrogate)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"parameters": {"k": (3, 1)}}, "reversed"),
        ({"parameters": {"k": (0, 1, "log")}}, "above 0"),
        ({"parameters": {"K": (1, 3)}}, "Did you mean 'k'"),
        ({"initial": {"k": (1, 3)}}, "It is a parameter"),
        ({"parameters": {"k": (1, 3)}, "inputs": {"k": (1, 3)}}, "Keep one"),
        ({"dt": 7}, "at most the horizon"),
        ({"dt": 1e-6}, "longer dt"),
        ({"tolerance": 1}, "0.01 for 1%"),
        ({"budget": 0}, "budget"),
        ({"seed": -1}, "seed"),
    ],
)
def test_a_wrong_job_is_refused(wrong, message):
    with pytest.raises(InputError, match=message):
        odeleap.train(enzyme_model(), **{"dt": 1, "horizon": 6} | wrong)
