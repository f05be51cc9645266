"""Finding the cheapest network that is good enough, within the budget."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from odeleap.kernels.encoding import Encoding
from odeleap.kernels.network import Shape
from odeleap.solver.arguments import Floats
from odeleap.training.learner import Learner, Pool
from odeleap.training.loop import Clock, descend

# (units in a layer, layers), each about one and a half times the work of the one before
_LADDER = ((8, 2), (12, 2), (16, 2), (24, 2), (32, 2), (32, 3), (48, 3), (56, 4))
_FIRST_RUNG = 2
_PROBE_SHARE = 0.025  # of the budget, for the short trial of one size
_FINAL_GAIN = 2.2  # about how far long training lowers the error that a short trial leaves
_RATE = 1e-2


@dataclass
class Search:
    """`judge` returns a network's rollout error over the error wanted, so 1 or less is good enough."""

    encoding: Encoding
    singles: Pool
    runs: Pool
    judge: Callable[[Learner], float]
    clock: Clock
    last_share: float  # of the budget, by which the search must end
    random: np.random.Generator
    on_progress: Callable[[str], None]
    curve: list[dict[str, Any]] = field(default_factory=list)
    _planned: float = 0.0  # the nominal seconds of the descents so far
    _best: tuple[float, Learner, Floats] | None = None

    def best_network(self) -> Learner:
        """Try sizes briefly, upwards, until one is promising. Train that for longer, and a larger one if it fails."""
        rung, allowance = _FIRST_RUNG, 0.62 * self.clock.budget
        probe = _PROBE_SHARE * self.clock.budget
        while True:
            learner = self._learner(rung)
            ratio = self._train(learner, probe * _step_seconds(learner.shape) / 1e-3, 0.6)
            if ratio < 0.6 and 0 < rung <= _FIRST_RUNG and self._can_go_on:
                smaller = self._learner(rung - 1)
                smaller_ratio = self._train(smaller, probe, 0.6)
                rung, learner, ratio = rung - 1, smaller, smaller_ratio
                if ratio < 0.6:
                    continue
            if ratio <= _FINAL_GAIN or rung == len(_LADDER) - 1 or self._planned > 0.25 * allowance:
                break
            if not self._can_go_on:
                break
            # The error falls about as fast as the work grows.
            rung = min(len(_LADDER) - 1, rung + max(1, round(min(math.log(ratio / _FINAL_GAIN, 1.7), 9))))
        while ratio > 1 and self._can_go_on and allowance - self._planned > probe:
            left = allowance - self._planned
            last = rung == len(_LADDER) - 1 or left < 0.5 * allowance or ratio > 2 * _FINAL_GAIN
            ratio = self._train(learner, left if last else left * (0.15 if ratio < 1.4 else 0.4), 0.3)
            if ratio > 1.25 and not last:
                rung += 1 if ratio < 1.8 else 2
                rung = min(rung, len(_LADDER) - 1)
                learner, ratio = self._learner(rung), math.inf
        assert self._best
        _, learner, weights = self._best
        learner.weights.numpy()[:] = weights
        return learner

    @property
    def _can_go_on(self) -> bool:
        return not self.clock.interrupted and self.clock.until(self.last_share) > 0.02 * self.clock.budget

    def _learner(self, rung: int) -> Learner:
        shape = Shape(len(self.encoding.features), len(self.encoding.reach), *_LADDER[rung])
        return Learner(shape, self.encoding.reach, self.random)

    def _train(self, learner: Learner, seconds: float, growth: float) -> float:
        """Descend for about `seconds` on a typical core. Windows reach their full length after a `growth` share."""
        shape = learner.shape
        self._planned += seconds
        self.on_progress(f"training {shape.depth} x {shape.hidden} units")
        marks = iter(np.linspace(0, 1, 21)[1:])
        mark, losses = next(marks), []

        def gradients(progress: float) -> Any:
            nonlocal mark
            result = learner.gradients(self.singles, self.runs, progress / growth)
            losses.append(learner.loss)
            if progress >= mark:
                self._note(shape, loss=float(np.mean(losses)))
                mark = next(marks)
                losses.clear()
            return result

        steps = max(50, round(seconds / _step_seconds(shape)))
        rate = _RATE * math.sqrt(24 / max(24, shape.hidden))
        descend(learner.matrices, gradients, steps, rate, self.clock, max(self.clock.until(self.last_share), 0.05))
        ratio = self.judge(learner)
        self._note(shape, ratio=ratio)
        # Among those that are good enough the cheapest wins; else the most accurate.
        rank = ratio if ratio > 1 else -1 / shape.weights
        if self._best is None or rank <= self._best[0]:
            self._best = (rank, learner, learner.weights.numpy().copy())
        return ratio

    def _note(self, shape: Shape, **what: float) -> None:
        self.on_progress(f"training {shape.depth} x {shape.hidden} units")
        self.curve.append({"seconds": self.clock.elapsed, "network": f"{shape.depth} x {shape.hidden}", **what})


def _step_seconds(shape: Shape) -> float:
    """What a step of descent costs on a recent core. A plan in steps is the same on every machine."""
    return 6e-4 + 1.1e-7 * shape.weights
