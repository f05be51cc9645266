"""A trained network with its guard: all that a surrogate has beyond its model, its job and its solver."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from odeleap.kernels.encoding import Bounds, Encoding, Feature
from odeleap.kernels.guard import Critic
from odeleap.kernels.network import Shape
from odeleap.kernels.rounded import RoundedLayout
from odeleap.model.formulas import TIME
from odeleap.sampling.job import Job
from odeleap.solver.arguments import Floats
from odeleap.solver.model import Model
from odeleap.surrogate.rounding import round_weights

_DEEPEST = 64
_WIDEST = 1e6  # of the inputs that can be rounded, in spreads from their centre


@dataclass(frozen=True, eq=False)
class Network:
    encoding: Encoding
    critic: Critic
    weights: Floats  # float32: the network's, then the critic's
    threshold: float = math.inf  # a cell whose score reaches it goes to the solver
    latest: float = math.inf  # so does one whose step ends after this time
    rounded: bool = False  # whether the kernel multiplies in 16-bit integers

    def kernel_weights(self) -> np.typing.NDArray[Any]:
        """See `LeapKernel`. Rounding needs bounds on the inputs; without them the weights stay float32."""
        last_row = self.critic.second.offset
        reals = np.append([self.threshold, self.latest], self.weights[last_row:]).astype(np.float32)
        bounds = self._input_bounds()
        if not (self.rounded and (abs(bounds) < _WIDEST).all()):
            return np.append(reals, self.weights[:last_row].astype(np.float32))
        words = round_weights(RoundedLayout(self.critic.shape, self.critic.layers), self.weights, bounds)
        return np.append(reals.view(np.int32), words)

    def _input_bounds(self) -> Floats:
        """The lowest and highest of each input, among the cells that pass the guard."""
        ranges = {bounds.weights[0][0]: (bounds.low, bounds.high) for bounds in self.encoding.ranges}
        ranges[TIME.name] = (-0.01 * abs(self.latest), 1.01 * abs(self.latest))  # a step is on the grid, and not late
        return np.array([feature.interval(*ranges[feature.name]) for feature in self.encoding.features])

    def to_data(self) -> dict[str, Any]:
        """The limits are text, because JSON has no infinity."""
        limits = {"threshold": repr(self.threshold), "latest": repr(self.latest)}
        return {"encoding": asdict(self.encoding), "critic": asdict(self.critic), **limits, "rounded": self.rounded}

    @classmethod
    def from_data(cls, model: Model, job: Job, data: dict[str, Any], weights: Floats) -> Self:
        """A kernel trusts these sizes and names, so each is checked."""
        stored = data["encoding"]
        features = tuple(
            Feature(one["name"], one["transform"], float(one["scale"]), float(one["centre"]), float(one["spread"]))
            for one in stored["features"]
        )
        ranges, totals = (tuple(map(_bounds, stored[part])) for part in ("ranges", "totals"))
        encoding = Encoding(features, tuple(map(float, stored["reach"])), ranges, totals)
        shape = Shape(**{name: int(size) for name, size in data["critic"]["shape"].items()})
        known = {*model.states, *job.varied}
        sound = (
            min(shape.outputs, shape.hidden, shape.depth, int(data["critic"]["units"])) > 0
            and shape.depth <= _DEEPEST
            and isinstance(data.get("rounded", False), bool)
            and len(features) == shape.inputs >= shape.outputs == len(encoding.reach)
            and all(one.name in known | {TIME.name} and one.scale > 0 and one.spread > 0 for one in features)
            and all(one.transform in ("linear", "root", "log") for one in features)
            and all(one.name in model.states for one in encoding.predicted)
            and [bounds.weights for bounds in ranges] == [((name, 1),) for name in (*job.varied, *model.states)]
            and all(total.weights and all(name in model.states and w for name, w in total.weights) for total in totals)
        )
        critic = Critic(shape, int(data["critic"]["units"]))
        if not sound or weights.dtype != np.float32 or weights.shape != (critic.second.end,):
            raise ValueError("its network does not fit its model")
        limits = float(data["threshold"]), float(data["latest"])
        return cls(encoding, critic, weights, *limits, rounded=data.get("rounded", False))


def _bounds(data: dict[str, Any]) -> Bounds:
    weights = tuple((name, float(weight)) for name, weight in data["weights"])
    return Bounds(weights, float(data["low"]), float(data["high"]))
