"""How a forecaster's network sees recorded values, and how its outputs become values again."""

from dataclasses import dataclass

import numpy as np

from odeleap.stepping.arguments import Floats

ORDERS = 4  # a level, and its first three differences
LEVEL, SLOPE = 0, 1  # the first two of those
FEATURES = ORDERS + 1  # for each variable: those, and the pace
_SLOWEST = 0.1  # of the usual pace, tuned: a variable at rest may still start to move
_SOFT_LIMIT = 2  # tuned: beyond it an input grows as its logarithm, so that a rare jolt does not swamp the others


@dataclass(frozen=True, eq=False)
class Scaling:
    """A level is asinh(value / knee): linear around zero, and logarithmic for large values of either sign."""

    knee: Floats  # (variables,)
    centre: Floats  # (variables,), of the levels
    spreads: Floats  # (ORDERS, variables), of the levels and their differences
    reach: Floats  # (lookahead, variables): the usual change of a level after each number of samples
    floor: Floats  # (variables,): 0 for one that was never negative, else minus infinity

    def levels(self, values: Floats) -> Floats:
        """In double precision, since the differences of nearly equal samples say what the hidden parameters are."""
        return np.arcsinh(values / self.knee)

    def encode(self, levels: Floats) -> tuple[Floats, Floats]:
        """From (cells, history, variables), make the network's inputs, and the pace, as (cells, 1, variables).

        Differences are relative to the window's own pace, and an output is a change in units of reach times pace. So
        a fast stretch and a slow one of the same shape look alike. A difference that is not yet known is 0.
        """
        cells, history, variables = levels.shape
        slopes = np.diff(levels, axis=1)
        speed = abs(slopes).mean(axis=1, keepdims=True) / self.spreads[SLOPE] if history > 1 else 1 - _SLOWEST
        pace = np.broadcast_to(speed + _SLOWEST, (cells, 1, variables))
        features = np.zeros((cells, history, FEATURES, variables), np.float32)
        features[:, :, LEVEL] = (levels - self.centre) / self.spreads[LEVEL]
        for order in range(SLOPE, min(ORDERS, history)):
            features[:, order:, order] = np.diff(slopes, order - 1, axis=1) / (pace * self.spreads[order])
        features[:, :, ORDERS] = np.log(pace) / 2
        features = _SOFT_LIMIT * np.arcsinh(features / _SOFT_LIMIT)
        return features.reshape(cells, history, FEATURES * variables), pace

    def values(self, last: Floats, changes: Floats) -> Floats:
        """The values whose levels differ by `changes` from those of `last`."""
        moved = np.where(changes == 0, last, np.sinh(self.levels(last) + changes) * self.knee)
        return np.maximum(moved, np.where(last < 0, -np.inf, self.floor))

    def check(self) -> None:
        lookahead, variables = self.reach.shape
        shapes = self.knee.shape, self.centre.shape, self.floor.shape, self.spreads.shape
        if shapes != ((variables,),) * 3 + ((ORDERS, variables),) or not lookahead * variables:
            raise ValueError("its scales do not fit each other")
        if not all(np.isfinite(one).all() for one in (self.knee, self.centre, self.spreads, self.reach)):
            raise ValueError("its scales are not finite")
        if not ((self.knee > 0).all() and (self.spreads > 0).all() and (self.floor <= 0).all()):
            raise ValueError("its scales are out of range")
