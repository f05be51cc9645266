"""Waiting for native code in a way that Ctrl-C can end.

Python handles a signal only on the main thread, and only between its own instructions. So whatever may take long
runs on another thread, and the caller waits here.
"""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from typing import Any

_POLL_SECONDS = 0.05  # a signal does not end a wait on Windows, nor anywhere if another thread receives it


class _Current(threading.local):
    task: Task[Any] | None = None


_current = _Current()


class Task[T]:
    """A job for another thread."""

    def __init__(self, job: Callable[[], T]) -> None:
        self._job, self._is_abandoned, self._claim = job, False, threading.Lock()
        self._future: Future[T] = Future()

    def start(self) -> None:
        """Run it on a thread of its own, which does not keep the process alive."""
        threading.Thread(target=self.run, name="odeleap", daemon=True).start()

    def run(self) -> None:
        """Only the first call does anything."""
        if self._claim.acquire(blocking=False) and self._future.set_running_or_notify_cancel():
            _current.task = self
            try:
                self._future.set_result(self._job())
            except BaseException as error:
                self._future.set_exception(error)
            finally:
                _current.task = None

    def withdraw(self) -> bool:
        """Keep it from starting. Return False if it is too late."""
        return self._future.cancel()

    def result(self) -> T:
        """Wait for it. A task that waits here for another ends as soon as it is abandoned itself."""
        while not self._ends_soon():
            if _current.task and _current.task._is_abandoned:
                raise CancelledError
        return self._future.result()

    def _ends_soon(self) -> bool:
        with suppress(TimeoutError):
            self._future.exception(_POLL_SECONDS)
        return self._future.done()


def abandon(tasks: Iterable[Task[Any]]) -> None:
    """Return when none of the tasks can write to the caller's arrays any more, even if Ctrl-C is pressed again."""
    running = [task for task in tasks if not task.withdraw()]
    for task in running:
        task._is_abandoned = True
    while running:
        with suppress(KeyboardInterrupt):
            running = [task for task in running if not task._ends_soon()]
