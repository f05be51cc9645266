"""Growing a network until it is good enough, within the budget."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from odeleap.kernels.networks.network import Shape
from odeleap.stepping.arguments import Floats
from odeleap.training.clock import Clock
from odeleap.training.curriculum import Curriculum
from odeleap.training.learner import Learner
from odeleap.training.loop import descend

# (units in a layer, layers). Each rung about halves the error.
_LADDER = ((8, 2), (12, 2), (16, 2), (24, 2), (32, 2), (32, 3), (48, 3), (56, 4))
_TOP = len(_LADDER) - 1
# The rest are tuned. What the search for a size takes, the last descent lacks.
GUARDED_BY = 0.94  # the share of the budget by which the critic is trained; the rest calibrates and verifies
_TRIAL_STEPS = 4000  # at one size; fewer say little about what it can learn
_TRIAL_SHARE, _SIZING_SHARE = 0.15, 0.25  # of the planned time: the most for one size, and when to try no more
_LONG_TRAINING_GAIN = 2.8  # about how far long training lowers the error that a trial leaves
_PLANNED_SHARE, _LAST_SHARE = 0.8, 0.9  # of the budget: what descents are planned for, and when they must end
_SHORTEST_DESCENT = 0.05  # with less left than this share, none is begun
_RATE, _WIDEST_AT_FULL_RATE = 1.3e-2, 24  # for more units, the rate falls with the root of their number
_GROWING_WINDOWS = 0.95  # the part of a descent in which the windows grow
_FEWEST_STEPS = 50  # in a descent: as many as the rate takes to warm up
_NOTES_PER_DESCENT = 20  # points on the report's curve


class Search:
    """`judge` returns a network's rollout error over the error wanted, so 1 or less is good enough."""

    def __init__(
        self,
        curriculum: Curriculum,
        constants: Floats,
        judge: Callable[[Learner], float],
        clock: Clock,
        random: np.random.Generator,
        announce: Callable[[str], None],
    ) -> None:
        self._curriculum, self._judge, self._clock, self._announce = curriculum, judge, clock, announce
        self._allowance = _PLANNED_SHARE * clock.budget  # in the nominal seconds of `Learner.step_seconds`
        # Guarding and verifying compile and solve up to twice as much as setting up has.
        setup = clock.elapsed / clock.budget
        self._last_share = min(_LAST_SHARE, max(GUARDED_BY - 2 * setup, 0.5))
        self._rung, self.ratio = 0, math.inf
        self.learner = Learner(self._shape(0), constants, random)
        self.curve: list[dict[str, Any]] = []

    def may_go_on(self) -> bool:
        """Ask only if more training is wanted: a refusal that the plan did not foresee counts as the clock's cut."""
        clock, least = self._clock, _SHORTEST_DESCENT * self._clock.budget
        if clock.interrupted or self._allowance <= least:
            return False
        has_time = clock.until(self._last_share) > least
        clock.cut_in |= not has_time
        return has_time

    def find_size(self) -> None:
        """Train briefly, and grow, until the network is one that long training should make good enough."""
        whole = self._allowance
        while True:
            self._descend(min(_TRIAL_STEPS * self.learner.step_seconds, _TRIAL_SHARE * whole))
            if self.ratio <= _LONG_TRAINING_GAIN or not self.may_go_on():
                return
            self.grow(max(1, int(min(math.log2(self.ratio / _LONG_TRAINING_GAIN), 2))))
            if self._rung == _TOP or self._allowance < (1 - _SIZING_SHARE) * whole:
                return

    def grow(self, rungs: int) -> None:
        rung = min(_TOP, self._rung + rungs)
        if rung > self._rung:
            self._rung, self.learner = rung, self.learner.grown(self._shape(rung))

    def train(self, share: float) -> None:
        """Spend a share of what is left. The largest network has nothing to wait for, and takes it all."""
        self._descend(self._allowance * (1 if self._rung == _TOP else share))

    def charge(self, share_of_budget: float) -> None:
        """Account for other work that takes time from the descents."""
        self._allowance -= share_of_budget * self._clock.budget

    def _shape(self, rung: int) -> Shape:
        encoding = self._curriculum.encoding
        return Shape(len(encoding.features), len(encoding.reach), *_LADDER[rung])

    def _descend(self, seconds: float) -> None:
        """Windows grow to their full length as it goes."""
        learner, curriculum, clock = self.learner, self._curriculum, self._clock
        self._allowance -= seconds
        noted = 0

        def gradients(progress: float) -> list[torch.Tensor]:
            nonlocal noted
            result = learner.gradients(curriculum.singles, curriculum.windows, progress / _GROWING_WINDOWS)
            if progress * _NOTES_PER_DESCENT >= noted:
                self._note(loss=curriculum.windows.recent_error)
                noted += 1
            return result

        steps = max(_FEWEST_STEPS, round(seconds / learner.step_seconds))
        rate = _RATE * math.sqrt(_WIDEST_AT_FULL_RATE / max(_WIDEST_AT_FULL_RATE, learner.shape.hidden))
        descend(learner.matrices, gradients, steps, rate, clock, max(clock.until(self._last_share), 0.05))
        self.ratio = self._judge(learner)
        self._note(ratio=self.ratio)

    def _note(self, **what: float) -> None:
        network = f"{self.learner.shape.depth} x {self.learner.shape.hidden}"
        self._announce(f"training {network} units")
        self.curve.append({"seconds": self._clock.elapsed, "network": network, **what})
