"""Recorded runs: evenly spaced, finite samples of the same variables, from any simulator or instrument."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import numpy.typing as npt

from odeleap.errors import InputError, did_you_mean
from odeleap.stepping.arguments import Floats, as_numbers

_JITTER = 0.02  # of the interval: room for times that were rounded, and for an instrument's clock


@dataclass(frozen=True, eq=False)
class Run:
    source: str  # for messages: the file, the run in it, or both
    label: str  # the short name that results carry
    variables: tuple[str, ...]
    values: Floats  # (time, variable)
    times: Floats | None
    where: Callable[[int], str]  # the start of a message about a sample


class _Stack(Sequence[Run]):
    """The runs of one array. Each is made only when it is asked for, since there may be millions."""

    def __init__(self, first: Run, values: Floats) -> None:
        self._first, self.values = first, values

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, k: Any) -> Any:
        source = f"run {k}"
        return Run(source, str(k), self._first.variables, self.values[k], self._first.times, _rows_of(source))


@dataclass(frozen=True, eq=False)
class Recordings:
    """Runs that have been checked."""

    runs: Sequence[Run]
    variables: tuple[str, ...]
    interval: float | None  # the time between samples, if it is known
    notes: tuple[str, ...] = ()  # what the files held that is not here

    def __repr__(self) -> str:
        return f"<Recordings: {len(self.runs)} runs of {len(self.variables)} variables>"

    @property
    def lengths(self) -> npt.NDArray[np.intp]:
        if isinstance(self.runs, _Stack):
            return np.full(len(self.runs), self.runs.values.shape[1])
        return np.array([len(run.values) for run in self.runs])


def as_recordings(runs: Any, variables: Sequence[str] | None = None) -> Recordings:
    """Take an array or `DataArray` of (runs, time, variables), or a list of (time, variables) ones."""
    if isinstance(runs, Recordings):
        is_ready = variables is None or tuple(variables) == runs.variables
        return runs if is_ready else gather(runs.runs, variables, runs.notes)
    if is_labelled(runs):
        runs = runs.transpose(..., *(name for name in ("time", "variable") if name in runs.dims))
    if not isinstance(runs, list | tuple) and np.ndim(runs) != 3:
        raise InputError(
            f"The runs must be an array of shape (runs, time, variables), or a list of (time, variables) arrays, not "
            f"{type(runs).__name__} of shape {np.shape(runs)}. `odeleap.read_runs` reads them from files."
        )
    if isinstance(runs, list | tuple) or not len(runs):
        return gather([array_run(run, f"run {k}", str(k)) for k, run in enumerate(runs)], variables)
    return _gather_array(runs, variables)


def _gather_array(array: Any, variables: Sequence[str] | None) -> Recordings:
    """Its runs differ only in their numbers, so the first one and the first that is not finite speak for all."""
    first = array_run(array[0], "run 0", "0")
    if is_labelled(array) and "time" in array.dims[1:]:
        array = array.transpose(array.dims[0], "time", ...)
    values = _unmasked_numbers(array, "The runs")
    if variables is not None and tuple(variables) != first.variables:
        values = values[..., positions(first.variables, variables, first.source)]
        first = replace(first, variables=tuple(variables))
    runs = _Stack(first, values)
    suspect = np.argmin(np.isfinite(values).all(axis=(1, 2)))
    return replace(gather([runs[0], runs[suspect]], variables), runs=runs)


def is_labelled(array: Any) -> bool:
    """Whether it is a `DataArray`, asked without importing xarray."""
    return hasattr(array, "coords") and hasattr(array, "transpose")


def array_run(array: Any, source: str, label: str, times: Floats | None = None) -> Run:
    names = None
    if hasattr(array, "columns"):
        raise InputError(f"{source} is a DataFrame. Pass the variables alone, as in frame[['x', 'y']].to_numpy().")
    if is_labelled(array) and array.ndim == 2:
        array = array.transpose("time", ...) if "time" in array.dims else array
        times, names = (array[name].values if name in array.coords else None for name in array.dims)
        if times is not None and times.dtype.kind in "mM":
            times = (times - times[0]) / np.timedelta64(1, "s")
    values = _unmasked_numbers(array, source)
    if values.ndim != 2 or not values.size:
        raise InputError(f"{source} has shape {values.shape}, and must be (time, variables), with some of each.")
    times = None if times is None else as_numbers(times, f"The times of {source}").astype(np.float64)
    if times is not None and times.shape != values.shape[:1]:
        raise InputError(f"{source} has {len(values)} samples and {times.size} times. Give one time for each.")
    variables = default_names(values.shape[1]) if names is None else tuple(map(str, names))
    return Run(source, label, variables, values, times, _rows_of(source))


def _unmasked_numbers(array: Any, source: str) -> Floats:
    return as_numbers(array.astype(np.float64).filled(np.nan) if np.ma.is_masked(array) else array, source)


def _rows_of(source: str) -> Callable[[int], str]:
    return lambda row: f"{source}, row {row}"


def default_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{k + 1}" for k in range(count))


def positions(names: tuple[str, ...], wanted: Sequence[str], source: str) -> list[int]:
    """Find variables by name; or by position, where one side has no names of its own."""
    if set(wanted) <= set(names):
        return [names.index(name) for name in wanted]
    if len(names) == len(wanted) and default_names(len(names)) in (names, tuple(wanted)):
        return list(range(len(names)))
    missing = next(name for name in wanted if name not in names)
    raise InputError(
        f"{source} has no variable {missing!r}.{did_you_mean(missing, names)} It has {list(names)!r:.200}, "
        f"and needs {list(wanted)!r:.200}."
    )


def gather(runs: Sequence[Run], variables: Sequence[str] | None = None, notes: Sequence[str] = ()) -> Recordings:
    """Check the runs, and bring their variables into one order."""
    if not runs:
        raise InputError("There are no runs. Give some, each as a (time, variables) array.")
    wanted = runs[0].variables if variables is None else tuple(variables)
    if len(set(wanted)) < len(wanted):
        raise InputError(f"A variable is named twice in {list(wanted)!r:.200}. Keep one.")
    ordered = []
    for run in runs:
        if variables is None and len(run.variables) != len(wanted):
            raise InputError(
                f"{run.source} has {list(run.variables)!r:.200}, and {runs[0].source} has {list(wanted)!r:.200}. "
                "Choose variables that all runs have (--variable)."
            )
        values = run.values if run.variables == wanted else run.values[:, positions(run.variables, wanted, run.source)]
        if not np.isfinite(values).all():
            row, column = np.argwhere(~np.isfinite(values))[0].tolist()
            raise InputError(
                f"{run.where(row)}: {wanted[column]} is {values[row, column]}. "
                "Fill it in, or cut the run there into two."
            )
        ordered.append(Run(run.source, run.label, wanted, values, run.times, run.where))
    return Recordings(tuple(ordered), wanted, _common_interval(runs), tuple(notes))


def same_interval(interval: Any, other: float) -> Any:
    return abs(interval - other) <= _JITTER * other


def _common_interval(runs: Sequence[Run]) -> float | None:
    timed = [(run, _interval(run, run.times)) for run in runs if run.times is not None and len(run.times) > 1]
    if not timed:
        return None
    first, common = timed[0]
    for run, interval in timed:
        if not same_interval(interval, common):
            raise InputError(
                f"{run.where(1)}: the samples are {interval:g} apart, and those of {first.source} are "
                f"{common:g} apart. Resample the runs to one interval."
            )
    return common


def _interval(run: Run, times: Floats) -> float:
    for row in np.flatnonzero(~np.isfinite(times))[:1].tolist():
        raise InputError(f"{run.where(row)}: the time is {times[row]}. Fill it in.")
    gaps = np.diff(times)
    for row in np.flatnonzero(gaps <= 0)[:1].tolist():
        raise InputError(
            f"{run.where(row + 1)}: the time goes from {times[row]:.10g} to {times[row + 1]:.10g}, and must rise. Sort "
            "the rows and remove repeated ones. If a new run starts here, name the column of runs (--run)."
        )
    usual = float(np.quantile(gaps, 0.5, method="lower"))
    for row in np.flatnonzero(~same_interval(gaps, usual))[:1].tolist():
        raise InputError(
            f"{run.where(row + 1)}: the time goes from {times[row]:.10g} to {times[row + 1]:.10g}, and other samples "
            f"are {usual:g} apart. Resample the run evenly, or cut it there into two."
        )
    return float(gaps.mean())
