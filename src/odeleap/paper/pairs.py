"""The paper's pairs of a sample and a later one, its two ways to split them, and the errors of a prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import numpy.typing as npt

from odeleap.paper.published import SAMPLE_MINUTES
from odeleap.stepping.arguments import Floats

type Split = Literal["replacement", "80/10/10"]
type Numbers = npt.NDArray[np.int64]
TRANSIENT_MINUTES = 25


class Sample(NamedTuple):
    inputs: Floats
    targets: Floats


@dataclass(frozen=True, eq=False)
class Pairs:
    """The pairs of all runs, pooled and numbered."""

    runs: Floats  # (run, sample, state)
    lookahead: int

    @property
    def per_run(self) -> int:
        return self.runs.shape[1] - self.lookahead

    def __getitem__(self, numbers: Numbers) -> Sample:
        run, sample = np.divmod(numbers, self.per_run)
        return Sample(self.runs[run, sample], self.runs[run, sample + self.lookahead])

    def split(self, how: Split, random: np.random.Generator) -> tuple[Numbers, Numbers, Numbers]:
        """The pools to train on, to decide when to stop, and to test on. With replacement, each holds every pair."""
        count = len(self.runs) * self.per_run
        if how == "replacement":
            every = np.arange(count)
            return every, every, every
        training, validation, test = np.split(random.permutation(count), [count * 8 // 10, count * 9 // 10])
        return training, validation, test

    def starting_by(self, minutes: float, pool: Numbers) -> Numbers:
        return pool[pool % self.per_run * SAMPLE_MINUTES <= minutes]


def mean_error(predicted: Floats, targets: Floats) -> float:
    """One reading of "relative normed error": each pair's |predicted - target| / |target|, averaged."""
    return float(np.mean(np.linalg.norm(predicted - targets, axis=1) / np.linalg.norm(targets, axis=1)))


def pooled_errors(predicted: Floats, targets: Floats, batch: int | None = None) -> Floats:
    """The other reading: the norm of all errors over the norm of all targets, in each batch or in the whole."""
    width = targets.shape[1] * (batch or len(targets))
    misses, sizes = (np.linalg.norm(one.reshape(-1, width), axis=1) for one in (predicted - targets, targets))
    return misses / sizes


class Comparison(NamedTuple):
    network: float
    no_change: float


def compare(predict: Callable[[Floats], Floats], pairs: Pairs, pool: Numbers) -> dict[str, Comparison]:
    whole = pairs[pool]
    transient, first = (pairs[pairs.starting_by(minutes, pool)] for minutes in (TRANSIENT_MINUTES, 0))

    def both(error: Callable[[Floats, Floats], float], sample: Sample) -> Comparison:
        return Comparison(error(predict(sample.inputs), sample.targets), error(*sample))

    return {
        "whole runs": both(mean_error, whole),
        "whole runs, pooled": both(lambda predicted, targets: float(pooled_errors(predicted, targets)[0]), whole),
        f"first {TRANSIENT_MINUTES} minutes": both(mean_error, transient),
        "from t = 0": both(mean_error, first),
    }
