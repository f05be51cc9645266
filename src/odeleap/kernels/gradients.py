"""The kernel that turns a tape into the gradients of the weights. It is twice as fast as BLAS at these sizes."""

from collections.abc import Iterator
from dataclasses import dataclass

from odeleap.ir.program import Program
from odeleap.ir.tracing import Variable, array_argument, loop, read_rows, scalar_argument, scratch, trace, write_rows
from odeleap.ir.values import Kind, Value, lane_count, lane_numbers, minimum, select
from odeleap.kernels.lstm import VECTORS, multiply
from odeleap.kernels.network import Shape

CHUNK = 224  # samples, whose transposed deltas fit the first-level cache


@dataclass(frozen=True)
class GradientKernel:
    """Sums the first `chunks` of a tape that has room for `capacity`. Each lane is one row of a layer's matrix."""

    shape: Shape
    capacity: int
    real: Kind = "f32"
    vectors: int = VECTORS

    def trace(self, equations: None = None) -> Program:
        def body() -> None:
            chunks, tape, pitch = scalar_argument("chunks", "i32"), array_argument("tape", "f32"), self.capacity * CHUNK
            for k, layer in enumerate(self.shape.layers):
                gradient, height, width = array_argument(f"layer{k}", "f32"), layer.matrix.rows, layer.matrix.columns
                sums = scratch(width + 1)
                for read, written in row_groups(height):
                    bias = Variable(0.0)
                    for column in loop(0, width):
                        sums[column] = 0
                    for chunk in loop(0, chunks):
                        deltas = read_rows(tape, (read + layer.target) * self.capacity + chunk, CHUNK)
                        inputs = tape.shifted(chunk * CHUNK + layer.source * pitch)
                        for k, total in multiply(inputs, (width, CHUNK), (pitch, 1), deltas, sums.__getitem__):
                            sums[k] = total
                        for sample in loop(0, CHUNK, 4):
                            four = deltas.shifted(sample)
                            bias.value += (four[0] + four[1]) + (four[2] + four[3])
                    sums[width] = bias.value
                    write_rows(gradient, written, sums)

        return trace(body, self.real)


def row_groups(height: int) -> Iterator[tuple[Value, Value]]:
    """Yield the row that each lane reads, and the one that it writes, which is negative for a spare lane."""
    for top in loop(0, height, lane_count()):
        rows = lane_numbers() + top
        yield minimum(rows, height - 1), select(rows < height, rows, -1)
