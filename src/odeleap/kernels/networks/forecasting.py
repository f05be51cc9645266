"""The kernel that runs an LSTM over a window of samples, and a linear head on where it ends."""

from dataclasses import dataclass

from odeleap.compiler.program import Program
from odeleap.compiler.tracing import Array, array_argument, loop, read_rows, scalar_argument, scratch, trace, write_rows
from odeleap.compiler.values import Kind, lane_count, lane_numbers, minimum
from odeleap.kernels.networks.lstm import VECTORS, Dense, lstm_cell

GATES = 4  # a block of rows each, in PyTorch's order
INPUT, FORGET, CANDIDATE, OUTPUT = range(GATES)


@dataclass(frozen=True)
class ForecastKernel:
    """Reads a row of `history * inputs` numbers for each cell, and writes a row of `outputs`.

    The weights are three matrices in a row: `opening`, `gates` and `head`.
    """

    history: int
    inputs: int
    hidden: int
    outputs: int
    head_columns: int  # the last so many of: the last sample's inputs, then the units
    real: Kind = "f32"
    vectors: int = VECTORS

    @property
    def opening(self) -> Dense:
        """The first sample meets a zero state, so it needs only the input, candidate and output gates' inputs."""
        return Dense(0, (GATES - 1) * self.hidden, self.inputs)

    @property
    def gates(self) -> Dense:
        return Dense(self.opening.end, GATES * self.hidden, self.inputs + self.hidden)

    @property
    def head(self) -> Dense:
        return Dense(self.gates.end, self.outputs, self.head_columns)

    def trace(self, equations: None = None) -> Program:
        def body() -> None:
            cells = scalar_argument("cells", "i32")
            windows, weights, results = (array_argument(name, "f32") for name in ("windows", "weights", "results"))
            for first in loop(0, cells, lane_count()):
                rows = minimum(lane_numbers() + first, cells - 1)
                write_rows(results, rows, self._forward(weights, read_rows(windows, rows, self.history * self.inputs)))

        return trace(body, self.real)

    def _forward(self, weights: Array, window: Array) -> Array:
        seen, gates, memory = scratch(self.gates.columns), scratch(self.gates.rows), scratch(self.hidden)
        units, outputs = seen.shifted(self.inputs), scratch(self.outputs)

        def take(sample: Array, matrix: Dense) -> None:
            for i in loop(0, self.inputs):
                seen[i] = sample[i]
            matrix.apply(weights, seen, gates)
            for unit in loop(0, self.hidden):
                own = gates.shifted(unit).strided(self.hidden)
                if matrix == self.opening:
                    cell = lstm_cell(own[INPUT], own[CANDIDATE - 1], own[OUTPUT - 1])  # it has no forget gate
                else:
                    cell = lstm_cell(own[INPUT], own[CANDIDATE], own[OUTPUT], past=(own[FORGET], memory[unit]))
                units[unit], memory[unit] = cell.output, cell.memory

        take(window, self.opening)
        if self.history > 1:
            for sample in loop(1, self.history):
                take(window.shifted(sample * self.inputs), self.gates)
        self.head.apply(weights, seen.shifted(self.gates.columns - self.head_columns), outputs)
        return outputs
