"""A generated reaction network of several hundred states."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import first_step
from benchmarks.cases import Case
from benchmarks.effort import Effort
from benchmarks.results import Row, Table
from benchmarks.timing import run_process

_CELLS = 256
_NEIGHBOURHOOD = 12  # species react within their module
_FAR_SHARE = 0.05  # but some products belong to another, which fills in the LU factors


def run(cases: list[Case], effort: Effort) -> Iterator[Table]:
    rows: list[Row] = []
    with TemporaryDirectory() as folder:
        path = Path(folder, "network.ant")
        path.write_text(_antimony(effort.generated_states), encoding="utf-8")
        command = [sys.executable, "-P", first_step.__file__, path, 1, _CELLS]
        for cache in ("empty", "warm"):
            seconds = json.loads(run_process(command, ODELEAP_CACHE_DIR=folder))
            row: Row = {"Kernel cache": cache, "Load, s": seconds["load"], "First step, s": seconds["first step"]}
            rows.append(row | {f"A cell of {_CELLS}, µs": 1e6 * seconds["batch"] / _CELLS})
    title = f"A stiff mass-action network of {effort.generated_states} states"
    yield Table(title, rows, ["With an empty cache, the first step compiles."])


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
