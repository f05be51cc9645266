"""Running a chain of kernels over a batch of cells."""

import struct
import threading
from collections.abc import Callable, Sequence
from ctypes import c_double, c_int32, c_void_p
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from odeleap.ir.values import DTYPES
from odeleap.kernels.batch import DETAILS, UNFINISHED, Layout
from odeleap.kernels.status import PENDING
from odeleap.solver.arguments import Floats, ParameterBuffer, Statuses, address_of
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
        self.layout, self._links, self._columns = layout, links, len(model.states)
        self._kernels = [cache(partial(model.kernel, link.recipe)) for link in links]
        self._pacer, self._idle = Pacer(), _Idle()

    def run(self, states: Floats, parameters: list[Floats], t: float, dt: float, status: Statuses) -> int:
        """Advance contiguous states in place. Return how many cells failed."""
        status.fill(PENDING)
        states_at, row_bytes, status_at = address_of(states), states.shape[1] * states.itemsize, address_of(status)

        def work(first: int, last: int) -> int:
            idle = self._idle.chunks
            calls, buffer = idle.pop() if idle else (_Calls(self._links, self._kernels), ParameterBuffer())
            block = buffer.fill(parameters, first, last)
            calls.aim(last - first, states_at + first * row_bytes, block, status_at + first)
            failures = calls.run(t, dt)
            idle.append((calls, buffer))
            return failures

        return self._pacer.run(work, len(states))

    def run_one(self, state: Floats, parameters: list[float], t: float, dt: float) -> tuple[Floats, int]:
        """Return one cell's new state, and its `Status`."""
        idle = self._idle.one_cell
        one_cell = idle.pop() if idle else _OneCell(_Calls(self._links, self._kernels), self.layout, self._columns)
        result = one_cell.run(state, parameters, t, dt)
        idle.append(one_cell)
        return result

    def details_of(self, state: Floats, parameters: list[float], t: float, dt: float) -> Floats:
        """Run a cell that failed again, without counting it again, and return the last kernel's details."""
        calls = _Calls([replace(link, on_details=None) for link in self._links], self._kernels)
        _OneCell(calls, self.layout, self._columns).run(state, parameters, t, dt)
        return calls.details


class _Calls:
    """One thread's calls of the kernels. The arguments stay converted, as that takes longer than a small step."""

    def __init__(self, links: Sequence[Link], kernels: Sequence[Callable[[], Kernel]]) -> None:
        self._links, self._kernels = links, kernels
        self._bound: list[Callable[[], None]] = []
        notes = np.zeros(DETAILS + max(link.details for link in links))
        self._notes, self._notes_at, self.details = notes.data, c_void_p(address_of(notes)), notes[DETAILS:]
        self._cells, self._states, self._status = c_int32(), c_void_p(), c_void_p()
        self._block, self._t, self._dt = (c_void_p(), c_int32(), c_int32()), c_double(), c_double()

    def aim(self, cells: int, states_at: int, block: tuple[int, int, int], status_at: int) -> None:
        self._cells.value, self._states.value, self._status.value = cells, states_at, status_at
        self._block[0].value, self._block[1].value, self._block[2].value = block

    def run(self, t: float, dt: float) -> int:
        """Return how many cells failed."""
        self._t.value, self._dt.value = t, dt
        for k, link in enumerate(self._links):
            if k == len(self._bound):
                self._bound.append(self._bind(self._kernels[k](), link.weights))
            self._bound[k]()
            if not self._notes[UNFINISHED]:
                return 0
            if link.on_details:
                link.on_details(self.details)
        return int(self._notes[UNFINISHED])

    def _bind(self, kernel: Kernel, weights: Floats | None) -> Callable[[], None]:
        shared = (self._cells, self._states, *self._block, self._t, self._dt, self._status, self._notes_at)
        return kernel.bind(*shared, *(() if weights is None else (c_void_p(weights.ctypes.data),)))


class _OneCell:
    """Steps a copy of one cell, since copying a row costs less than finding its address."""

    def __init__(self, calls: _Calls, layout: Layout, columns: int) -> None:
        self._status = np.empty(1, np.int8).data
        self._calls, self._state = calls, np.empty((1, columns), DTYPES[layout.states])
        parameters = np.empty(len(layout.varied))
        self._set_parameters = partial(struct.Struct(f"{len(parameters)}d").pack_into, parameters.data, 0)
        calls.aim(1, address_of(self._state), (address_of(parameters), 0, 1), address_of(self._status))

    def run(self, state: Floats, parameters: list[float], t: float, dt: float) -> tuple[Floats, int]:
        self._state[...] = state
        self._status[0] = PENDING
        self._set_parameters(*parameters)
        self._calls.run(t, dt)
        return self._state.copy(), self._status[0]


class _Idle(threading.local):
    """A step takes its calls out of here while it runs, so that a signal's handler that steps too gets others."""

    def __init__(self) -> None:
        self.chunks: list[tuple[_Calls, ParameterBuffer]] = []
        self.one_cell: list[_OneCell] = []
