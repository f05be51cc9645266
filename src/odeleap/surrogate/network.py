"""A trained network with its guard: all that a surrogate has beyond its model, its job and its solver."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from odeleap.kernels.networks.encoding import Bounds, Encoding, Feature
from odeleap.kernels.networks.guard import Critic
from odeleap.kernels.networks.network import Shape
from odeleap.model.formulas import TIME
from odeleap.scenarios.job import PROMISED_HORIZONS, Job
from odeleap.stepping.arguments import Floats
from odeleap.stepping.model import Model
from odeleap.stepping.solver import Solver

_DEEPEST = 64


@dataclass(frozen=True, eq=False)
class Network:
    encoding: Encoding
    critic: Critic
    weights: Floats  # float32: the network's, then the critic's
    threshold: float = math.inf  # a cell whose score reaches it goes to the solver
    latest: float = math.inf  # so does one whose step ends after this time
    horizons: int = PROMISED_HORIZONS  # for how many the promise holds; 1 if no solver could follow the model so far
    early_rtol: float | None = None  # of a looser solver, for the cells that are refused within the first horizon

    def kernel_weights(self) -> Floats:
        """See `LeapKernel`."""
        return np.append([self.threshold, self.latest], self.weights).astype(np.float32)

    def to_data(self) -> dict[str, Any]:
        """The limits are text, because JSON has no infinity."""
        limits = {"threshold": repr(self.threshold), "latest": repr(self.latest)}
        promise = {"horizons": self.horizons, "early_rtol": self.early_rtol}
        return {"encoding": asdict(self.encoding), "critic": asdict(self.critic), **limits, **promise}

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
        early_rtol = None if data.get("early_rtol") is None else Solver(model, data["early_rtol"]).rtol
        return cls(encoding, critic, weights, *limits, int(data.get("horizons", PROMISED_HORIZONS)), early_rtol)


def _bounds(data: dict[str, Any]) -> Bounds:
    weights = tuple((name, float(weight)) for name, weight in data["weights"])
    return Bounds(weights, float(data["low"]), float(data["high"]))
