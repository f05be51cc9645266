"""How many float32 multiply-adds the core can do in a second."""

from dataclasses import dataclass

import numpy as np

from benchmarks.timing import best_seconds
from odeleap.compiler.cache import kernel_for, lanes_of
from odeleap.compiler.program import Program
from odeleap.compiler.tracing import Variable, array_argument, loop, read_rows, scalar_argument, trace, write_rows
from odeleap.compiler.values import Kind, lane_numbers

_TURNS = 100_000
_UNROLLED = 4


def multiply_adds_per_second(spend: float) -> float:
    """Too few sums leave the pipes idle and too many leave the registers, so several counts are tried."""
    return max(_rate(_SumsKernel(sums), spend) for sums in (8, 12, 16, 24))


@dataclass(frozen=True)
class _SumsKernel:
    """Independent chains of multiply-adds that never touch memory."""

    sums: int
    real: Kind = "f32"
    vectors: int = 1

    def trace(self, equations: None = None) -> Program:
        def body() -> None:
            turns, numbers = scalar_argument("turns", "i32"), array_argument("numbers", "f32")
            row = read_rows(numbers, lane_numbers(), self.sums + 2)
            factor, term, totals = row[self.sums], row[self.sums + 1], [Variable(row[i]) for i in range(self.sums)]
            for _ in loop(0, turns):
                for total in totals * _UNROLLED:
                    total.value = total.value * factor + term
            for i, total in enumerate(totals):
                row[i] = total.value
            write_rows(numbers, lane_numbers(), row)

        return trace(body, self.real)


def _rate(recipe: _SumsKernel, spend: float) -> float:
    kernel, lanes = kernel_for(recipe), lanes_of(recipe)
    numbers = np.full((lanes, recipe.sums + 2), 0.5, np.float32)
    return _TURNS * _UNROLLED * recipe.sums * lanes / best_seconds(lambda: kernel(_TURNS, numbers.ctypes.data), spend)
