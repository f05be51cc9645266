"""Rounding a network's weights to the 16-bit integers of `kernels/rounded.py`, so that no sum can overflow."""

import numpy as np
import numpy.typing as npt

from odeleap.kernels.rounded import SHIFTER, RoundedLayout
from odeleap.solver.arguments import Floats

# A sum has 31 bits to share between activations and weights. This share makes their two errors about equal.
LARGEST_ACTIVATION = 2**14
_LARGEST_WEIGHT = 2**15 - 1
_LARGEST_UNIT = 0.77  # tanh(1), and room for its approximation
_NARROWEST = 1e-2  # an interval counts as this share of its distance from zero, so that float32 holds its shift exactly


def round_weights(layout: RoundedLayout, weights: Floats, input_bounds: Floats) -> npt.NDArray[np.int32]:
    """`input_bounds` has the lowest and the highest value of each input in a row."""
    factors, shifts = _activation_scales(layout, input_bounds)
    parts = [_bits(np.stack([factors, SHIFTER + shifts], axis=1))]
    for layer in layout.layers:
        dense, read = layer.matrix, slice(layer.source, layer.source + layer.matrix.columns)
        matrix = weights[dense.offset : dense.end].reshape(dense.rows, -1).astype(float)
        integers, steps = _round_rows(matrix[:, :-1] / factors[read])
        # With the rounded weights here, the rounding changes nothing where the activations are zero, their mean.
        biases = matrix[:, -1] - steps * (integers @ shifts[read])
        pairs = layout.pairs(layer.source, dense.columns)
        halves = np.zeros((dense.rows, 2 * len(pairs)), "<i2")
        halves[:, [layout.paired.index(k) - 2 * pairs.start for k in range(read.start, read.stop)]] = integers
        parts.append(np.hstack([halves.view("<i4"), _bits(np.stack([steps, biases], axis=1))]))
    return np.concatenate([part.ravel() for part in parts], dtype=np.int32)


def _activation_scales(layout: RoundedLayout, input_bounds: Floats) -> tuple[Floats, Floats]:
    """An activation's integer is round(activation * factor) + shift."""
    shape, centres, radii = layout.shape, np.zeros(layout.activations), np.zeros(layout.activations)
    centres[: shape.inputs], radii[: shape.inputs] = input_bounds.mean(axis=1), np.ptp(input_bounds, axis=1) / 2
    for k, start in enumerate(shape.hidden_at):
        radii[start : start + shape.hidden] = (k + 1) * _LARGEST_UNIT  # each layer adds to the one before
    factors = ((LARGEST_ACTIVATION - 2) / np.maximum(radii, _NARROWEST * (abs(centres) + 1))).astype(np.float32)
    return factors.astype(float), -np.round(centres * factors)


def _round_rows(matrix: Floats) -> tuple[Floats, Floats]:
    """Return integers, and the step of each row. That is NaN if a weight is not finite, and so is the row's sum."""
    finite = np.isfinite(abs(matrix).max(axis=1))
    matrix = np.where(finite[:, None], matrix, 0)
    largest_sum = (2**31 - 1) // LARGEST_ACTIVATION - matrix.shape[1] / 2  # rounding adds up to a half to each
    steps = np.maximum(abs(matrix).sum(axis=1) / largest_sum, abs(matrix).max(axis=1) / _LARGEST_WEIGHT)
    return np.round(matrix / np.where(steps > 0, steps, 1)[:, None]), np.where(finite, steps, np.nan)


def _bits(reals: Floats) -> npt.NDArray[np.int32]:
    return reals.astype(np.float32).view(np.int32)
