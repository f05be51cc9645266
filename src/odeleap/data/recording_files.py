"""Reading recorded runs from tables, NumPy files, and folders of either."""

import os
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from odeleap.data.recordings import Recordings, Run, array_run, default_names, gather, positions
from odeleap.data.tables import Table, read_table
from odeleap.errors import InputError
from odeleap.storage import PathLike

_ARRAYS, _TABLES = (".npy", ".npz"), (".csv", ".tsv", ".txt", ".dat")
_TIME = re.compile(r"(t|times?)(\s*[(\[].*[)\]])?|time[ _](s|sec|seconds|min|minutes|h|hours|d|days)", re.IGNORECASE)
_RUN = re.compile(r"(run|cell|track|trajectory|replicate)([ _.]?id)?|id", re.IGNORECASE)


def read_runs(
    source: PathLike | Sequence[PathLike],
    *,
    variables: Sequence[str] | None = None,
    time: str | Literal[False] | None = None,
    run: str | None = None,
) -> Recordings:
    """Read files, or folders of them, for `learn` and for a `Forecaster`.

    `time` and `run` name those columns where their names are unusual; `time=False` says that there are no times.
    In a matrix without a header, the first column is the time.
    """
    reader = _Reader([variables] if isinstance(variables, str) else variables, time, run)
    sources = [source] if isinstance(source, str | os.PathLike) else source
    files = [path for one in sources for path in reader.files(Path(one))]
    seen: set[Path] = set()
    for path in files:
        if path.resolve() in seen:
            raise InputError(f"{path} is given twice, so its runs could be both learned and held out. Give it once.")
        seen.add(path.resolve())
    runs = [one for path in files for one in reader.runs(path, prefix=f"{path}:" if len(files) > 1 else "")]
    return gather(runs, reader.variables, list(dict.fromkeys(reader.notes)))


@dataclass
class _Reader:
    variables: Sequence[str] | None
    time: str | Literal[False] | None
    run: str | None
    notes: list[str] = field(default_factory=list)

    def files(self, path: Path) -> list[Path]:
        if not path.is_dir():
            return [path]
        entries = sorted(one for one in path.glob("*") if not one.name.startswith("."))
        files = [one for one in entries if one.suffix.lower() in _ARRAYS + _TABLES and one.is_file()]
        if not files:
            raise InputError(f"{path} holds no runs. Their files end in {', '.join(_TABLES + _ARRAYS)}.")
        if others := sorted({one.name for one in entries} - {one.name for one in files}):
            self.notes.append(f"Not read in {path}, being neither tables nor arrays: {', '.join(others):.200}")
        return files

    def runs(self, path: Path, prefix: str) -> Iterator[Run]:
        if path.suffix.lower() in _ARRAYS:
            return self._array_runs(path, prefix)
        return self._table_runs(read_table(path), prefix)

    def _table_runs(self, table: Table, prefix: str) -> Iterator[Run]:
        run = self.run or _column_like(table, _RUN, "--run")
        time = self._time_column(table, run)
        times = table.numbers(time) if time else None
        groups = _rows_by_label(table, run) if run else {"": list(range(len(table)))}
        names, columns = self._variable_columns(table, [name for name in table.names if name not in (run, time)])
        values = np.stack([table.numbers(column) for column in columns], axis=1)
        for label, rows in groups.items():
            source = f"{table.path}, {run} {label}" if run else table.path
            where = _Lines(table.path, table.lines[rows])
            own_times = None if times is None else times[rows]
            yield Run(source, prefix + label if run else table.path, names, values[rows], own_times, where)

    def _time_column(self, table: Table, run: str | None) -> str | None:
        if self.time is not None:
            return self.time or None
        if not table.has_header:
            return next((name for name in table.names if name != run), None)
        if found := _column_like(table, _TIME, "--time"):
            return found
        raise InputError(
            f"{table.path} has no column named time among {list(table.names)!r:.200}. Name it with --time, "
            "or pass --no-time if the rows are evenly spaced samples."
        )

    def _variable_columns(self, table: Table, columns: list[str]) -> tuple[tuple[str, ...], list[str]]:
        """The variables' names, and the columns that hold them."""
        numeric = [name for name in columns if name in (self.variables or ()) or table.holds_numbers(name)]
        if not numeric:
            raise InputError(f"{table.path} has no column of numbers to learn from or predict. Add the variables.")
        names = tuple(numeric) if table.has_header else default_names(len(numeric))
        if self.variables is not None:
            return tuple(self.variables), [numeric[k] for k in positions(names, self.variables, table.path)]
        self.notes += [
            f"The column {name!r} holds no numbers, and is not used." for name in columns if name not in numeric
        ]
        return names, numeric

    def _array_runs(self, path: Path, prefix: str) -> Iterator[Run]:
        arrays = _load_arrays(path)
        clocks = [name for name in arrays if (name == self.time if self.time else _TIME.fullmatch(name))]
        if self.time and not clocks:
            raise InputError(f"{path} has no array named {self.time!r}. Leave out --time, or save the times in a .npz.")
        shared = arrays.pop(clocks[0]) if clocks else None
        shared = None if self.time is False else shared
        for name, array in arrays.items():
            source = f"{path}, array {name!r}" if name else str(path)
            if array.ndim == 3:
                for k, values in enumerate(array):
                    yield array_run(values, f"{source}, run {k}", f"{prefix}{name}{':' * bool(name)}{k}", shared)
            elif array.ndim == 2 and array.shape[1] > 1 and shared is None and self.time is not False:
                first = f"{source} (whose first column is taken as the time, unless you pass --no-time)"
                yield array_run(array[:, 1:], first, prefix + name if name else str(path), array[:, 0])
            else:
                yield array_run(array, source, prefix + name if name else str(path), shared)


@dataclass(frozen=True, eq=False)
class _Lines:
    """Names a run's rows without keeping the text of its table alive."""

    path: str
    lines: Any

    def __call__(self, row: int) -> str:
        return f"{self.path}, line {self.lines[row]}"


def _column_like(table: Table, pattern: re.Pattern[str], option: str) -> str | None:
    found = [name for name in table.names if pattern.fullmatch(name)]
    if option == "--time" and len(found) > 1:
        found = [name for name in found if name.lower().startswith("time")] or found  # then T is a variable
    if len(found) > 1:
        raise InputError(f"In {table.path}, each of {found} could be the {option[2:]}. Choose one with {option}.")
    return found[0] if found else None


def _rows_by_label(table: Table, column: str) -> dict[str, list[int]]:
    groups = defaultdict(list)
    for row, label in enumerate(table.texts(column)):
        if not label:
            raise InputError(f"{table.where(row)}: {column} is blank. Say in every row which run it belongs to.")
        groups[label].append(row)
    return groups


def _load_arrays(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return {"": loaded}
            return {name: np.asarray(array) for name, array in loaded.items()}
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from None
    except ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error:
        raise InputError(
            f"{path} is damaged, or holds Python objects, which are never loaded because that can run code. "
            "Save plain arrays of numbers; for runs of different lengths, numpy.savez(path, *runs)."
        ) from None
