"""Recorded runs as windows of history and future, and the scales and scores that come from them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import numpy.typing as npt

from odeleap.forecaster.forecaster import Forecaster
from odeleap.forecaster.report import METHODS, Score
from odeleap.forecaster.scaling import LEVEL, ORDERS, Scaling
from odeleap.stepping.arguments import Floats

type Rows = npt.NDArray[np.intp]
_MOST_NUMBERS = 3_000_000  # in the windows that one scale or score is taken from, which bounds the memory


class Windows:
    """Runs laid end to end. A window is named by the row of its last known sample, and never spans two runs."""

    def __init__(self, runs: Sequence[Floats], history: int) -> None:
        self.values, self.history = np.concatenate(runs, dtype=np.float64), history
        lengths = np.array([len(run) for run in runs])
        self.after = np.repeat(np.cumsum(lengths) - 1, lengths) - np.arange(len(self.values))
        self.before = np.repeat(lengths - 1, lengths) - self.after  # for each row, the samples in its run

    def ends(self, ahead: int) -> Rows:
        return np.flatnonzero((self.before >= self.history - 1) & (self.after >= ahead))

    def some_ends(self, ahead: int, random: np.random.Generator, most: int = 20_000) -> Rows:
        ends = self.ends(ahead)
        most = min(most, _MOST_NUMBERS // ((self.history + ahead) * self.values.shape[1]) + 1)
        return ends if len(ends) <= most else random.choice(ends, most, replace=False)

    def past(self, ends: Rows) -> Rows:
        return ends[:, None] + np.arange(1 - self.history, 1)

    def future(self, ends: Rows, ahead: int) -> Rows:
        return ends[:, None] + np.arange(1, ahead + 1)


def choose_scaling(windows: Windows, lookahead: int) -> Scaling:
    values = windows.values
    knee = np.array([np.median(abs(column[column != 0])) if column.any() else 1.0 for column in values.T])
    floor = np.where(values.min(axis=0) < 0, -np.inf, 0.0)
    scaling = Scaling(knee, np.empty(0), np.empty(0), np.empty(0), floor)
    levels = scaling.levels(values)
    spreads = [np.where(np.ptp(levels, axis=0) > 0, levels.std(axis=0), 0)]
    for order in range(1, ORDERS):
        differences = abs(np.diff(levels, order, axis=0)[windows.before[order:] >= order])
        spreads.append(differences.sum(axis=0) / max(len(differences), 1))
    # A difference this far below the spread is rounding, which must not be magnified.
    spread = np.where(spreads[LEVEL] > 0, np.maximum(spreads, 1e-6 * spreads[LEVEL]), 1.0)
    # The change is measured at a few distances, since all of them would take a pass over the runs each.
    distances = np.unique(np.geomspace(1, lookahead, 6).round().astype(int))
    moves = np.array([abs(levels[k:] - levels[:-k])[windows.before[k:] >= k].mean(axis=0) for k in distances])
    reach = np.stack([np.interp(np.arange(1, lookahead + 1), distances, column) for column in moves.T], axis=1)
    return replace(scaling, centre=levels.mean(axis=0), spreads=spread, reach=reach)


def deviations_of(windows: Windows) -> list[float]:
    values = windows.values
    return np.where(np.ptp(values, axis=0) > 0, abs(values - values.mean(axis=0)).mean(axis=0), 0).tolist()


def score(
    forecaster: Forecaster, windows: Windows, ahead: int, deviations: list[float], random: np.random.Generator
) -> Score:
    """The line goes through the last two samples; where a run has had only one, it is level."""
    ends, values = windows.some_ends(ahead, random, most=5000), windows.values
    last, earlier = values[ends], values[ends - (windows.before[ends] > 0)]
    guesses = forecaster.extend(values[windows.past(ends)], ahead)[:, -1], last, last + ahead * (last - earlier)
    errors = (abs(guess - values[ends + ahead]).mean(axis=0).tolist() for guess in guesses)
    return Score(ahead, len(ends), dict(zip(METHODS, errors, strict=True)), deviations)
