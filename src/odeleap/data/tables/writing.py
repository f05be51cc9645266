"""The one place where CSV is written."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from odeleap.storage import PathLike, replacing

_PIECE_CELLS = 200_000  # held as Python's objects at one time
_FORMULA_START = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[-=+@])")  # some spreadsheets also split at these marks


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    """Rows as CSV. Numbers read back exactly, and text that a spreadsheet would run gets an apostrophe before it."""
    text = io.StringIO()
    safe = ([_FORMULA_START.sub(r"\1'", cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(safe)
    return text.getvalue()


def csv_pieces(names: Sequence[str] | None, columns: Sequence[npt.ArrayLike]) -> Iterator[str]:
    """The CSV of columns of equal length, in pieces of bounded size. Without names there is no header."""
    arrays = [np.asarray(column) for column in columns]
    if names is not None:
        yield csv_text([names])
    rows = _PIECE_CELLS // len(arrays) + 1
    for first in range(0, len(arrays[0]), rows):
        yield csv_text(zip(*(array[first : first + rows].tolist() for array in arrays), strict=True))


def write_csv(path: PathLike, names: Sequence[str] | None, columns: Sequence[npt.ArrayLike]) -> None:
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        file.writelines(csv_pieces(names, columns))
