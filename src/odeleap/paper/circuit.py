"""The paper's data: Euler runs of its circuit, with random parameters and starting values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
lazy import xarray

import odeleap
from odeleap.data.tables import write_csv
from odeleap.paper.published import EULER_STEP, STEPS, STEPS_PER_SAMPLE
from odeleap.stepping.arguments import Floats

_SUMMARY_STRIDE = 500  # Euler steps between the samples that a summary sees
_MATRICES_AT_ONCE = 32


@dataclass(frozen=True)
class Circuit:
    """The paper gives no upper bounds for its parameters, so each is drawn from U(0, 1), as its starting values are.

    It does not list the taus among the random ones: `tau` fixes all three. Run k is the same however many are drawn.
    """

    as_printed: bool = False
    tau: float | None = None
    seed: int = 0

    @cached_property
    def model(self) -> odeleap.Model:
        return odeleap.Model.load("cyanobacteria-as-printed" if self.as_printed else "cyanobacteria")

    @cached_property
    def euler(self) -> odeleap.Solver:
        return odeleap.Solver(self.model, method="euler", fixed_step=EULER_STEP)

    def __str__(self) -> str:
        equation = "as printed" if self.as_printed else "corrected"
        return f"equation 3 {equation}, taus {'random' if self.tau is None else f'at {self.tau:g}'}, seed {self.seed}"

    def draw(self, runs: int) -> tuple[Floats, dict[str, Floats]]:
        """The starting states and the parameters of the first runs."""
        drawn = self._sweep(runs, np.array([0, EULER_STEP]), ["final"])["drawn"]
        values = dict.fromkeys(self.model.parameters, np.full(runs, self.tau))
        values |= {str(name): drawn.sel(name=name).values.copy() for name in drawn["name"].values}
        return np.stack([values.pop(name) for name in self.model.states], axis=1), values

    def summaries(self, runs: int, progress: Callable[[int, int], None] | None = None) -> xarray.Dataset:
        """Each whole run's final, peak and mean values. No run is kept."""
        return self._sweep(runs, _times(_SUMMARY_STRIDE), ["final", "peak", "mean"], progress=progress)

    def samples(self, runs: int) -> Floats:
        """(run, sample, state), a sample for every 25 steps."""
        return self._sweep(runs, _times(STEPS_PER_SAMPLE), ["runs"], chunk=runs)["runs"].values

    def save_matrices(self, runs: int, folder: Path) -> None:
        """A file for each run, as the paper keeps it: a row for every step, and the time in the first column."""
        times, (states, parameters) = _times(1), self.draw(runs)
        for first in range(0, runs, _MATRICES_AT_ONCE):
            some = slice(first, first + _MATRICES_AT_ONCE)
            initial = dict(zip(self.model.states, states[some].T, strict=True))
            solved = self.euler.simulate(times, {name: value[some] for name, value in parameters.items()}, initial)
            for k, run in enumerate(solved.values, first):
                write_csv(folder / f"run-{k:05}.csv", ["time", *self.model.states], [times, *run.T])

    def _sweep(
        self,
        runs: int,
        times: Floats,
        keep: Sequence[str],
        chunk: int | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> xarray.Dataset:
        fixed = {name: self.tau for name in self.model.parameters if name.startswith("tau") and self.tau is not None}
        result = odeleap.sweep(
            self.euler,
            times,
            parameters={name: fixed.get(name, (0, 1)) for name in self.model.parameters},
            initial=dict.fromkeys(self.model.states, (0, 1)),
            runs=runs,
            design="random",
            seed=self.seed,
            keep=keep,
            chunk=chunk,
            progress=progress,
        )
        if result.failures:
            failed = sum(result.failures.values())
            raise odeleap.SolverError(f"Euler's method blew up in {failed:,} runs ({self}). Choose a smaller tau.")
        assert result.data is not None
        return result.data


def _times(stride: int) -> Floats:
    return np.round(np.arange(0, STEPS + 1, stride) * EULER_STEP, 2)
