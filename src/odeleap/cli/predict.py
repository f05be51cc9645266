"""`odeleap predict`: continue each run of a table."""

from pathlib import Path
from typing import Annotated

import typer
lazy import numpy as np

from odeleap.cli.recording_options import NoTime, RunColumn, Sources, TimeColumn, read_recordings, require_separate
from odeleap.cli.time_courses import CsvOutput, tidy_times, write_columns
lazy from odeleap.forecaster.forecaster import Forecaster


def predict(
    forecaster_file: Annotated[Path, typer.Argument(metavar="FORECASTER", help="What `odeleap learn` wrote.")],
    sources: Sources,
    samples: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How far to continue each run.  [default: the lookahead]")
    ] = None,
    time: TimeColumn = None,
    no_time: NoTime = False,
    run: RunColumn = None,
    output: CsvOutput = None,
) -> None:
    """Continue each run from its last samples, and write the predicted samples as CSV."""
    if output:
        require_separate(output, [forecaster_file, *sources])
    forecaster = Forecaster.load(forecaster_file)
    recorded = read_recordings(sources, forecaster.variables, time, no_time, run)
    ahead = np.arange(1, (samples or forecaster.lookahead) + 1)
    predicted = forecaster.extend(recorded, len(ahead))

    interval = recorded.interval or forecaster.interval
    ends = [one.times[-1] for one in recorded.runs if one.times is not None]
    if interval and len(ends) == len(recorded.runs):
        clock, moments = "time", tidy_times(t for end in ends for t in end + interval * ahead)
    else:
        clock, moments = "ahead", list(np.tile(ahead, len(recorded.runs)))
    names = ["run", clock, *forecaster.variables]
    labels = np.repeat([one.label for one in recorded.runs], len(ahead))
    columns = [labels, np.array(moments), *predicted.reshape(len(labels), -1).T]
    write_columns(output, names, columns)
