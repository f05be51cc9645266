"""The LSTM kernel alone: beside the frameworks, and as a share of what the core can do."""

import math
from collections.abc import Iterator

import numpy as np

from benchmarks.cases import Case
from benchmarks.effort import Effort
from benchmarks.networks import affines, traced_forward
from benchmarks.peak import multiply_adds_per_second
from benchmarks.peers import Unavailable, load
from benchmarks.results import Row, Table, mean_ratios
from benchmarks.timing import BATCHES, measure_network
from odeleap.kernels.networks.network import Shape
from odeleap.paper.published import HIDDEN, STATES

_PEERS = {"ONNX Runtime": "onnx_runtime", "PyTorch": "pytorch"}
_RATIO = "faster peer / kernel"


def run(cases: list[Case], effort: Effort) -> Iterator[Table]:
    shapes = {"the paper's size": Shape(STATES, STATES, HIDDEN, 1)}
    shapes |= {case.name: case.surrogate.network.critic.shape for case in cases}
    peak = multiply_adds_per_second(effort.timing_seconds)
    rows = [{"Network": name} | _measure(shape, peak, effort.timing_seconds / 4) for name, shape in shapes.items()]
    notes = [*mean_ratios(rows, [_RATIO]), f"The core's peak is {peak / 1e9:.1f} billion multiply-adds a second."]
    notes.append("The share counts the matrices' multiply-adds only; the time includes the gate functions.")
    yield Table("The LSTM kernel beside ONNX Runtime and PyTorch", rows, notes)


def _measure(shape: Shape, peak: float, spend: float) -> Row:
    random = np.random.default_rng(0)
    weights = random.normal(0, shape.hidden**-0.5, shape.weights).astype(np.float32)
    inputs = random.normal(size=(max(BATCHES), shape.inputs)).astype(np.float32)
    seconds, outputs = measure_network(traced_forward(shape, weights), inputs, spend)
    layers = affines(shape, weights)
    work = sum(matrix.size for matrix, _ in layers)
    row: Row = {"Inputs, units": f"{shape.inputs}, {shape.depth} x {shape.hidden}", "Multiply-adds": work}
    row |= {"kernel, ns": 1e9 * seconds, "Of the peak, %": 100 * work / seconds / peak}
    peer_times, differences = [], []
    for name, module in _PEERS.items():
        try:
            forms = load(module).measure(layers, inputs, spend)
        except Unavailable as reason:
            row[f"{name} form"] = str(reason)
            continue
        best, form = min((time, form) for form, (time, _) in forms.items())
        row |= {f"{name}, ns": 1e9 * best, f"{name} form": form}
        peer_times.append(best)
        differences += [float(np.abs(theirs - outputs).max()) for _, theirs in forms.values()]
    ratio = min(peer_times, default=math.nan) / seconds
    return row | {_RATIO: ratio, "Largest difference": max(differences, default=math.nan)}
