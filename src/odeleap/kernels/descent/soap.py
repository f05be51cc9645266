"""The kernel of one step of SOAP: rotate a gradient, take Nesterov-Adam's step there, and rotate that step back."""

from dataclasses import dataclass

from odeleap.compiler.program import Program
from odeleap.compiler.tracing import Array, array_argument, loop, read_rows, scalar_argument, scratch, trace, write_rows
from odeleap.compiler.values import Kind, convert, sqrt
from odeleap.kernels.descent.gradients import row_groups
from odeleap.kernels.networks.lstm import VECTORS, multiply

# Adam's two betas. Tuned: with Nesterov's step, averages this long lowered the error by about a third.
MOMENTUM, DECAY = 0.98, 0.98
_LEAST_POWER = 1e-24  # keeps a weight whose gradient is zero from 0/0


@dataclass(frozen=True)
class DescentKernel:
    """Every matrix is row-major, and each lane is a row. `mean` and `square` are moments of the rotated gradient."""

    rows: int
    columns: int
    real: Kind = "f32"
    vectors: int = VECTORS

    def trace(self, equations: None = None) -> Program:
        height, width = self.rows, self.columns

        def body() -> None:
            names = ("gradient", "left", "left_transposed", "right", "mean", "square", "halfway", "step")
            gradient, left, left_transposed, right, mean, square, halfway, step = (
                array_argument(name, "f32") for name in names
            )
            rate = convert(scalar_argument("rate", "f64"), "f32")
            first, second = scratch(width), scratch(width)
            for read, written in row_groups(height):
                basis = read_rows(left_transposed, read, height)
                _product(gradient, (width, height), (1, width), basis, first)
                _product(right, (width, width), (1, width), first, second)
                means, squares = read_rows(mean, read, width), read_rows(square, read, width)
                for k in loop(0, width):
                    rotated = second[k]
                    means[k] = average = MOMENTUM * means[k] + (1 - MOMENTUM) * rotated
                    squares[k] = power = DECAY * squares[k] + (1 - DECAY) * rotated * rotated
                    second[k] = (MOMENTUM * average + (1 - MOMENTUM) * rotated) * rate / sqrt(power + _LEAST_POWER)
                _product(right, (width, width), (width, 1), second, first)
                for matrix, columns in ((mean, means), (square, squares), (halfway, first)):
                    write_rows(matrix, written, columns)
            for read, written in row_groups(height):
                basis = read_rows(left, read, height)
                _product(halfway, (width, height), (1, width), basis, first)
                write_rows(step, written, first)

        return trace(body, self.real)


def _product(matrix: Array, shape: tuple[int, int], strides: tuple[int, int], source: Array, target: Array) -> None:
    for row, total in multiply(matrix, shape, strides, source, lambda _: 0):
        target[row] = total
