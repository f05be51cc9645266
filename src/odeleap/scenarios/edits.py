"""What a host does to its cells between steps."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from odeleap.kernels.model.conservation import conservation_laws
from odeleap.scenarios.job import Job
from odeleap.stepping.arguments import Floats
from odeleap.stepping.model import Model

type Integers = npt.NDArray[np.intp]
# All of these are tuned. A busier host makes a stricter guard, which leaves more ordinary steps to the solver.
EDIT_CHANCE = 0.02  # of each kind of edit, at each step
_MOST_EDITS = 2  # of each kind in one run, on average
_CONVERSION_RARITY = 4  # times rarer than the other kinds
_CONVERTED_SHARE = 0.3  # of the rows, where each is edited once
_FARTHEST = 1.3  # a conversion goes up to this share of the way and stops at the end, so some empty a state
_FACTOR_DECADES = (-1.7, -0.2)  # of a rescaling's spread in the logarithm: from 2% to 63%
_AT_THE_START = 3  # times likelier: all runs may begin at one point, and then nothing near it has been seen


@dataclass(frozen=True)
class Rescaling:
    """states[cells, columns] becomes factor * itself + offset. No columns means all states."""

    step: int
    cells: Integers
    columns: Integers | None
    factor: Floats | float
    offset: Floats | float = 0.0

    def apply(self, states: Floats) -> None:
        place = (self.cells, slice(None) if self.columns is None else self.columns)
        states[place] = states[place] * self.factor + self.offset


@dataclass(frozen=True)
class Conversion:
    """Each cell moves along a direction that keeps its conserved totals, a share of the way to an empty state."""

    step: int
    cells: Integers
    directions: Floats
    shares: Floats

    def apply(self, states: Floats) -> None:
        rows, falling = states[self.cells], self.directions < 0
        room = np.where(falling, rows / np.where(falling, -self.directions, 1), np.inf).min(axis=1)
        moved = rows + np.where(np.isfinite(room), room * self.shares, 0)[:, None] * self.directions
        states[self.cells] = np.where(rows >= 0, np.maximum(moved, 0), moved)


type Edit = Rescaling | Conversion


class Host:
    """Draws edits. `seen` is a (row, state) array of values that it may write."""

    def __init__(self, model: Model, job: Job, seen: Floats, random: np.random.Generator) -> None:
        self._seen, self._size, self._random = seen, seen.shape[1], random
        laws = [law for law in conservation_laws(model.equations, job.varied) if len(law.weights) > 1]
        members = sorted({state for law in laws for state in law.weights})
        # Raising one member of a law lowers its dependent state. A dependent state's own row comes out zero.
        self._moves = np.zeros((len(members), self._size))
        self._moves[range(len(members)), members] = 1
        for law in laws:
            self._moves[:, law.dependent] -= [law.weights.get(state, 0) for state in members]

    def edits(self, steps: int, cells: int, teaching: bool, rescaled: bool) -> Iterator[Edit]:
        """Now and then halve a cell, overwrite a state, or convert one to another.

        For `teaching`, edit the first step more often. With `rescaled`, also multiply states by factors of any size.
        """
        random = self._random
        for step in range(steps):
            chance = min(EDIT_CHANCE, _MOST_EDITS / steps) * (_AT_THE_START if teaching and not step else 1)
            yield Rescaling(step, some_cells(cells, chance, random), None, 0.5)
            yield self._overwriting(step, some_cells(cells, chance, random))
            if len(self._moves):
                yield self._converting(step, some_cells(cells, chance / _CONVERSION_RARITY, random))
            if rescaled:
                one, every = (some_cells(cells, chance, random) for _ in range(2))
                yield Rescaling(step, one, random.integers(self._size, size=len(one)), self._factors(len(one), 1)[:, 0])
                yield Rescaling(step, every, None, self._factors(len(every), self._size if step % 2 else 1))

    def edit_each(self, states: Floats) -> Floats:
        """Return a copy of (step, cell, column) states in which each row has been overwritten or converted once."""
        changed, cells = states.copy(), np.arange(states.shape[1])
        for step, rows in enumerate(changed):
            converts = (self._random.random(len(cells)) < _CONVERTED_SHARE) & (len(self._moves) > 0)
            self._overwriting(step, cells[~converts]).apply(rows[:, : self._size])
            if converts.any():
                self._converting(step, cells[converts]).apply(rows[:, : self._size])
        return changed

    def _overwriting(self, step: int, cells: Integers) -> Rescaling:
        rows, columns = (self._random.integers(size, size=len(cells)) for size in self._seen.shape)
        return Rescaling(step, cells, columns, 0.0, self._seen[rows, columns])

    def _converting(self, step: int, cells: Integers) -> Conversion:
        gaining, losing = self._random.integers(len(self._moves), size=(2, len(cells)))
        shares = np.minimum(self._random.uniform(0, _FARTHEST, len(cells)), 1)
        return Conversion(step, cells, self._moves[gaining] - self._moves[losing], shares)

    def _factors(self, rows: int, columns: int) -> Floats:
        return np.exp(
            10 ** self._random.uniform(*_FACTOR_DECADES, (rows, 1)) * self._random.normal(size=(rows, columns))
        )


def some_cells(cells: int, chance: float, random: np.random.Generator) -> Integers:
    return np.flatnonzero(random.random(cells) < chance)
