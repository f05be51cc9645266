"""Errors that the model magnifies after the horizon."""

import numpy as np
import pytest

from odeleap import Model, Solver
from odeleap.scenarios.job import Job
from odeleap.training.calibration import _fades, _settles
from odeleap.training.features import choose_encoding
from odeleap.training.sensitivity import magnified_errors
from odeleap.verification.trial import Trials


def weights_of(text, dt, horizon, **ranges):
    """For each state, its weight in each magnified sum."""
    model = Model.load(text)
    job = Job.checked(model, dt, horizon, 0.01, **ranges)
    trials = Trials(model, job, np.random.default_rng(0))
    trial = trials.ordinary(64)
    encoding = choose_encoding(model, job, trial.exact, trial.values)
    rows = magnified_errors(trials.reference, job, encoding, trial, 64)
    return {feature.name: column for feature, column in zip(encoding.predicted, rows.T, strict=True)}


def test_the_state_that_sets_a_frequency_weighs_most():
    """An error of a share in w becomes one in phase of that share of w t, which is 30 after three horizons."""
    text = "w' = -1e-4 * w; c' = -w * s; s' = w * c; w = 1; c = 1; s = 0"
    weights = weights_of(text, 0.5, 10, initial={"w": (0.9, 1.1)})
    assert abs(weights["w"][0]) == pytest.approx(0.7 * 30, rel=0.2)
    assert max(abs(weights["c"]).max(), abs(weights["s"]).max()) < 1


def test_errors_that_decay_get_no_more_weight():
    weights = weights_of("x' = -k * x; y' = x - y; x = 1; y = 0; k = 1", 0.5, 4, parameters={"k": (0.5, 2)})
    assert not np.any(list(weights.values()))


def test_an_error_that_a_conserved_total_removes_gets_no_weight():
    text = "A -> B; A - B; T := A + B; c' = -T * s; s' = T * c; A = 1; B = 0; c = 1; s = 0"
    assert not np.any(list(weights_of(text, 0.5, 10, initial={"A": (0.9, 1.1)}).values()))


class ErringOnce(Solver):
    """Stands for a surrogate whose only error is 1% in the first state, at the start."""

    def __init__(self, model):
        super().__init__(model, 1e-8)
        self.fallback = self

    def step(self, states, dt, parameters, t, **more):
        states[:, 0] *= 1.01 if t == 0 else 1
        return super().step(states, dt, parameters, t, **more)


@pytest.mark.parametrize(
    ("text", "fades", "settles"),
    [
        ("x' = -0.1 * x; alarm' = 1 / (1 + (x / 0.22)^40) - alarm; x = 1; alarm = 0", True, True),
        ("x' = -y; y' = x; x = 1; y = 1", False, True),
        ("x' = x * (1 - y); y' = y * (x - 1); x = 1; y = 0.5", False, False),
    ],
    ids=["a late switch", "a lasting phase", "another period"],
)
def test_the_long_trial_tells_what_becomes_of_an_error(text, fades, settles):
    model = Model.load(text)
    job = Job.checked(model, 1, 8, 0.01, initial={"x": (1.1, 1.3)})
    long, stepper = Trials(model, job, np.random.default_rng(0)).long(16), ErringOnce(model)
    assert (_fades(stepper, long), _settles(stepper, long)) == (fades, settles)
