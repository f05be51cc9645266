"""A model with the cells that it is judged on, and the surrogate that was trained for them."""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from benchmarks.cores import CORES, on_cores
from benchmarks.effort import Effort
from odeleap import InputError, Model, Surrogate
from odeleap.model.readers.sources import EXAMPLES
from odeleap.scenarios.job import Job
from odeleap.scenarios.scenarios import parameters_at
from odeleap.stepping.arguments import Floats
from odeleap.verification.trial import Trial, Trials

BUILT_IN = Path(__file__).with_name("cases.json")
PUBLISHED = Path(__file__).with_name("published.json")  # its models are BioModels' files, by their own names
TOLERANCE = 0.01
_SEED = 1  # training draws with 0


@dataclass(frozen=True)
class Cells:
    states: Floats
    parameters: dict[str, Floats]
    t: float


@dataclass(eq=False)
class Case:
    name: str
    source: Path
    entry: dict[str, Any]
    surrogate_file: Path
    effort: Effort

    @property
    def stiff(self) -> bool:
        return bool(self.entry["stiff"])

    @property
    def ranges(self) -> dict[str, Any]:
        return {kind: self.entry.get(kind, {}) for kind in ("parameters", "initial", "inputs")}

    @cached_property
    def model(self) -> Model:
        return Model.load(self.source)

    @cached_property
    def job(self) -> Job:
        return Job.checked(self.model, self.entry["dt"], self.entry["horizon"], TOLERANCE, **self.ranges)

    @cached_property
    def trial(self) -> Trial:
        return Trials(self.model, self.job, np.random.default_rng(_SEED)).ordinary(self.effort.scored_cells)

    @cached_property
    def surrogate(self) -> Surrogate:
        if not self.surrogate_file.exists():
            self._train()
        surrogate = Surrogate.load(self.surrogate_file)
        if (surrogate.job, surrogate.model.states) != (self.job, self.model.states):
            raise InputError(f"{self.surrogate_file} was not trained for the case {self.name}. Move it away.")
        return surrogate

    def cells(self, count: int, dtype: npt.DTypeLike, step: int | None = None) -> Cells:
        """The trial's cells, repeated, as they are before a step: by default the one halfway."""
        step = self.job.steps // 2 if step is None else step
        states, parameters = self.trial.exact.before[step], parameters_at(self.model, self.trial.values, step)
        rows = np.arange(count) % len(states)
        repeated = {name: value[rows] for name, value in parameters.items()}
        return Cells(states.astype(dtype)[rows], repeated, step * self.job.dt)

    def _train(self) -> None:
        from odeleap import train

        budget = self.effort.training_seconds
        print(f"Training {self.surrogate_file} for up to {budget:g} s.", file=sys.stderr)
        self.surrogate_file.parent.mkdir(parents=True, exist_ok=True)
        with on_cores(len(CORES)):
            surrogate = train(
                self.model, self.job.dt, self.job.horizon, tolerance=TOLERANCE, budget=budget, **self.ranges
            )
        surrogate.save(self.surrogate_file)


def load_cases(path: Path, models: Path, names: Sequence[str], surrogates: Path, effort: Effort) -> list[Case]:
    """A case's model is a built-in example, or a path from the folder `models`."""
    entries, cases = json.loads(path.read_text(encoding="utf-8")), []
    for name in names or entries:
        if name not in entries:
            raise InputError(f"{path} has no case {name!r}. It has {', '.join(entries)}.")
        source = EXAMPLES.get(entries[name]["model"], models / entries[name]["model"])
        if not source.is_file():
            raise InputError(f"The case {name} needs {source}. Put that file there, or name only the other cases.")
        cases.append(Case(name, source, entries[name], surrogates / f"{name}.leap", effort))
    return cases
