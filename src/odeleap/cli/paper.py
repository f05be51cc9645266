"""`odeleap paper`: the paper's experiment, run again."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from odeleap.cli.options import Seed
from odeleap.cli.progress import stages
from odeleap.errors import InputError
lazy from odeleap.paper.circuit import Circuit
lazy from odeleap.paper.study import Study


class Part(StrEnum):
    RUNS = "runs"
    TRAINING = "training"
    TIMINGS = "timings"


class Split(StrEnum):
    REPLACEMENT = "replacement"
    DISJOINT = "80/10/10"


def paper(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for tables and figures.")],
    quick: Annotated[bool, typer.Option("--quick", help="Fewer runs, and shorter training and timings.")] = False,
    part: Annotated[list[Part] | None, typer.Option(help="Do only this. Repeatable.  [default: all]")] = None,
    lookahead: Annotated[
        list[int] | None,
        typer.Option(min=1, max=1000, metavar="N", help="In samples. Repeatable.  [default: 1, 5, 10, 15, 25, 50]"),
    ] = None,
    cap: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="The most batches for a lookahead.  [default: 50000; quick: 5000]"),
    ] = None,
    no_cap: Annotated[bool, typer.Option("--no-cap", help="Train until 3% is reached, or until Ctrl-C.")] = False,
    split: Annotated[Split, typer.Option(help="How pairs are shared between training and test.")] = Split.REPLACEMENT,
    as_printed: Annotated[bool, typer.Option("--as-printed", help="Keep equation 3 as it is printed.")] = False,
    tau: Annotated[float | None, typer.Option(min=0, help="Fix the three taus.  [default: random]")] = None,
    matrices: Annotated[
        int, typer.Option(min=0, metavar="N", help="Also save the first N runs in DIR/matrices, 6 MB each.")
    ] = 0,
    seed: Seed = 0,
) -> None:
    """Reproduce the paper: its runs, Figure 1, Figure 2 and Table 1."""
    if cap and no_cap:
        raise InputError("--cap and --no-cap contradict each other. Keep one.")
    folder = output / "matrices" if matrices else output
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}. Choose another.") from None

    study = Study(Circuit(as_printed, tau, seed), output, split=split.value)
    if quick:
        study = replace(study, cap=5000, runs=10_000, training_runs=300, timing_seconds=0.01)
    lookaheads = tuple(sorted(set(lookahead or study.lookaheads)))
    study = replace(study, lookaheads=lookaheads, cap=None if no_cap else cap or study.cap)
    if matrices:
        study.circuit.save_matrices(matrices, folder)
    for one, run in zip(Part, (Study.make_runs, Study.train, Study.time), strict=True):
        if one in (part or Part):
            with stages() as show:
                findings = run(replace(study, progress=show))
            print(findings, flush=True)
    print(f"The tables and figures are in {output}.")
