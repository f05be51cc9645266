"""The budget of one call, and Ctrl-C."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from types import FrameType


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
