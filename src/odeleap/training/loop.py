"""The training loop that surrogates, critics and forecasters share, and the clock that bounds it."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter

import torch

from odeleap.training.soap import Soap

_WARM_UP_STEPS = 50
_STEPS_AFTER_INTERRUPT = 200


class Clock:
    """The budget of one call. Work is planned in steps, so a run is repeatable unless the clock has to cut in."""

    def __init__(self, budget: float) -> None:
        self.budget, self._start = budget, perf_counter()
        self.interrupted = False  # by Ctrl-C
        self.cut_in = False

    @property
    def elapsed(self) -> float:
        return perf_counter() - self._start

    def until(self, share: float) -> float:
        """The seconds left before this share of the budget is spent."""
        return share * self.budget - self.elapsed


def descend(
    matrices: Sequence[torch.Tensor],
    gradients: Callable[[float], Sequence[torch.Tensor]],
    steps: int,
    rate: float,
    clock: Clock,
    seconds: float = math.inf,
) -> None:
    """Update the matrices in place, at a rate that falls to zero after `steps` steps or `seconds`, if that is sooner.

    `gradients` is told the progress, from 0 to 1. Ctrl-C sets `clock.interrupted`, and winds the descent down.
    """
    optimiser, started = Soap(matrices), clock.elapsed
    progress, step, stride = 0.0, 0, 1 / steps
    while progress < 1:
        try:
            if step % 16 == 0 and step:
                # Stride so as to finish in time at the pace so far. The first steps are slow, and say little.
                spent = clock.elapsed - started
                needed = (1 - progress) * spent / step / max(seconds - spent, 1e-9)
                if needed > stride and spent > 0.1 * seconds:
                    stride, clock.cut_in = needed, True
                elif clock.cut_in and not clock.interrupted:
                    stride = max(needed, 1 / steps)
            optimiser.step(gradients(progress), rate * min((step + 1) / _WARM_UP_STEPS, 1 - progress))
        except KeyboardInterrupt:
            if clock.interrupted:
                raise
            clock.interrupted, stride = True, max(stride, (1 - progress) / _STEPS_AFTER_INTERRUPT)
        progress, step = progress + stride, step + 1


@contextmanager
def small_matrices() -> Iterator[None]:
    """Threads only slow products this small, and with one the result does not depend on the number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
