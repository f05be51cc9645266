"""The network's products in 16-bit integers, two to a word, of which x86 does twice as many as of floats."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

from odeleap.ir.tracing import Array, loop, scratch
from odeleap.ir.values import Operand, Type, Value, bitcast, convert
from odeleap.kernels.lstm import Dense, Rows, multiply
from odeleap.kernels.network import Arithmetic, Layer, Shape

SHIFTER = 1.5 * 2**23  # adding it to a float32 rounds that to an integer, and leaves the integer in the last bits


@dataclass(frozen=True)
class RoundedLayout:
    """The words are a factor and a term for each activation, and then the rows of the layers' matrices.

    An activation times its factor, plus its term, is SHIFTER plus its integer. A row is its pairs of integers, the
    factor that makes their sum a real, and its bias.
    """

    shape: Shape
    layers: tuple[Layer, ...]

    @cached_property
    def paired(self) -> tuple[int, ...]:
        """The activation in each half of each pair. The last of an odd stretch has a pair to itself."""
        starts = [0, *sorted(self.shape.hidden_at), self.activations]
        stretches = (range(start, stop) for start, stop in pairwise(starts))
        return tuple(k for one in stretches for k in (*one, *[one[-1]] * (len(one) % 2)))

    @property
    def activations(self) -> int:
        return self.shape.inputs + self.shape.depth * self.shape.hidden

    def pairs(self, start: int, size: int) -> range:
        """Those that hold whole stretches of activations."""
        return range(self.paired.index(start) // 2, self.paired.index(start + size - 1) // 2 + 1)

    @cached_property
    def offsets(self) -> dict[Dense, int]:
        sizes = (one.matrix.rows * (len(self.pairs(one.source, one.matrix.columns)) + 2) for one in self.layers)
        return dict(
            zip((one.matrix for one in self.layers), accumulate(sizes, initial=2 * self.activations), strict=False)
        )


class RoundedArithmetic(Arithmetic):
    """An activation outside the bounds for which the weights were rounded gives nonsense, and nothing worse."""

    def __init__(self, layout: RoundedLayout, words: Array, activations: Array) -> None:
        super().__init__(words, activations)
        self._layout, self._reals = layout, words.recast()
        self._pairs = scratch(len(layout.paired) // 2, Type("i32", varying=True))

    def prepare(self, start: int, size: int) -> None:
        pairs = self._pairs.shifted(self._layout.pairs(start, size).start)
        for k in loop(0, size // 2):
            pairs[k] = self._integer(start + 2 * k) & 0xFFFF | self._integer(start + 2 * k + 1) << 16
        if size % 2:
            pairs[size // 2] = self._integer(start + size - 1) & 0xFFFF

    def products(self, matrix: Dense, source: int) -> Rows:
        pairs, offset = self._layout.pairs(source, matrix.columns), self._layout.offsets[matrix]
        words, pitch = self.weights.shifted(offset), len(pairs) + 2
        given = self._pairs.shifted(pairs.start)
        ends = self._reals.shifted(offset + len(pairs))
        for row, total in multiply(words, (matrix.rows, len(pairs)), (pitch, 1), given, lambda _: 0):
            yield row, convert(total, "f32") * ends[row * pitch] + ends[row * pitch + 1]

    def _integer(self, k: Operand) -> Value:
        return bitcast(self.activations[k] * self._reals[2 * k] + self._reals[2 * k + 1])


def arithmetic_for(shape: Shape, layers: tuple[Layer, ...], weights: Array, activations: Array) -> Arithmetic:
    """Weights that are integers have been rounded."""
    if weights.buffer.element.is_real:
        return Arithmetic(weights, activations)
    return RoundedArithmetic(RoundedLayout(shape, layers), weights, activations)
