"""A small job that trains in seconds, and an answer to it that owes nothing to odeleap."""

from time import perf_counter

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import odeleap

DT, STEPS = 0.5, 12
RANGES = {"parameters": {"k": (1, 3)}, "initial": {"S": (0.5, 2)}, "inputs": {"light": (0.2, 1)}}


def train_unhurried(*arguments, **options):
    """The clock runs so slowly that the budget only sizes the work, which is then the same on every machine."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("odeleap.training.clock.perf_counter", lambda: perf_counter() / 10_000)
        return odeleap.train(*arguments, **options)


def enzyme_rates(t, y, k, light, off=1.0):
    """Conserves E + C and S + C + P."""
    enzyme, substrate, complex_, product = y
    binding, making, undoing = k * enzyme * substrate - off * complex_, complex_, light * product
    return [making - binding, undoing - binding, binding - making, making - undoing]


def enzyme_model():
    start = {"E": 1, "S": 1, "C": 0, "P": 0}
    return odeleap.Model.from_function(enzyme_rates, start, {"k": 2, "light": 0.5, "off": 1}, name="enzyme")


def draw_cells(cells, random):
    """Starting states and parameters within the ranges."""
    states = np.c_[np.ones(cells), random.uniform(0.5, 2, cells), np.zeros((cells, 2))]
    return states, {"k": random.uniform(1, 3, cells), "light": random.uniform(0.2, 1, cells)}


def scipy_step(states, dt, parameters):
    def rates(t, y):
        return np.ravel(enzyme_rates(t, y.reshape(4, -1), **parameters))

    return solve_ivp(rates, (0, dt), states.T.ravel(), "DOP853", rtol=1e-9, atol=1e-11).y[:, -1].reshape(4, -1).T


def error_measure(got, exact):
    """The 99th percentile, for (time, cell, state) arrays."""
    peak = abs(exact).max(axis=0)
    return np.quantile((abs(got - exact) / np.maximum(peak, peak.mean(axis=0))).max(axis=2), 0.99)
