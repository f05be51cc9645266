"""The parts of the reproduction. Each writes its files, and returns its findings as Markdown."""

from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from functools import partial
from pathlib import Path
from time import thread_time

import numpy as np

from odeleap.data.tables import write_csv
from odeleap.paper import figures, published, recipe, write_up
from odeleap.paper.circuit import Circuit
from odeleap.paper.pairs import Pairs, Split
from odeleap.paper.rivals import rivals
from odeleap.paper.timings import one_thread, time_rivals
from odeleap.storage import replacing

_SETTLED = 0.01  # the distance from a run's last sample, as a share of that sample's norm


@dataclass(frozen=True)
class Study:
    circuit: Circuit
    folder: Path
    lookaheads: tuple[int, ...] = published.LOOKAHEADS
    split: Split = "replacement"
    cap: int | None = 50_000  # batches for each lookahead
    runs: int = published.RUNS
    training_runs: int = published.TRAINING_RUNS
    timing_seconds: float = 0.05
    progress: Callable[[str, float], None] = lambda stage, share: None

    def make_runs(self) -> str:
        """Time all the runs, and look at what the first of them do under each reading of equation 3."""
        stage = f"making {self.runs:,} runs"
        with one_thread():
            self.circuit.summaries(1)  # which compiles
            started = thread_time()
            self.circuit.summaries(self.runs, lambda done, runs: self.progress(stage, done / runs))
            seconds = thread_time() - started
        header = ["Equation 3", "Runs that go negative", "Cross the pole of equation 5", "Median minutes to settle"]
        rows = [self._behaviour(replace(self.circuit, as_printed=printed)) for printed in (True, False)]
        return self._write(
            "runs.md",
            f"{self.runs:,} runs of {published.STEPS:,} Euler steps in float64, each summarised, took {seconds:.1f} s "
            f"of CPU time\non {write_up.processor()}. "
            f"The paper's {published.RUNS:,} took {published.MINUTES_FOR_RUNS} minutes.\n\n"
            f"Of the first {self.training_runs:,}:\n\n{write_up.table(header, rows)}",
        )

    def train(self) -> str:
        """Figure 1. Ctrl-C ends the present lookahead's training, and keeps what it has reached."""
        samples = self.circuit.samples(self.training_runs)

        def show(lookahead: int, check: recipe.Check) -> None:
            share = check.step / self.cap if self.cap else published.TARGET_ERROR / check.mean_error
            self.progress(f"training for lookahead {lookahead}", share)

        trainings = []
        for n in self.lookaheads:  # the files are written after each, since one may take hours
            trainings.append(recipe.train(Pairs(samples, n), self.split, self.cap, self.circuit.seed, partial(show, n)))
            rows = [(one.lookahead, *check) for one in trainings for check in one.checks]
            write_csv(self.folder / "figure1.csv", ["lookahead", *recipe.Check._fields], list(zip(*rows, strict=True)))
            figures.draw_convergence(trainings, self.folder / "figure1.png")
            text = self._write("training.md", f"Split: {self.split}. {write_up.training_table(trainings)}")
        return text

    def time(self) -> str:
        """Table 1 and Figure 2."""
        contenders, timings = rivals(self.circuit), []
        for k, lookahead in enumerate(self.lookaheads):
            self.progress(f"timing lookahead {lookahead}", k / len(self.lookaheads))
            timings += time_rivals(contenders, lookahead, self.timing_seconds)
        names = ["method", "cells_in_a_call", "lookahead", "mean_seconds", "spread_seconds"]
        write_csv(self.folder / "table1.csv", names, list(zip(*map(astuple, timings), strict=True)))
        figures.draw_timings(timings, self.folder / "figure2.png")
        return self._write("table1.md", write_up.timing_table(timings, self.timing_seconds))

    def _behaviour(self, circuit: Circuit) -> list[str]:
        samples, (_, parameters) = circuit.samples(self.training_runs), circuit.draw(self.training_runs)
        negative = (samples < 0).any(axis=(1, 2))
        past_pole = samples[:, :, circuit.model.states.index("C_p")].min(axis=1) + parameters["kappa_A"] < 0
        last = samples[:, -1:]
        away = np.linalg.norm(samples - last, axis=2) > _SETTLED * np.linalg.norm(last, axis=2)
        settled_at = (away * np.arange(1, away.shape[1] + 1)).max(axis=1) * published.SAMPLE_MINUTES
        label = "as printed" if circuit.as_printed else "corrected"
        return [label, f"{negative.mean():.1%}", f"{past_pole.mean():.1%}", f"{np.median(settled_at):.0f}"]

    def _write(self, name: str, findings: str) -> str:
        text = f"Circuit: {self.circuit}.\n{findings}\n"
        with replacing(self.folder / name) as partial_file:
            partial_file.write_text(text, encoding="utf-8")
        return text
