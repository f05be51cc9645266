"""What the commands that write a time course share."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

lazy from odeleap.data.tables import csv_pieces, write_csv

CsvOutput = Annotated[
    Path | None, typer.Option("--output", "-o", help="The CSV file to write.  [default: standard output]")
]


def tidy_times(times: Iterable[float]) -> list[float]:
    """Show 0.3, and not 0.30000000000000004."""
    return [float(f"{time:.15g}") for time in times]


def write_columns(output: Path | None, names: Sequence[str], columns: Sequence[Any]) -> None:
    if output:
        write_csv(output, names, columns)
    else:
        sys.stdout.writelines(csv_pieces(names, columns))
