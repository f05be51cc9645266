"""A stepper's C export, compiled and called from here."""

import ctypes
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import odeleap
from benchmarks.timing import run_process
from odeleap.stepping.arguments import Floats
from odeleap.stepping.stepper import Stepper

COMPILER = shutil.which("cc")
FLAGS = ("-O3", "-march=x86-64-v3" if os.environ.get("ODELEAP_AVX2") == "1" else "-march=native")


def compiled_step(stepper: Stepper, varied: Sequence[str], folder: Path) -> Callable[..., int]:
    """Return `step(cells, states, parameters, t, dt, status)`, which takes the addresses of float32 arrays."""
    odeleap.export(stepper, folder, name="timed", vary=varied if isinstance(stepper, odeleap.Solver) else None)
    library = folder / "timed.so"
    run_process([COMPILER, *FLAGS, "-shared", "-fPIC", folder / "timed.c", "-lm", "-o", library])
    step = ctypes.CDLL(str(library)).timed_step
    pointer, real = ctypes.c_void_p, ctypes.c_double
    step.argtypes, step.restype = [ctypes.c_size_t, pointer, pointer, real, real, pointer], ctypes.c_size_t
    return step


def parameter_rows(parameters: dict[str, Floats], varied: Sequence[str]) -> Floats:
    return np.ascontiguousarray(np.transpose([parameters[name] for name in varied]), np.float32)
