"""The `--ranges FILE` option, and how it joins the ranges that are typed out."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from odeleap.cli.options import parse_ranges
lazy from odeleap.data.range_tables import read_ranges
lazy from odeleap.stepping.model import Model

RangesFile = Annotated[
    Path | None,
    typer.Option(
        "--ranges",
        metavar="FILE",
        help="A table with the columns name, low, high, and if wanted scale and input; or a PEtab parameter table. "
        "A range on the command line replaces the file's.",
    ),
]


def gather_ranges(
    model: Model,
    file: Path | None,
    vary: list[str] | None,
    initial: list[str] | None,
    inputs: list[str] | None = None,
) -> dict[str, dict[str, Any]]:
    """The keyword arguments `parameters`, `initial` and `inputs`."""
    typed = {"parameters": parse_ranges(vary), "initial": parse_ranges(initial), "inputs": parse_ranges(inputs)}
    if file is None:
        return typed
    read = read_ranges(file, model)
    for note in read.notes:
        print(f"note: {note}", file=sys.stderr)
    replaced = {name for ranges in typed.values() for name in ranges}
    listed = {"parameters": read.parameters, "initial": read.initial, "inputs": read.inputs}
    return {
        kind: {name: one for name, one in listed[kind].items() if name not in replaced} | ranges
        for kind, ranges in typed.items()
    }
