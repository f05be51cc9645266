"""A network that predicts a run's next samples from its last few, with no model behind it."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from odeleap.data.recordings import Recordings, as_recordings, is_labelled, same_interval
from odeleap.errors import InputError
from odeleap.forecaster import file_format
from odeleap.forecaster.recurrence import Recurrence
from odeleap.forecaster.report import ForecastReport
from odeleap.forecaster.scaling import Scaling
from odeleap.stepping.arguments import Floats, as_count, as_numbers
from odeleap.storage import PathLike

_NUMBERS_AT_ONCE = 500_000  # bounds the memory of the features, and holds several of the largest windows


class Forecaster:
    """Made by `odeleap.learn`. It has no guard: it answers for any input, and is right only near its runs.

    `interval` is the time between samples, if the runs had times. `report` holds the errors on held-out runs.
    """

    def __init__(
        self,
        variables: Sequence[str],
        history: int,
        interval: float | None,
        scaling: Scaling,
        gates: Floats,
        head: Floats,
        report: ForecastReport | None = None,
    ) -> None:
        self.variables, self.interval, self.report = tuple(variables), interval, report
        self.history, self.lookahead = history, len(scaling.reach)
        self._scaling, self._gates, self._head = scaling, gates, head
        self._every_sample = Recurrence(history, gates, head)
        self._last_sample = Recurrence(history, gates, head[-len(variables) :])

    def __repr__(self) -> str:
        return f"<Forecaster of {len(self.variables)} variables: history {self.history}, lookahead {self.lookahead}>"

    def predict(self, recent: Any) -> Floats:
        """(cells, history, variables) -> (cells, variables), `lookahead` samples after the last.

        Of longer runs, the last `history` samples count. A `DataArray` is matched by its variables' names.
        """
        return self._forecast(self._windows(recent), self._last_sample)[:, 0]

    def extend(self, recent: Any, samples: int) -> Floats:
        """Return the next (cells, samples, variables). Past the lookahead, predictions are fed back as history."""
        windows, samples = self._windows(recent), as_count(samples, "samples", lowest=1)
        result = np.empty((len(windows), samples, len(self.variables)), windows.dtype)
        for first in range(0, samples, self.lookahead):
            ahead = self._forecast(windows, self._every_sample)
            result[:, first : first + self.lookahead] = ahead[:, : samples - first]
            windows = np.concatenate([windows, ahead], axis=1)[:, -self.history :]
        return result

    def save(self, path: PathLike) -> None:
        contents = file_format.Contents(
            self.variables, self.history, self.interval, self._scaling, self._gates, self._head, self.report
        )
        file_format.save(path, contents)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        return cls(*file_format.load(path))

    def _windows(self, recent: Any) -> Floats:
        if is_labelled(recent) or isinstance(recent, Recordings):
            return self._ends_of(as_recordings(recent, self.variables))
        array = as_numbers(recent, "recent")
        if array.ndim != 3 or array.shape[1] < self.history or array.shape[2] != len(self.variables):
            raise InputError(
                f"recent has shape {array.shape}, and must be (cells, {self.history}, {len(self.variables)}): for "
                f"each cell, its last {self.history} samples of {list(self.variables)!r:.200}, the oldest first."
            )
        windows = array[:, -self.history :]
        if not np.isfinite(windows).all():
            cell, sample, variable = np.argwhere(~np.isfinite(windows))[0]
            raise InputError(
                f"recent[{cell}, {sample + array.shape[1] - self.history}, {variable}] is "
                f"{windows[cell, sample, variable]}. Fill it in, or leave that cell out."
            )
        return windows

    def _ends_of(self, recorded: Recordings) -> Floats:
        if self.interval and recorded.interval and not same_interval(recorded.interval, self.interval):
            raise InputError(
                f"The samples of {recorded.runs[0].source} are {recorded.interval:g} apart, and the forecaster learned "
                f"from samples {self.interval:g} apart. Resample them, or learn again."
            )
        for run in (run for run in recorded.runs if len(run.values) < self.history):
            raise InputError(
                f"{run.source} has {len(run.values)} samples, and the forecaster reads the last {self.history}. "
                "Give it more, or leave that run out."
            )
        return np.stack([run.values[-self.history :] for run in recorded.runs])

    def _forecast(self, windows: Floats, network: Recurrence) -> Floats:
        scaling = self._scaling
        reach = scaling.reach[-(network.recipe.outputs // len(self.variables)) :]
        result = np.empty((len(windows), *reach.shape), windows.dtype)
        cells = _NUMBERS_AT_ONCE // max(reach.size, self.history * len(self.variables))
        for first in range(0, len(windows), cells):
            part = windows[first : first + cells]
            features, pace = scaling.encode(scaling.levels(part))
            changes = network(features).reshape(-1, *reach.shape) * reach * pace
            result[first : first + cells] = scaling.values(part[:, -1:], changes)
        return result
