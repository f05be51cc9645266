"""Sweeps that the first release wrote into `saved`, by the calls here. half.csv is default.csv, stopped halfway."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import odeleap
from odeleap import InputError, Model, Solver, Surrogate

SAVED = Path(__file__).with_name("saved")
MODEL = Model.load("x' = -k * x + b; x = 1; k = 1; b = 0")
DECAY = {"times": [0, 1], "parameters": {"k": (1, 2), "b": 0.0}, "runs": 4, "chunk": 2}


def surrogate_sweep(out):
    surrogate = Surrogate.load(Path(__file__).parents[1] / "surrogate" / "saved" / "format1.leap")
    return odeleap.sweep(surrogate, [0, surrogate.dt], parameters=dict(surrogate.job.parameters), runs=4, out=out)


SWEEPS = {
    "default.csv": lambda out: odeleap.sweep(MODEL, **DECAY, out=out),
    "loose.zarr": lambda out: odeleap.sweep(Solver(MODEL, 1e-3, atol=1e-9), **DECAY, design="random", out=out),
    "fixed.csv": lambda out: odeleap.sweep(Solver(MODEL, method="euler", fixed_step=0.01), **DECAY, out=out),
}


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(SAVED, tmp_path / "saved")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"}


@pytest.mark.parametrize("name", SWEEPS)
def test_a_finished_sweep_opens_unchanged(saved, name):
    before, result = contents(saved), SWEEPS[name](saved / name)
    assert (result.resumed, contents(saved)) == (4, before)
    if result.data:
        np.testing.assert_allclose(result.data["final"][:, 0], np.exp(-result.data["drawn"][:, 0]), rtol=1e-2)


def test_a_surrogates_sweep_opens_with_a_warning(saved):
    with pytest.warns(UserWarning, match="this very surrogate"):
        result = surrogate_sweep(saved / "leaped.csv")
    assert (result.resumed, result.leaped) == (4, 1)


def test_another_solver_is_still_told_apart(saved):
    with pytest.raises(InputError, match=r"differs in: solver or surrogate\."):
        odeleap.sweep(Solver(MODEL, 1e-7), **DECAY, out=saved / "default.csv")


def test_a_half_finished_sweep_is_kept_and_refused(saved):
    before = contents(saved)
    with pytest.raises(InputError, match="has other numerics"):
        SWEEPS["default.csv"](saved / "half.csv")
    assert contents(saved) == before
