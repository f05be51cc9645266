"""The training loop that surrogates, critics and forecasters share, and the clock that bounds it."""

import math
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter
from types import FrameType

import torch

from odeleap.training.soap import Soap

_WARM_UP_STEPS = 50
_STEPS_AFTER_INTERRUPT = 400  # at most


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

    @contextmanager
    def noting_ctrl_c(self) -> Iterator[None]:
        """The first Ctrl-C only sets `interrupted`, so that the work so far is kept. The second stops it."""

        def note(number: int, frame: FrameType | None) -> None:
            if self.interrupted:
                raise KeyboardInterrupt
            self.interrupted = True

        in_main = threading.current_thread() is threading.main_thread()
        if not in_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        signal.signal(signal.SIGINT, note)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)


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
    with clock.noting_ctrl_c():
        while progress < 1:
            if clock.interrupted:
                stride = max(stride, 1 / _STEPS_AFTER_INTERRUPT)
            elif step % 16 == 15 and (spent := clock.elapsed - started) > 0.1 * seconds:
                # Stride so as to finish in time at the pace so far. The first steps are slow, and say little.
                stride = max(1 / steps, (1 - progress) * spent / step / max(seconds - spent, 1e-9))
                clock.cut_in |= stride > 1 / steps
            optimiser.step(gradients(progress), rate * min((step + 1) / _WARM_UP_STEPS, 1 - progress))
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
