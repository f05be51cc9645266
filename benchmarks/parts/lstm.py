"""The LSTM kernel alone: beside the frameworks, and as a share of what the core can do."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.cases import Case
from benchmarks.effort import Effort
from benchmarks.networks import LARGEST_INPUT, Forward, affines, traced_forward
from benchmarks.peak import multiply_adds_per_second
from benchmarks.peers import Unavailable, load
from benchmarks.results import Row, Table, mean_ratios
from benchmarks.timing import best_seconds
from odeleap.kernels.network import Shape
from odeleap.paper.published import HIDDEN, STATES
from odeleap.solver.arguments import Floats

_PEERS = {"ONNX Runtime": "onnx_runtime", "PyTorch": "pytorch"}
_BATCHES = (256, 1024, 4096)  # each runs at the size that suits its use of the caches
_KINDS = {False: "float32", True: "int16"}  # by whether the weights are rounded
_RATIO, _FLOAT_RATIO = "faster peer / kernel", "faster peer / float32 kernel"


def run(cases: list[Case], effort: Effort) -> Iterator[Table]:
    networks = {"the paper's size": (Shape(STATES, STATES, HIDDEN, 1), True)}
    for case in cases:
        network = case.surrogate.network
        networks[case.name] = network.critic.shape, network.kernel_weights().dtype == np.int32
    peaks = {rounded: multiply_adds_per_second(effort.timing_seconds, rounded) for rounded in _KINDS}
    rows = [{"Network": name} | _measure(*one, peaks, effort.timing_seconds / 4) for name, one in networks.items()]
    notes = [
        *mean_ratios(rows, [_RATIO, _FLOAT_RATIO]),
        f"The core's peak is {peaks[False] / 1e9:.1f} billion multiply-adds a second in float32, and "
        f"{peaks[True] / 1e9:.1f} billion in int16.",
        "The shares count the matrices' multiply-adds only; the times include the gate functions and the rounding.",
        "The kernel is the one that the case's surrogate runs. The peers run in float32, and are compared with the "
        "float32 kernel for the largest difference.",
    ]
    yield Table("The LSTM kernel beside ONNX Runtime and PyTorch", rows, notes)


def _measure(shape: Shape, rounded: bool, peaks: dict[bool, float], spend: float) -> Row:
    random = np.random.default_rng(0)
    weights = random.normal(0, shape.hidden**-0.5, shape.weights).astype(np.float32)
    inputs = random.normal(size=(max(_BATCHES), shape.inputs)).clip(-LARGEST_INPUT, LARGEST_INPUT).astype(np.float32)
    kernels, layers = {kind: traced_forward(shape, weights, kind) for kind in {False, rounded}}, affines(shape, weights)
    seconds = {kind: _seconds_per_cell(kernel, inputs, spend) for kind, kernel in kernels.items()}
    work, in_float32 = sum(matrix.size for matrix, _ in layers), kernels[False](inputs)
    row: Row = {
        "Inputs, units": f"{shape.inputs}, {shape.depth} x {shape.hidden}",
        "Multiply-adds": work,
        "Runs in": _KINDS[rounded],
        "kernel, ns": 1e9 * seconds[rounded],
        "Of its own peak, %": 100 * work / seconds[rounded] / peaks[rounded],
        "Of the float32 peak, %": 100 * work / seconds[rounded] / peaks[False],
        "Difference from float32": float(np.abs(kernels[rounded](inputs) - in_float32).max()),
        "float32 kernel, ns": 1e9 * seconds[False],
        "float32 kernel, % of its peak": 100 * work / seconds[False] / peaks[False],
    }
    peer_times, differences = [], []
    for name, module in _PEERS.items():
        try:
            forms = load(module).forms(layers)
        except Unavailable as reason:
            row[f"{name} form"] = str(reason)
            continue
        best, form = min((_seconds_per_cell(one, inputs, spend), form) for form, one in forms.items())
        row |= {f"{name}, ns": 1e9 * best, f"{name} form": form}
        peer_times.append(best)
        differences += [float(np.abs(one(inputs) - in_float32).max()) for one in forms.values()]
    peer = min(peer_times, default=math.nan)
    row |= {_RATIO: peer / seconds[rounded], _FLOAT_RATIO: peer / seconds[False]}
    return row | {"Largest difference": max(differences, default=math.nan)}


def _seconds_per_cell(forward: Forward, inputs: Floats, spend: float) -> float:
    return min(best_seconds(partial(forward, inputs[:cells]), spend) / cells for cells in _BATCHES)
