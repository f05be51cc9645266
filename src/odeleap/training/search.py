"""Finding the cheapest network that is good enough, within the budget."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from odeleap.kernels.encoding import Encoding
from odeleap.kernels.network import Shape
from odeleap.solver.arguments import Floats
from odeleap.training.learner import Learner
from odeleap.training.loop import Clock, descend
from odeleap.training.pool import Pool

# (units in a layer, layers), each about one and a half times the work of the one before
_LADDER = ((8, 2), (12, 2), (16, 2), (24, 2), (32, 2), (32, 3), (48, 3), (56, 4))
_TRIAL_STEPS = 4000  # of one size; fewer say little about what it can learn
_LONG_TRAINING_GAIN = 2.4  # about how far long training lowers the error that a short trial leaves
_NEARLY = 1.3  # a network this close to good enough is trained on; one further off gives way to a larger one
_RATE = 1e-2


@dataclass
class Search:
    """`judge` returns a network's rollout error over the error wanted, so 1 or less is good enough."""

    encoding: Encoding
    singles: Pool
    runs: Pool
    judge: Callable[[Learner], float]
    add_hard_runs: Callable[[Learner], None]
    clock: Clock
    last_share: float  # of the budget, by which the search must end
    random: np.random.Generator
    on_progress: Callable[[str], None]
    curve: list[dict[str, Any]] = field(default_factory=list)
    _planned: float = 0.0  # the nominal seconds of the descents so far
    _best: tuple[float, Learner, Floats] | None = None

    def best_network(self) -> Learner:
        """Try sizes briefly, upwards, until one is promising. Train that for longer, and a larger one if it fails."""
        rung, top, allowance = 0, len(_LADDER) - 1, (self.last_share - 0.1) * self.clock.budget
        while True:
            learner = self._learner(rung)
            ratio = self._train(learner, min(_TRIAL_STEPS * _step_seconds(learner.shape), 0.15 * allowance))
            if ratio <= _LONG_TRAINING_GAIN or rung == top or self._planned > 0.3 * allowance or not self._can_go_on:
                break
            # Each rung about halves the error.
            rung = min(top, rung + max(1, int(min(math.log2(ratio / _LONG_TRAINING_GAIN), 3 if rung else 2))))
        if ratio > 1 and self._can_go_on:
            self.add_hard_runs(learner)
        for share in (1,) if rung == top else (0.3, 1):
            if ratio <= 1 or not self._can_go_on:
                break
            if share == 1 and rung < top and ratio > _NEARLY:
                learner = self._learner(min(top, rung + (1 if ratio < 1.8 else 2)))
            ratio = self._train(learner, share * max(allowance - self._planned, 0))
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

    def _train(self, learner: Learner, seconds: float) -> float:
        """Descend for about `seconds` on a typical core. Windows grow to their full length as it goes."""
        shape = learner.shape
        self._planned += seconds
        self.on_progress(f"training {shape.depth} x {shape.hidden} units")
        marks = iter(np.linspace(0, 1, 21)[1:])
        mark, losses = next(marks), []

        def gradients(progress: float) -> Any:
            nonlocal mark
            result = learner.gradients(self.singles, self.runs, progress / 0.95)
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
