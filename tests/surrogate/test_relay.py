"""The looser solver that takes refused cells within the first horizon."""

import math
from dataclasses import replace

import numpy as np
import pytest
from trained import DT, STEPS, draw_cells

from odeleap import FileFormatError, Model, Solver, Surrogate
from odeleap.scenarios.job import Job
from odeleap.training.calibration import choose_early_rtol
from odeleap.verification.trial import Trials

LOOSE, TIGHT, REFUSING = 1e-2, 1e-7, -1e30


def relayed(surrogate, **changes):
    changes = {"threshold": REFUSING, "latest": STEPS * DT, "early_rtol": LOOSE} | changes
    return Surrogate(surrogate.job, replace(surrogate.network, **changes), Solver(surrogate.model, TIGHT))


@pytest.mark.parametrize(
    ("t", "steps", "latest", "rtol"),
    [
        (0, 1, STEPS * DT, LOOSE),
        ((STEPS - 1) * DT, 1, STEPS * DT, LOOSE),
        ((STEPS - 1) * DT, 2, STEPS * DT, TIGHT),
        (STEPS * DT, 1, 1e3, TIGHT),
        (-DT, 1, STEPS * DT, TIGHT),
        (None, 1, STEPS * DT, TIGHT),
        (None, 1, math.inf, TIGHT),
    ],
)
def test_only_steps_known_to_be_in_the_first_horizon_are_loose(enzyme_surrogate, t, steps, latest, rtol):
    states, parameters = draw_cells(50, np.random.default_rng(0))
    got = relayed(enzyme_surrogate, latest=latest).step(states, steps * DT, parameters, t)
    np.testing.assert_array_equal(got, Solver(enzyme_surrogate.model, rtol).step(states, steps * DT, parameters))


def test_it_is_saved_and_checked(enzyme_surrogate, tmp_path):
    relayed(enzyme_surrogate).save(tmp_path / "good.leap")
    assert Surrogate.load(tmp_path / "good.leap").network.early_rtol == LOOSE
    relayed(enzyme_surrogate, early_rtol=2.0).save(tmp_path / "bad.leap")
    with pytest.raises(FileFormatError, match="rtol"):
        Surrogate.load(tmp_path / "bad.leap")


def early_rtol_of(text):
    model = Model.load(text)
    job = Job.checked(model, 2, 8, 0.01, initial={"x": (1.5, 2.5)})
    long = Trials(model, job, np.random.default_rng(0)).long(16)
    return choose_early_rtol(Solver(model, LOOSE), Solver(model, TIGHT), job, [long])


def test_it_is_tighter_where_an_early_error_goes_on_growing():
    assert early_rtol_of("x' = 1 - x; x = 1") == LOOSE
    assert early_rtol_of("x' = x * (1 - y); y' = y * (x - 1); x = 1; y = 1") < LOOSE / 10
