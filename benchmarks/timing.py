"""Clocks. `onnx_worker` uses them where odeleap is not installed."""

import os
import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from time import perf_counter

import numpy as np

BATCHES = (256, 1024, 4096)  # each network runs at the size that suits its use of the caches
_FEWEST_CALLS = 3


def seconds_of(call: Callable[[], object]) -> float:
    started = perf_counter()
    call()
    return perf_counter() - started


def best_seconds(call: Callable[[], object], spend: float, prepare: Callable[[], object] = lambda: None) -> float:
    """The fastest of at least three calls. The first may compile, so it does not use up the time to spend."""
    times, deadline = [], 0.0
    while len(times) < _FEWEST_CALLS or perf_counter() < deadline:
        prepare()
        times.append(seconds_of(call))
        deadline = deadline or perf_counter() + spend
    return min(times)


def measure_network(
    forward: Callable[[np.ndarray], np.ndarray], inputs: np.ndarray, spend: float
) -> tuple[float, np.ndarray]:
    """Return the seconds for one cell, and the outputs."""
    seconds = min(best_seconds(partial(forward, inputs[:cells]), spend) / cells for cells in BATCHES)
    return seconds, forward(inputs)


def run_process(command: Sequence[object], **environment: str) -> str:
    """Return what it printed."""
    words = list(map(str, command))
    result = subprocess.run(words, env=os.environ | environment, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{result.stderr}")
    return result.stdout
