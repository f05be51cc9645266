"""The C export: a header, a source file, an example, and a self-test that holds Python's answers."""

from copy import copy
from typing import Any

import numpy as np

from odeleap.exporters.library import Library
from odeleap.exporters.text import render
from odeleap.solver.arguments import Floats, Statuses
from odeleap.solver.stepper import Stepper

_TEST_CELLS = 5
_TEST_STEPS = 3
_NUDGED_COPIES = 64
_NUDGE = 3e-5  # relative: about one step of a rounded network's integers
_ROOM = 4  # times the most that a nudge changed a value


def c_files(library: Library) -> dict[str, str]:
    context = library.context(["f32", "f64"]) | _expectations(library)
    endings = {".h": "header.h", ".c": "source.c", "_example.c": "example.c", "_selftest.c": "selftest.c"}
    return {library.name + ending: render(f"c/{template}", **context) for ending, template in endings.items()}


def _expectations(library: Library) -> dict[str, Any]:
    """Step a few cells here, for the self-test to repeat. A copy takes the steps, so `why_solved` stays as it is."""
    stepper, model, job = copy(library.stepper), library.stepper.model, library.job
    parameters, first = _test_cells(library)
    dt = job.dt if job else _short_step(first, model.rates(first, parameters))
    last, status = _stepped(stepper, first, parameters, dt)
    leeway, is_steady = np.zeros_like(last), np.ones(_TEST_CELLS, bool)
    if job:
        moves = (last != first) & (np.arange(first.shape[1]) < len(model.equations.states))  # an event's flag is exact
        nudged, nudged_status = _stepped(stepper, *_nudged(first, moves, parameters), dt)
        leeway = _ROOM * np.nan_to_num(abs(nudged.reshape(-1, *last.shape) - last), posinf=0).max(axis=0)
        is_steady = (nudged_status.reshape(-1, _TEST_CELLS) == status).all(axis=0)
    return {
        "dt": dt,
        "steps": _TEST_STEPS,
        "cells": _TEST_CELLS,
        # Rounding may tip a choice of step size, or of network against solver. Then only the accuracy is left.
        "tolerance": job.tolerance if job else max(1e-5, 10 * getattr(stepper, "rtol", 0)),
        "fits_float": _fit_float32(first, last, *parameters.values()),
        "arrays": {
            "given_parameters": np.transpose(list(parameters.values())).ravel(),
            "default_states": model.initial_state()[0],
            "first_states": first.ravel(),
            "last_states": last.ravel(),
            "last_status": status,
            "state_leeway": leeway.ravel(),
            "status_leeway": np.where(is_steady, 0, 1.5),  # LEAPED and SOLVED are 1 apart
            "last_observed": model.observe(last, library.observed, parameters, _TEST_STEPS * dt).ravel(),
        },
    }


def _stepped(stepper: Stepper, first: Floats, parameters: dict[str, Floats], dt: float) -> tuple[Floats, Statuses]:
    last, status = first.copy(), np.empty(len(first), np.int8)
    for step in range(_TEST_STEPS):
        stepper.step(last, dt, parameters, step * dt, out=last, status=status)
    return last, status


def _nudged(states: Floats, moves: Any, parameters: dict[str, Floats]) -> tuple[Floats, dict[str, Floats]]:
    """Copies in which the integers and the guard tip every way that another compiler's last bits could tip them.

    What never varies is left alone, since the guard admits no other value for it.
    """
    random = np.random.default_rng(0)

    def nudge(values: Floats, varies: Any) -> Floats:
        factors = 1 + varies * random.uniform(-_NUDGE, _NUDGE, (_NUDGED_COPIES, *values.shape))
        return np.concatenate(values * factors)

    return nudge(states, moves), {name: nudge(values, np.ptp(values) > 0) for name, values in parameters.items()}


def _test_cells(library: Library) -> tuple[dict[str, Floats], Floats]:
    model, shares = library.stepper.model, np.linspace(0.3, 0.7, _TEST_CELLS)
    values = {name: model.parameters[name] * (0.5 + shares) for name in library.varied}
    if library.job:
        values |= {name: one.low + shares * (one.high - one.low) for name, one in library.job.ranges.items()}
    parameters: dict[str, Floats] = {name: values.pop(name) for name in library.varied}
    return parameters, model.initial_state(_TEST_CELLS, parameters, values)


def _short_step(states: Floats, rates: Floats) -> float:
    """A power of ten, at most 1, in which the states change by no more than their own size."""
    with np.errstate(all="ignore"):
        time = np.abs(states).max() / np.abs(rates).max()
    return float(10 ** np.floor(np.log10(time))) if 0 < time < 1 else 1.0


def _fit_float32(*arrays: Floats) -> bool:
    return all(largest == 0 or 1e-30 < largest < 1e30 for largest in (np.abs(array).max() for array in arrays))
