"""Choosing, from runs, how the network sees a cell and which region the guard admits."""

from dataclasses import replace

import numpy as np

from odeleap.data.ranges import Range
from odeleap.kernels.model.conservation import conservation_laws
from odeleap.kernels.model.survey import flowing_states
from odeleap.kernels.networks.encoding import Bounds, EncodeKernel, Encoding, Feature
from odeleap.kernels.networks.guard import ROUNDING
from odeleap.model.formulas import TIME
from odeleap.scenarios.job import Job
from odeleap.scenarios.scenarios import Runs, parameters_at
from odeleap.stepping.arguments import Floats
from odeleap.stepping.model import Model

# All of these are tuned. A wider margin sends fewer fresh cells to the solver, and leaves more for the critic to catch.
_MARGIN = 0.05  # of the interval that the runs covered
_MARGIN_OF_TOTALS = 0.2 * _MARGIN  # narrower, since no step changes a total
_NOISE = 1e-4  # of a state's size: smaller negative values, and smaller drifts of a total, are rounding
_SMALLEST_SPREAD = 0.05  # so that a value that hardly varies is magnified twentyfold at most
_SMALLEST_REACH = 0.01  # so that the network can move a state that hardly moved in the runs
_LOGARITHMIC_RATIO = 8  # of a range's ends: on a linear scale, the low end of a wider one is poorly resolved


def choose_encoding(model: Model, job: Job, runs: Runs, values: dict[str, Floats]) -> Encoding:
    """`values` are the (step, cell) parameters of the runs, none of which failed."""
    low = np.minimum(runs.before.min(axis=(0, 1)), runs.after.min(axis=(0, 1))).astype(float)
    high = np.maximum(runs.before.max(axis=(0, 1)), runs.after.max(axis=(0, 1))).astype(float)
    scales = np.maximum(np.abs(runs.before).max(axis=0), np.abs(runs.after[-1])).mean(axis=0, dtype=float)
    rooted = low >= -_NOISE * scales
    moves = (runs.after != runs.before).any(axis=(0, 1)) & np.isfinite(scales)
    totals = _totals(model, job, runs.before, scales)
    # A large pool can lose less than float32 shows. If it were held still, its law would hold its product still too.
    sharing = [np.isin(model.states, [name for name, _ in total.weights]) for total in totals]
    moves |= np.any([members for members in sharing if (members & moves).any()], axis=0) & (scales > 0)
    moves &= np.isin(np.arange(len(moves)), flowing_states(model.equations, job.varied))  # a flag stays exact
    moves[0] |= not moves.any()  # a network needs something to predict
    columns = [*np.flatnonzero(moves), *np.flatnonzero(~moves & (low < high))]

    features = [Feature(model.states[i], "root" if rooted[i] else "linear", float(scales[i] or 1)) for i in columns]
    features += [_parameter_feature(name, job.ranges[name]) for name in job.varied]
    if model.reads_time:
        features.append(Feature(TIME.name, "linear", job.horizon))
    before, after = (encode(model, job.dt, tuple(features), one, values) for one in (runs.before, runs.after))
    centres = before.mean(axis=(0, 1), dtype=float)
    spreads = np.maximum(before.std(axis=(0, 1), dtype=float), _SMALLEST_SPREAD)
    reach = ((after - before).std(axis=(0, 1), dtype=float) + _SMALLEST_REACH) / spreads
    features = [
        replace(f, centre=float(c), spread=float(s)) for f, c, s in zip(features, centres, spreads, strict=True)
    ]

    ranges = [_around({name: 1}, job.ranges[name].low, job.ranges[name].high, 0) for name in job.varied]
    for i, name in enumerate(model.states):
        one = _around({name: 1}, low[i], high[i], _MARGIN * (high[i] - low[i]))
        ranges.append(replace(one, low=max(one.low, -_NOISE * float(scales[i]))) if rooted[i] else one)
    return Encoding(tuple(features), tuple(reach[: moves.sum()].tolist()), tuple(ranges), totals)


def encode(model: Model, dt: float, features: tuple[Feature, ...], states: Floats, values: dict[str, Floats]) -> Floats:
    """Return the (step, cell, feature) inputs for (step, cell, column) states."""

    def at(step: int) -> Floats:
        arguments = (len(features), states[step], parameters_at(model, values, step), step * dt)
        return model.tabulate(lambda layout: EncodeKernel(layout, features), *arguments)

    return np.stack([at(step) for step in range(len(states))], dtype=np.float32)


def _parameter_feature(name: str, range_: Range) -> Feature:
    if range_.log or 0 < range_.low * _LOGARITHMIC_RATIO < range_.high:
        return Feature(name, "log", range_.high)
    if range_.low == 0 < range_.high:  # rates act through products, so the small ones need resolving
        return Feature(name, "root", range_.high)
    return Feature(name, "linear", (range_.high - range_.low) or abs(range_.high) or 1)


def _totals(model: Model, job: Job, states: Floats, scales: Floats) -> tuple[Bounds, ...]:
    totals = []
    # With the largest states as the dependent ones, no two laws are nearly the same.
    for law in conservation_laws(
        model.equations, job.varied, np.argsort(-scales[: len(model.equations.states)]).tolist()
    ):
        if len(law.weights) > 1:
            members, weights = list(law.weights), np.array(list(law.weights.values()))
            sums = states[..., members] @ weights
            margin = _MARGIN_OF_TOTALS * np.ptp(sums) + 2 * _NOISE * np.max(np.abs(weights) * scales[members])
            named = {model.states[i]: weight for i, weight in law.weights.items()}
            totals.append(_around(named, sums.min(), sums.max(), margin))
    return tuple(totals)


def _around(weights: dict[str, float], low: float, high: float, margin: float) -> Bounds:
    low, high = low - margin - ROUNDING * abs(low), high + margin + ROUNDING * abs(high)
    return Bounds(tuple((name, float(weight)) for name, weight in weights.items()), float(low), float(high))
