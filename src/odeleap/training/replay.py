"""Prioritised replay: samples are drawn more often where the network last erred."""

import math
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from odeleap.stepping.arguments import Floats

type Rows = npt.NDArray[np.int32]
# A row is drawn in proportion to its error, capped at _MOST typical ones, plus _LEAST. All three are tuned: the floor
# keeps easy rows from being forgotten, and the cap keeps rows that cannot be learned from filling the batches.
_LEAST, _MOST = 1, 30
_UNSEEN = 3  # typical errors, for a row that has never been drawn
_THINNING = 37  # one row in so many gives the typical error; few runs have a multiple of it as their length


class Draw(NamedTuple):
    """The windows that one buffer gives to one batch."""

    starts: Rows  # the first row of each window
    errors: Floats  # (group, step, lane), for the learner to fill in


class ReplayBuffer:
    def __init__(self) -> None:
        self.steps = 0
        self.rows: Floats = np.empty((0, 0), np.float32)
        self._errors: Floats = np.empty(0, np.float32)  # NaN until a row has been drawn
        self._drawn: Draw | None = None  # the latest batches, stacked

    def add(self, samples: Floats) -> None:
        """Take (cell, step, row) samples."""
        self.steps, width = samples.shape[1:]
        self.rows = np.concatenate([self.rows.reshape(-1, width), samples.reshape(-1, width)])
        self._errors = np.append(self._errors, np.full(len(samples) * self.steps, np.nan, np.float32))

    def draw(self, shape: tuple[int, int, int, int], random: np.random.Generator) -> list[Draw]:
        """Return (batches, groups, steps, lanes) of windows that each lie within one run."""
        self._note_errors()
        batches, groups, length, lanes = shape
        some = self._errors[::_THINNING]
        known = some[np.isfinite(some)]
        typical = known.mean() if len(known) else np.float32(1)
        errors = np.minimum(np.where(np.isnan(self._errors), _UNSEEN * typical, self._errors), _MOST * typical)
        drawn = draw_in_proportion(errors + _LEAST * typical, batches * groups * lanes, random)
        runs, steps = np.divmod(drawn, self.steps)
        steps = np.clip(steps - random.integers(length, size=len(steps)), 0, self.steps - length)
        starts = (runs * self.steps + steps).astype(np.int32).reshape(batches, -1)
        self._drawn = Draw(starts, np.full(shape, np.nan, np.float32))
        return [Draw(*one) for one in zip(*self._drawn, strict=True)]

    @property
    def recent_error(self) -> float:
        return float(np.nanmean(self._drawn.errors)) if self._drawn else math.nan

    def _note_errors(self) -> None:
        """Every step of a window shares the blame."""
        if self._drawn:
            starts, errors = self._drawn
            rows = starts.reshape(*errors.shape[:2], 1, -1) + np.arange(errors.shape[2])[:, None]
            self._errors[rows] = errors.mean(axis=2, keepdims=True)


def draw_in_proportion(chances: Floats, count: int, random: np.random.Generator) -> npt.NDArray[np.intp]:
    """Systematic sampling: evenly spaced marks are much quicker to look up than random ones."""
    shares = np.cumsum(chances, dtype=float)
    marks = (np.arange(count) + random.random()) * (shares[-1] / count)
    return random.permutation(np.searchsorted(shares[:-1], marks))
