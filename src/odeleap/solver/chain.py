"""Running a chain of kernels over a batch of cells."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from odeleap.kernels.batch import DETAILS, UNFINISHED, Layout
from odeleap.kernels.status import PENDING
from odeleap.solver.arguments import Floats, Statuses, parameter_block
from odeleap.solver.cache import Kernel, Recipe
from odeleap.solver.model import Model
from odeleap.solver.threads import Pacer


@dataclass(frozen=True)
class Link:
    recipe: Recipe
    details: int  # how many numbers the kernel may write into `notes` from DETAILS on
    weights: Floats | None = None  # passed after the arguments that every link takes
    on_details: Callable[[Floats], None] | None = None  # hears the kernel's details when it leaves cells unfinished


class Chain:
    """A link is compiled only when a cell first reaches it."""

    def __init__(self, model: Model, layout: Layout, links: Sequence[Link]) -> None:
        self.layout, self._model, self._links = layout, model, links
        self._kernels: list[Kernel | None] = [None] * len(links)
        self._weights = [() if link.weights is None else (link.weights.ctypes.data,) for link in links]
        self._pacer, self._thread = Pacer(), threading.local()

    @property
    def details(self) -> Floats:
        """What the last kernel that this thread ran had to tell."""
        return self._thread.notes[DETAILS:]

    def run(self, states: Floats, parameters: list[Floats], t: float, dt: float, status: Statuses) -> int:
        """Advance contiguous states in place. Return how many cells failed."""
        status.fill(PENDING)
        states_at, row_bytes, status_at = states.ctypes.data, states.shape[1] * states.itemsize, status.ctypes.data

        def work(first: int, last: int) -> int:
            thread = self._thread
            if not hasattr(thread, "notes"):
                thread.notes = np.zeros(DETAILS + max(link.details for link in self._links))
                thread.notes_at = thread.notes.ctypes.data
            block = parameter_block(parameters, first, last)
            arguments = (last - first, states_at + first * row_bytes, *block, t, dt, status_at + first, thread.notes_at)
            for k, link in enumerate(self._links):
                kernel = self._kernels[k] = self._kernels[k] or self._model.kernel(link.recipe)
                kernel(*arguments, *self._weights[k])
                if not thread.notes[UNFINISHED]:
                    return 0
                if link.on_details:
                    link.on_details(self.details)
            return int(thread.notes[UNFINISHED])

        return self._pacer.run(work, len(states))
