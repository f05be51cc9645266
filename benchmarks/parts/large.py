"""A generated reaction network of several hundred states."""

import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import first_step
from benchmarks.cases import Case
from benchmarks.effort import Effort
from benchmarks.matching import Match
from benchmarks.parts import breadth
from benchmarks.results import Row, Table
from benchmarks.timing import run_process
from odeleap import Solver

_CELLS = 256
_NOTES = ["With an empty cache, the first step compiles."]
_RTOL = 1e-2
# The step is short so that a million cells take seconds.
_ENTRY = {"stiff": True, "dt": 1e-3, "horizon": 8e-3, "parameters": {"on0": (1, 10)}, "initial": {"S0": (0.1, 1)}}
_MOST_TRAINING_SECONDS = 20
_NEIGHBOURHOOD = 12  # species react within their module
_FAR_SHARE = 0.05  # but some products belong to another, which fills in the LU factors


def run(cases: list[Case], effort: Effort) -> Iterator[Table]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "network.ant")
        path.write_text(_antimony(effort.generated_states), encoding="utf-8")
        yield Table(f"A stiff mass-action network of {effort.generated_states} states", _first_steps(path), _NOTES)
        brief = replace(effort, training_seconds=min(effort.training_seconds, _MOST_TRAINING_SECONDS))
        case = Case("A generated network", path, _ENTRY, path.with_suffix(".leap"), brief)
        solver = Match(case, "solver")
        solver.attempt(Solver(case.model, _RTOL), np.float32, f"auto, float32, {_RTOL:g}")
        yield from breadth.tables(case, [solver])


def _first_steps(path: Path) -> list[Row]:
    rows: list[Row] = []
    command = [sys.executable, "-P", first_step.__file__, path, 1, _CELLS]
    with TemporaryDirectory() as folder:
        for cache in ("empty", "warm"):
            seconds = json.loads(run_process(command, ODELEAP_CACHE_DIR=folder))
            row: Row = {"Kernel cache": cache, "Load, s": seconds["load"], "First step, s": seconds["first step"]}
            rows.append(row | {f"A cell of {_CELLS}, µs": 1e6 * seconds["batch"] / _CELLS})
    return rows


def _antimony(species: int) -> str:
    """A reversible binding for each species, with rate constants that span five orders of magnitude."""
    random, lines = np.random.default_rng(0), []
    for a in range(species):
        b, c = (a + random.choice(np.arange(1, _NEIGHBOURHOOD), 2, replace=False)) % species
        if random.random() < _FAR_SHARE:
            c = random.integers(species)
        on, off = 10 ** random.uniform(-2, 3, 2)
        lines.append(f"S{a} + S{b} -> S{c}; on{a} * S{a} * S{b} - off{a} * S{c}")
        lines.append(f"on{a} = {on:.4g}; off{a} = {off:.4g}; S{a} = {random.uniform(0.1, 1):.3g}")
    return "\n".join(lines)
