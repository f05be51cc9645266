"""What only long runs show: drift over a hundred horizons, and patterns that grow from tiny differences."""

from pathlib import Path

import numpy as np
import pytest
from saved_files import written
from trained import error_measure, train_unhurried

import odeleap
from odeleap import Model, Population, Solver, Status, Surrogate
from odeleap.scenarios.job import Job
from odeleap.verification.trial import Trials

BRUSSELATOR = "x' = 1 + x^2*y - (b + 1)*x; y' = b*x - x^2*y; x = 1; y = 1; b = 2.5"
# Its fallback was chosen on a horizon and a half, and it is marked as rounded.
EARLIER_FILE = Path(__file__).parent / "saved" / "format1-oscillator.leap"


def long_run(surrogate, passes_time=True, dt=None, cells=200):
    """Return the error over 100 horizons, and the share of the first one's steps that the network took."""
    model, job, dt, random = surrogate.model, surrogate.job, dt or surrogate.dt, np.random.default_rng(1)
    parameters, initial = (
        {name: random.uniform(one.low, one.high, cells) for name, one in ranges.items()}
        for ranges in (job.parameters, job.initial)
    )
    times = np.arange(round(100 * job.horizon / dt) + 1) * dt
    exact = Solver(model, rtol=1e-11).simulate(times, parameters, initial).values.swapaxes(0, 1)
    runs, status = [exact[0]], np.empty((len(times), cells), np.int8)
    for t, outcomes in zip(times[:-1], status, strict=False):
        runs.append(surrogate.step(runs[-1], dt, parameters, status=outcomes, **{"t": t} if passes_time else {}))
    return error_measure(np.array(runs), exact), np.mean(status[: job.steps] == Status.LEAPED)


@pytest.fixture(scope="module", params=["trained now", "saved earlier"])
def oscillator(request, tmp_path_factory):
    if request.param == "saved earlier":
        return Surrogate.load(EARLIER_FILE)
    ranges = {"parameters": {"b": (2.3, 2.7)}, "initial": {"x": (0.5, 2), "y": (1, 3)}}
    path = tmp_path_factory.mktemp("long") / "oscillator.leap"
    train_unhurried(Model.load(BRUSSELATOR), 0.5, 15, **ranges, budget=20).save(path)
    return Surrogate.load(path)


@pytest.mark.parametrize(("host", "leaps"), [({}, True), ({"passes_time": False}, False), ({"dt": 1.7}, False)])
def test_an_oscillator_keeps_its_phase(oscillator, host, leaps):
    error, leaped = long_run(oscillator, **host)
    assert error <= oscillator.tolerance
    assert leaped > 0.8 if leaps else leaped == 0


def test_saving_again_changes_nothing(oscillator, tmp_path):
    oscillator.save(tmp_path / "again.leap")
    again = Surrogate.load(tmp_path / "again.leap")
    assert (again.fallback.rtol, again.record) == (oscillator.fallback.rtol, oscillator.record)
    again.save(tmp_path / "once more.leap")
    assert written(tmp_path / "once more.leap") == written(tmp_path / "again.leap")


def test_verification_sees_a_fallback_that_drifts():
    saved = Surrogate.load(EARLIER_FILE)
    report = odeleap.verify(Surrogate(saved.job, saved.network, Solver(saved.model, 1e-2)), cells=50)
    assert report.outside["100 horizons"] > report.tolerance
    assert not report.kept


def test_a_long_trial_measures_errors_against_a_peak_between_its_calls():
    model = Model.load("x' = 1000 * time * exp(-10 * time) - 10 * x; x = 0")  # 500 t^2 exp(-10 t), which peaks at 0.2
    trial = Trials(model, Job.checked(model, 0.2, 20, 0.01), np.random.default_rng(0)).long(4)
    at_rest = Solver(Model.load("x' = 0; x = 0"))
    assert trial.score(at_rest, Solver(model)).worst < 1e-4  # the first call ends at 2, at 2e-6 of the peak


def test_an_error_that_goes_on_growing_under_the_solver():
    """Each orbit of a predator and its prey has its own period, and nothing draws a cell back to its orbit."""
    model = Model.load("x' = x * (1 - y); y' = k * y * (x - 1); x = 1; y = 1; k = 1")
    surrogate = train_unhurried(model, 0.5, 8, parameters={"k": (0.8, 1.2)}, initial={"x": (1.5, 2.5)}, budget=6)
    assert long_run(surrogate)[0] <= surrogate.tolerance


def test_a_model_that_blows_up_later_is_promised_one_horizon():
    surrogate = train_unhurried(Model.load("x' = x^2; x = 1"), 0.2, 1, initial={"x": (0.05, 0.1)}, budget=2)
    report = odeleap.verify(surrogate, cells=50)
    assert (report.kept, surrogate.network.horizons) == (True, 1)
    assert "not confirmed over 100 horizons" in str(report)


@pytest.fixture(scope="module")
def inhibition():
    text = "N' = around^2/(0.01 + around^2) - N; D' = 1/(1 + 100*N^2) - D; N = 1; D = 1; around = 0.5"
    ranges = {"inputs": {"around": (0, 1)}, "initial": {"N": (0.9, 1), "D": (0.9, 1)}}
    return train_unhurried(Model.load(text), 0.1, 20, **ranges, budget=20)


def senders_and_leaps(stepper, noise):
    """On a hexagonal lattice, the shares of cells that end as senders, and of early steps that the network took."""
    side, random, tissue, leaped = 36, np.random.default_rng(0), Population(stepper), []
    tissue.add(side**2, initial={name: 1 - noise * random.random(side**2) for name in "ND"})
    for _ in range(3000):
        delta = tissue.get("D").reshape(side, side)
        shifts = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, -1), (-1, 1))
        tissue.set({"around": np.mean([np.roll(delta, shift, (0, 1)) for shift in shifts], axis=0).ravel()})
        tissue.step(0.1)
        leaped.append(np.mean(tissue.status == Status.LEAPED))
    return np.mean(tissue.get("D") > 0.5), np.mean(leaped[:200])


def test_lateral_inhibition_forms_the_solvers_pattern(inhibition):
    senders, leaped = senders_and_leaps(inhibition, 1e-4)
    assert leaped > 0.8
    assert senders == pytest.approx(senders_and_leaps(Solver(inhibition.model), 1e-4)[0], abs=0.02)


@pytest.mark.parametrize("noise", [1e-10, 1e-12, 1e-15])
def test_a_pattern_grows_from_differences_that_float32_cannot_show(inhibition, noise):
    """Rounding decides which pattern. At most a third of the cells can be senders with no sender beside them."""
    senders, leaped = senders_and_leaps(inhibition, noise)
    assert leaped > 0.8
    assert 1 / 4 < senders <= 1 / 3


def test_equal_cells_form_no_pattern(inhibition):
    assert senders_and_leaps(inhibition, 0)[0] == 0
