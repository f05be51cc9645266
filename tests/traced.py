"""Compiling a traced function, and running it with one row of an array in each lane."""

import numpy as np

from odeleap.compiler import tracing as tr
from odeleap.compiler import values as v
from odeleap.compiler.cache import Kernel
from odeleap.compiler.native import compile_program, host
from odeleap.compiler.program import ALIGNMENT
from odeleap.kernels.batch import column_array
from odeleap.stepping.arguments import KINDS

LANES = ALIGNMENT // 4


def on_rows(function, dtype, real=None):
    """`function(row, weights)` returns a list of values. Return that as a function of (rows, weights) arrays."""
    kind = KINDS[np.dtype(dtype)]

    def run(rows, weights=(0,)):
        rows, weights, widths = np.asarray(rows, dtype), np.ascontiguousarray(weights, dtype), []
        padded = np.resize(rows, (-(-len(rows) // LANES) * LANES, rows.shape[1]))

        def body():
            source, numbers, target = (tr.array_argument(name, kind) for name in ("source", "numbers", "target"))
            for first in tr.loop(0, len(padded), v.lane_count()):
                lanes = v.lane_numbers() + first
                results = function(tr.read_rows(source, lanes, rows.shape[1]), numbers)
                tr.write_rows(target, lanes, column_array(results, kind))
                widths.append(len(results))

        code = compile_program(tr.trace(body, real or kind), ALIGNMENT // padded.itemsize, host())
        out = np.empty((len(padded), *widths), dtype)
        Kernel(code)(padded.ctypes.data, weights.ctypes.data, out.ctypes.data)
        return out[: len(rows)]

    return run
