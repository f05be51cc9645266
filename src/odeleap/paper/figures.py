"""The paper's two figures, drawn from our runs."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from odeleap.paper.published import SAMPLE_MINUTES, TABLE_1, TARGET_ERROR
from odeleap.paper.recipe import Training
from odeleap.paper.timings import Timing
from odeleap.storage import replacing


def draw_convergence(trainings: Sequence[Training], path: Path) -> None:
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    panels = {"mean_error": ("Mean over pairs", "whole runs"), "pooled_error": ("Pooled", "whole runs, pooled")}
    for axes, (measure, (title, baseline)) in zip(figure.subplots(1, 2, sharey=True), panels.items(), strict=True):
        for one in trainings:
            steps, errors = zip(*((check.step, getattr(check, measure)) for check in one.checks), strict=True)
            [line] = axes.plot(steps, errors, linewidth=1.2, label=f"N = {one.lookahead}")
            axes.axhline(one.errors[baseline].no_change, color=line.get_color(), linestyle=":")
        axes.axhline(TARGET_ERROR, color="black", linestyle="--", linewidth=1, label="the paper's 3%")
        axes.plot([], [], ":", color="grey", label="predicting no change")
        axes.set(title=title, xlabel="batches of 30", yscale="log")
        axes.yaxis.set_major_formatter(FuncFormatter(lambda error, _: f"{100 * error:g}%"))
    figure.axes[0].set_ylabel("relative normed error")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    figure.suptitle("Figure 1: convergence of the paper's network, for each lookahead N")
    _save(figure, path)


def draw_timings(timings: Sequence[Timing], path: Path) -> None:
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    single, batch = figure.subplots(1, 2, sharey=True)
    _draw_rivals(single, [one for one in timings if one.cells == 1], "One cell in each call")
    batched = [one for one in timings if one.cells > 1]
    _draw_rivals(batch, batched, f"{batched[0].cells:,} cells in each call")
    for k, (name, style) in enumerate([("Euler", "o--"), ("LSTM", "s--")]):
        seconds = [pair[k] for pair in TABLE_1.values()]
        single.plot(list(TABLE_1), seconds, style, color="grey", markersize=4, label=f"{name}, the paper's Table 1")
    single.set_ylabel("seconds for one cell")
    for axes in (single, batch):
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2, fontsize="small", frameon=False)
    figure.suptitle("Figure 2: the time to advance by one lookahead")
    _save(figure, path)


def _draw_rivals(axes: Axes, timings: Sequence[Timing], title: str) -> None:
    colours = {"LSTM, PyTorch": "C3", "LSTM, our kernel": "C1"}  # the same in both panels
    others = iter(["C0", "C9", "C4", "C2"])
    for name in dict.fromkeys(one.name for one in timings):
        x, y, spread = zip(*((t.lookahead, t.mean, t.spread) for t in timings if t.name == name), strict=True)
        marker = "s" if name in colours else "o"
        axes.errorbar(x, y, spread, marker=marker, markersize=4, color=colours.get(name) or next(others), label=name)
    axes.set(title=title, xlabel=f"lookahead, in samples of {SAMPLE_MINUTES:g} minutes", yscale="log")
    axes.grid(alpha=0.3)


def _save(figure: Figure, path: Path) -> None:
    with replacing(path) as partial:
        figure.savefig(partial, dpi=90)
