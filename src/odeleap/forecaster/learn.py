"""From recorded runs to a forecaster."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from odeleap.data.recordings import Recordings, as_recordings
from odeleap.errors import InputError
from odeleap.forecaster.forecaster import Forecaster
from odeleap.forecaster.learner import BATCH_SIZE, Dataset, Lstm
from odeleap.forecaster.recurrence import Recurrence, require_sizes
from odeleap.forecaster.report import ForecastReport, too_short_notice
from odeleap.forecaster.windows import Rows, Windows, choose_scaling, deviations_of, score
from odeleap.stepping.arguments import Floats, as_count, as_number
from odeleap.training.clock import Clock
from odeleap.training.loop import descend, small_matrices

# All of these are tuned.
_HELD_OUT = 0.1  # of the runs to choose the weights, and as many again for the report; more leaves fewer to learn from
_RATE, _WEIGHT_DECAY = 1.2e-2, 0.05  # more decay fits the training runs less closely, which helps where they are few
_MOST_PASSES = 5000  # over the training windows; few runs are learned by heart long before
_CHECKS, _CHECKED_WINDOWS = 30, 3000  # on the validation runs; more choose better, and take time from training
_AVERAGED_SHARE = 0.02  # of the running average that each step replaces, so it spans about 50 steps
_FEWEST_STRETCHES = 10  # so that very long runs do not crowd out the others
_CONTINUED = 4  # lookaheads, for the report's second score
_LAST_SHARE, _TESTING_SECONDS = 0.97, 0.3  # the descent ends by that share of the budget, less this
# A step's planned cost: a fixed part, and a part for each multiply-add of the forward pass.
_STEP_SECONDS, _MULTIPLY_ADD_SECONDS = 2.5e-3, 1.3e-10
# The planned cost of preparing a run and each number in it, and the share of the budget that this may take.
_RUN_SECONDS, _NUMBER_SECONDS, _PREPARING = 3e-6, 2e-7, 0.15


def learn(
    runs: Any,
    lookahead: int,
    history: int = 8,
    *,
    budget: float = 180,
    seed: int = 0,
    hidden: int = 64,
    progress: Callable[[str, float], None] | None = None,
) -> Forecaster:
    """Train an LSTM of `hidden` units to predict a run's next `lookahead` samples from its last `history`.

    `runs` is an array or `DataArray` of shape (runs, time, variables), a list of runs of different lengths, or what
    `read_runs` returns. `budget` is in seconds. `progress` hears each stage and the share done. Ctrl-C ends the
    training early, and the best weights so far are still tested and returned.
    """
    clock = Clock(as_number(budget, "budget (in seconds)", lowest=1))
    lookahead, history = as_count(lookahead, "lookahead", lowest=1), as_count(history, "history", lowest=1)
    hidden, random = as_count(hidden, "hidden", lowest=1), np.random.default_rng(as_count(seed, "seed"))
    announce = progress or (lambda stage, share: None)
    recorded = as_recordings(runs)
    require_sizes(history, lookahead, len(recorded.variables))
    split, too_short = _split(recorded, history + lookahead, _PREPARING * clock.budget, random)
    training, validation, test = (Windows(part, history) for part in split.values())
    scaling = choose_scaling(training, lookahead)
    if not scaling.reach.any():
        raise InputError("No variable changes during a training run, so there is nothing to learn. Check the runs.")
    if too_short:
        warnings.warn(too_short_notice(too_short), stacklevel=2)

    with small_matrices():
        lstm = Lstm(Dataset(training, scaling), hidden, random)
        best = _Checkpoint(lstm, Dataset(validation, scaling), random)
        work = BATCH_SIZE * (history * lstm.gates.numel() + lstm.head.numel())
        affordable = clock.budget / (_STEP_SECONDS + work * _MULTIPLY_ADD_SECONDS)
        steps = math.ceil(min(affordable, _MOST_PASSES * max(len(training.ends(lookahead)) / BATCH_SIZE, 1)))

        def gradients(share: float) -> list[torch.Tensor]:
            announce("training", share)
            best.follow(share)
            for matrix in (lstm.gates, lstm.head):
                matrix.mul_(1 - _WEIGHT_DECAY * _RATE * (1 - share))
            return lstm.gradients()

        descend(lstm.blocks, gradients, steps, _RATE, clock, max(clock.until(_LAST_SHARE) - _TESTING_SECONDS, 0.1))
        best.consider()

    announce("testing on held-out runs", 1)
    forecaster = Forecaster(recorded.variables, history, recorded.interval, scaling, *best.weights)
    deviations, far = deviations_of(training), _CONTINUED * lookahead
    at_lookahead = score(forecaster, test, lookahead, deviations, random)
    continued = score(forecaster, test, far, deviations, random) if len(test.ends(far)) else None
    counts = {name: len(part) for name, part in split.items()}
    if spare := len(recorded.runs) - len(too_short) - sum(counts.values()):
        counts["spare"] = spare
    names = list(recorded.variables)
    forecaster.report = ForecastReport(names, counts, too_short, at_lookahead, continued, best.steps, clock.elapsed)
    return forecaster


def _split(
    recorded: Recordings, span: int, seconds: float, random: np.random.Generator
) -> tuple[dict[str, list[Floats]], list[str]]:
    """By run, since the windows of one run are nearly copies of each other. Also name the runs that are too short."""
    lengths = recorded.lengths
    usable = np.flatnonzero(lengths >= span)
    if len(usable) < 3:
        raise InputError(
            f"Learning needs 3 runs of history + lookahead = {span} samples or more, to train, choose and test on "
            f"different ones. {len(usable)} of {len(lengths)} are that long, and the longest has "
            f"{lengths.max()}. Add runs, cut long ones into several, or lower the lookahead."
        )
    shuffled = _affordable(recorded, random.permutation(usable), span, seconds, random)
    held = max(1, round(_HELD_OUT * len(shuffled)))
    split = {"training": shuffled[2 * held :], "validation": shuffled[:held], "test": shuffled[held : 2 * held]}
    return split, [recorded.runs[k].source for k in np.flatnonzero(lengths < span).tolist()]


def _affordable(
    recorded: Recordings, order: Rows, span: int, seconds: float, random: np.random.Generator
) -> list[Floats]:
    """As many runs as `seconds` can prepare. If that is not all, a random stretch stands for each very long one."""
    lengths, sample_seconds = recorded.lengths[order], _NUMBER_SECONDS * len(recorded.variables)
    if (_RUN_SECONDS + lengths * sample_seconds).sum() <= seconds:
        return [recorded.runs[k].values for k in order]
    kept = np.minimum(lengths, max(int(seconds / sample_seconds) // _FEWEST_STRETCHES, 2 * _CONTINUED * span))
    count = max(3, int(np.searchsorted(np.cumsum(_RUN_SECONDS + kept * sample_seconds), seconds)))
    starts = random.integers((lengths - kept + 1)[:count])
    return [recorded.runs[k].values[start : start + size] for k, start, size in zip(order, starts, kept, strict=False)]


class _Checkpoint:
    """Keeps the weights that did best on the validation runs, which guards against learning few runs by heart.

    It judges a running average, so that weights from early on are not penalised for the high rate at that time.
    """

    def __init__(self, lstm: Lstm, validation: Dataset, random: np.random.Generator) -> None:
        ends = validation.windows.some_ends(validation.lookahead, random, most=_CHECKED_WINDOWS)
        self._batch = validation.batch(ends, validation.recent(ends))
        self._current = lstm.gates, lstm.head
        self._averages = [matrix.clone() for matrix in self._current]
        self._loss, self._checks, self.steps = math.inf, 0, 0
        self.weights: tuple[Floats, Floats]
        self.consider()

    def follow(self, share: float) -> None:
        self.steps += 1
        for average, matrix in zip(self._averages, self._current, strict=True):
            average.lerp_(matrix, max(_AVERAGED_SHARE, 5 / (self.steps + 5)))
        if share > (self._checks / _CHECKS) ** 2:  # more often at first, where few runs have their best
            self.consider()

    def consider(self) -> None:
        gates, head = (average.numpy().copy() for average in self._averages)
        features = self._batch.features.numpy()
        error = float(self._batch.loss(torch.from_numpy(Recurrence(features.shape[1], gates, head)(features))))
        self._checks += 1
        if error < self._loss or self._checks == 1:
            self._loss, self.weights = error, (gates, head)
