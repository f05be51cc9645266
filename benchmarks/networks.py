"""The surrogate's network with nothing around it, as odeleap runs it and as the peers are given it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from odeleap.ir.program import Program
from odeleap.ir.tracing import array_argument, loop, read_rows, scalar_argument, scratch, trace, write_rows
from odeleap.ir.values import Kind, lane_count, lane_numbers, minimum
from odeleap.kernels.lstm import VECTORS
from odeleap.kernels.network import Shape, forward_with
from odeleap.kernels.rounded import RoundedLayout, arithmetic_for
from odeleap.solver.arguments import Floats
from odeleap.solver.cache import kernel_for
from odeleap.surrogate.rounding import round_weights

LARGEST_INPUT = 6.0  # as wide as the ranges that a guard admits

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


def traced_forward(shape: Shape, weights: Floats, rounded: bool = False) -> Forward:
    """If it is `rounded`, the inputs must be within LARGEST_INPUT of zero."""
    kernel = kernel_for(_NetworkKernel(shape, rounded))
    if rounded:
        bounds = np.tile([-LARGEST_INPUT, LARGEST_INPUT], (shape.inputs, 1))
        weights = round_weights(RoundedLayout(shape, shape.layers), weights, bounds)

    def run(inputs: Floats) -> Floats:
        outputs = np.empty((len(inputs), shape.outputs), np.float32)
        kernel(len(inputs), inputs.ctypes.data, weights.ctypes.data, outputs.ctypes.data)
        return outputs

    return run


@dataclass(frozen=True)
class _NetworkKernel:
    shape: Shape
    rounded: bool
    real: Kind = "f32"
    vectors: int = VECTORS

    def trace(self, equations: None = None) -> Program:
        def body() -> None:
            shape, cells = self.shape, scalar_argument("cells", "i32")
            inputs, weights = (
                array_argument("inputs", "f32"),
                array_argument("weights", "i32" if self.rounded else "f32"),
            )
            outputs = array_argument("outputs", "f32")
            activations, results = scratch(shape.activations), scratch(shape.outputs)
            arithmetic = arithmetic_for(shape, shape.layers, weights, activations)
            for first in loop(0, cells, lane_count()):
                rows = minimum(lane_numbers() + first, cells - 1)
                given = read_rows(inputs, rows, shape.inputs)
                for i in range(shape.inputs):
                    activations[i] = given[i]
                head = forward_with(arithmetic, shape)
                for i in range(shape.outputs):
                    results[i] = head[i]
                write_rows(outputs, rows, results)

        return trace(body, self.real)
