"""The surrogate's network with nothing around it, as odeleap runs it and as the peers are given it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from odeleap.compiler.cache import kernel_for
from odeleap.compiler.program import Program
from odeleap.compiler.tracing import array_argument, loop, read_rows, scalar_argument, scratch, trace, write_rows
from odeleap.compiler.values import Kind, lane_count, lane_numbers, minimum
from odeleap.kernels.networks.lstm import VECTORS
from odeleap.kernels.networks.network import Shape, forward
from odeleap.stepping.arguments import Floats

type Forward = Callable[[Floats], Floats]  # (cells, inputs) -> (cells, outputs)
type Affine = tuple[Floats, Floats]  # a matrix and its bias


def affines(shape: Shape, weights: Floats) -> list[Affine]:
    """The LSTM layers, then the head."""
    matrices = (weights[one.matrix.offset : one.matrix.end].reshape(one.matrix.rows, -1) for one in shape.layers)
    return [(matrix[:, :-1].copy(), matrix[:, -1].copy()) for matrix in matrices]


def with_forget_gate(gates: Floats, order: str) -> Floats:
    """A library's LSTM wants four gates, in its own order of input, forget, candidate and output."""
    blocks = dict(zip("ico", np.split(gates, 3), strict=True))
    return np.concatenate([blocks.get(letter, np.zeros_like(blocks["i"])) for letter in order])


def traced_forward(shape: Shape, weights: Floats) -> Forward:
    kernel = kernel_for(_NetworkKernel(shape))

    def run(inputs: Floats) -> Floats:
        outputs = np.empty((len(inputs), shape.outputs), np.float32)
        kernel(len(inputs), inputs.ctypes.data, weights.ctypes.data, outputs.ctypes.data)
        return outputs

    return run


@dataclass(frozen=True)
class _NetworkKernel:
    shape: Shape
    real: Kind = "f32"
    vectors: int = VECTORS

    def trace(self, equations: None = None) -> Program:
        def body() -> None:
            shape, cells = self.shape, scalar_argument("cells", "i32")
            inputs, weights, outputs = (array_argument(name, "f32") for name in ("inputs", "weights", "outputs"))
            activations, results = scratch(shape.activations), scratch(shape.outputs)
            for first in loop(0, cells, lane_count()):
                rows = minimum(lane_numbers() + first, cells - 1)
                given = read_rows(inputs, rows, shape.inputs)
                for i in range(shape.inputs):
                    activations[i] = given[i]
                head = forward(shape, weights, activations)
                for i in range(shape.outputs):
                    results[i] = head[i]
                write_rows(outputs, rows, results)

        return trace(body, self.real)
