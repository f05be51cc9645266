"""The kernel that trains: short free runs of the network, and their error carried back through time.

A framework spends most of such a step dispatching small operations. This leaves it only the large products
that turn the tape into gradients.
"""

from dataclasses import dataclass
from itertools import count

from odeleap.compiler.program import Program
from odeleap.compiler.tracing import Array, Variable, array_argument, loop, read_rows, scalar_argument, scratch, trace
from odeleap.compiler.values import Kind, Value, convert, lane_count, lane_numbers, minimum, select, sqrt
from odeleap.kernels.networks.lstm import VECTORS
from odeleap.kernels.networks.network import GATES, Shape, forward

# Weighted sums of the errors, which the loss counts beside the errors themselves. Tuned: each costs time in every step.
MAGNIFIED = 3
_SMOOTHING = 1e-10  # under a norm's root, whose slope at zero would be infinite
_STEEPEST = 3.0  # per step of a window, tuned: past a switch's tipping point the gradient says nothing useful


@dataclass(frozen=True)
class SampleColumns:
    """Where the parts of a sample's row are. The network's inputs come first."""

    inputs: int
    outputs: int

    @property
    def increments(self) -> slice:
        """The true change of each output."""
        return slice(self.inputs, self.inputs + self.outputs)

    @property
    def importance(self) -> slice:
        """Each output's weight in the error."""
        return slice(self.increments.stop, self.increments.stop + self.outputs)

    @property
    def taken(self) -> int:
        """1 if the network takes that step, else 0."""
        return self.importance.stop

    @property
    def width(self) -> int:
        return self.taken + 1


@dataclass(frozen=True)
class RolloutKernel:
    """Each lane runs through `length` consecutive rows of `samples`, from its entry in `starts`.

    See `SampleColumns` for a row. The loss is the sum over steps of the weighted error's norm, times `emphasis`.

    `constants` has rows of one number for each output: its reach; the factor and the offset that turn its feature into
    the slope of its state against that feature; and the weights of the states' errors in each magnified sum. Those
    sums join the norm in the loss, but not the error on the tape.

    The tape is (slot, activation, lane), with one slot for each step of each group. It ends with each layer's
    target replaced by the loss's gradient there; two rows follow the activations: the error, and 1 if taken.
    """

    shape: Shape
    real: Kind = "f32"
    vectors: int = VECTORS

    @property
    def errors_at(self) -> int:
        return self.shape.activations

    @property
    def taken_at(self) -> int:
        return self.errors_at + 1

    @property
    def pitch(self) -> int:
        return self.taken_at + 1

    def trace(self, equations: None = None) -> Program:
        def body() -> None:
            groups, length = scalar_argument("groups", "i32"), scalar_argument("length", "i32")
            starts, samples = array_argument("starts", "i32"), array_argument("samples", "f32")
            weights, constants = array_argument("weights", "f32"), array_argument("constants", "f32")
            tape = array_argument("tape", "f32", varying=True)
            emphasis = convert(scalar_argument("emphasis", "f64"), "f32")
            window = _Window(self, weights, constants)
            for group in loop(0, groups):
                first = starts[lane_numbers() + group * lane_count()]
                window.clear()
                for step in loop(0, length):
                    window.advance(samples, first + step, tape.shifted((group * length + step) * self.pitch), emphasis)
                window.clear()
                limit = convert(length, "f32") * emphasis * _STEEPEST
                for back in loop(0, length):
                    window.retrace(tape.shifted(((group + 1) * length - 1 - back) * self.pitch), limit)

        return trace(body, self.real)


class _Window:
    def __init__(self, kernel: RolloutKernel, weights: Array, constants: Array) -> None:
        self._shape, self._weights = kernel.shape, weights
        self._errors_at, self._taken_at = kernel.errors_at, kernel.taken_at
        rows = (constants.shifted(start) for start in count(0, kernel.shape.outputs))
        self._reach, self._factors, self._offsets = next(rows), next(rows), next(rows)
        self._magnified = [next(rows) for _ in range(MAGNIFIED)]
        self._carried = scratch(self._shape.outputs)  # forwards the error of the state, backwards the gradient

    def clear(self) -> None:
        for i in loop(0, self._shape.outputs):
            self._carried[i] = 0

    def advance(self, samples: Array, rows: Value, slot: Array, emphasis: Value) -> None:
        shape, error = self._shape, self._carried
        columns = SampleColumns(shape.inputs, shape.outputs)
        row = read_rows(samples, rows, columns.width)
        increments, importance = row.shifted(columns.increments.start), row.shifted(columns.importance.start)
        for i in loop(0, shape.outputs):
            slot[i] = row[i] + error[i]
        for i in loop(shape.outputs, shape.inputs):
            slot[i] = row[i]
        outputs = forward(shape, self._weights, slot, for_training=True)
        slot[self._taken_at] = taken = row[columns.taken]
        squares, sums = Variable(_SMOOTHING), [Variable(0.0) for _ in self._magnified]
        slopes = scratch(shape.outputs)
        for i in loop(0, shape.outputs):
            error[i] = drift = error[i] + taken * (outputs[i] * self._reach[i] - increments[i])
            weighted = drift * importance[i]
            squares.value += weighted * weighted
            outputs[i] = weighted * importance[i]
            slope = (row[i] + increments[i]) * self._factors[i] + self._offsets[i]
            slopes[i] = slope = select(importance[i] > 0, slope, 0)  # a row of zeros stands for no sample
            for total, weights in zip(sums, self._magnified, strict=True):
                total.value += drift * slope * weights[i]
        slot[self._errors_at] = sqrt(squares.value)
        share = Variable(emphasis / sqrt(sum((total.value * total.value for total in sums), squares.value)))
        for i in loop(0, shape.outputs):
            first, *others = (total.value * weights[i] for total, weights in zip(sums, self._magnified, strict=True))
            outputs[i] = (outputs[i] + slopes[i] * sum(others, first)) * share.value

    def retrace(self, slot: Array, limit: Value) -> None:
        shape, weights, total = self._shape, self._weights, self._carried
        outputs, taken = slot.shifted(shape.head.target), slot[self._taken_at]
        gradient = scratch(shape.inputs + shape.hidden)  # laid out as the activations are
        hidden, squares = gradient.shifted(shape.inputs), Variable(_SMOOTHING)
        for i in loop(0, shape.outputs):
            squares.value += total[i] * total[i]
        damping = minimum(limit / sqrt(squares.value), 1)
        for i in loop(0, shape.inputs + shape.hidden):
            gradient[i] = 0
        for i in loop(0, shape.outputs):
            total[i] = whole = total[i] * damping + outputs[i]
            outputs[i] = whole * taken * self._reach[i]
        shape.head.matrix.add_transposed(weights, outputs, gradient)
        for k, layer in reversed(list(enumerate(shape.lstm_layers))):
            gates = slot.shifted(layer.target)
            for unit in loop(0, shape.hidden):
                for gate in range(GATES):
                    gates[gate * shape.hidden + unit] *= hidden[unit]
            layer.matrix.add_transposed(weights, gates, hidden if k else gradient)
        for i in loop(0, shape.outputs):
            total[i] += gradient[i]
