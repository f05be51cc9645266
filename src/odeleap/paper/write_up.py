"""The results as Markdown."""

from collections.abc import Iterable, Sequence

from odeleap.compiler.native import host
from odeleap.paper.published import TABLE_1, TIMINGS
from odeleap.paper.recipe import Training
from odeleap.paper.timings import Timing


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def processor() -> str:
    return f"one thread of a {host().cpu} processor with {host().register_bits}-bit vectors"


def training_table(trainings: Sequence[Training]) -> str:
    header = ["N", "Batches", "Ended by", "One batch of 30 passed by", *map(str.capitalize, trainings[0].errors)]
    rows = (
        [
            str(one.lookahead),
            f"{one.checks[-1].step:,}",
            one.ending,
            "never" if one.first_lucky_step is None else f"{one.first_lucky_step:,}",
            *(f"{_percent(network)} ({_percent(no_change)})" for network, no_change in one.errors.values()),
        ]
        for one in trainings
    )
    return f"The network's relative error on test pairs, and in brackets that of no change.\n\n{table(header, rows)}"


def timing_table(timings: Sequence[Timing], seconds: float) -> str:
    lookaheads = list(dict.fromkeys(one.lookahead for one in timings))
    rows = [
        [f"{name}, the paper", "1", *(f"{TABLE_1[n][k] * 1e6:.4g}" if n in TABLE_1 else "" for n in lookaheads)]
        for k, name in enumerate(["Euler", "LSTM"])
    ]
    for name, cells in dict.fromkeys((one.name, one.cells) for one in timings):
        own = (one for one in timings if (one.name, one.cells) == (name, cells))
        rows.append([name, f"{cells:,}", *map(_microseconds, own)])
    return (
        f"Microseconds for one cell: the mean ± standard deviation of {TIMINGS} timings of about {seconds * 1e3:g} ms "
        f"each,\nin CPU time of {processor()}.\n\n"
        + table(["Method", "Cells in a call", *(f"N = {n}" for n in lookaheads)], rows)
    )


def _percent(share: float) -> str:
    return f"{share:.{2 if share < 0.01 else 1}%}"


def _microseconds(timing: Timing) -> str:
    mean, spread = timing.mean * 1e6, timing.spread * 1e6
    decimals = sum(mean < bound for bound in (100, 10, 1, 0.1))
    return f"{mean:.{decimals}f} ± {spread:.{decimals}f}"
