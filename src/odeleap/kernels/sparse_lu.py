"""LU factors of (shift * I - J), with the order of elimination and the fill fixed at compile time.

There is no pivoting. A bad pivot shows as a large or non-finite error, the step shrinks, and the shift,
which is 1 / (gamma * h), grows until the diagonal dominates.
"""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from odeleap.compiler.tracing import Array, loop, registers, scratch, table
from odeleap.compiler.values import Value, constant
from odeleap.kernels.vectors import Index, Space

# Multiply-adds; past it, loops read the pattern from tables. Tuned: unrolled code runs faster, and compiles longer.
_LARGEST_UNROLLED_ELIMINATION = 6000


@dataclass(frozen=True)
class Pattern:
    """Rows in the order of elimination. Each lists its columns in that order too, so L, the diagonal, then U."""

    order: list[int]
    rows: list[list[int]]
    multiply_adds: int


def eliminate(entries: Sequence[Iterable[int]]) -> Pattern:
    """Choose each pivot on the diagonal by Markowitz's rule: the one that can fill least."""
    size = len(entries)
    rows = [set(row) - {i} for i, row in enumerate(entries)]
    columns: list[set[int]] = [set() for _ in range(size)]
    for i, row in enumerate(rows):
        for j in row:
            columns[j].add(i)
    lower: list[list[int]] = [[] for _ in range(size)]
    rank: dict[int, int] = {}
    queue = sorted((len(rows[i]) * len(columns[i]), i) for i in range(size))
    multiply_adds = 0
    while queue:
        cost, pivot = heapq.heappop(queue)
        if pivot in rank or cost != len(rows[pivot]) * len(columns[pivot]):
            continue
        rank[pivot] = len(rank)
        multiply_adds += cost
        for i in columns[pivot]:
            lower[i].append(pivot)
            rows[i] |= rows[pivot]
            rows[i] -= {i, pivot}
        for j in rows[pivot]:
            columns[j] |= columns[pivot]
            columns[j] -= {j, pivot}
        for i in rows[pivot] | columns[pivot]:
            heapq.heappush(queue, (len(rows[i]) * len(columns[i]), i))
    return Pattern(list(rank), [[*lower[i], i, *sorted(rows[i], key=rank.__getitem__)] for i in rank], multiply_adds)


class SparseLu:
    def __init__(self, entries: Sequence[Iterable[int]], space: Space) -> None:
        pattern = eliminate(entries)
        self._size = len(entries)
        self._unrolled = space.unrolled or pattern.multiply_adds <= _LARGEST_UNROLLED_ELIMINATION
        starts = [0, *accumulate(map(len, pattern.rows))]
        self._slots = [(i, j) for i, row in zip(pattern.order, pattern.rows, strict=True) for j in row]
        by_state = sorted(range(self._size), key=pattern.order.__getitem__)
        self._order = self._numbers(pattern.order)
        self._column = self._numbers([j for _, j in self._slots])
        self._first = self._numbers([starts[k] for k in by_state])
        self._diagonal = self._numbers([starts[k] + pattern.rows[k].index(i) for i, k in enumerate(by_state)])
        self._end = self._numbers([starts[k + 1] for k in by_state])
        # The diagonal holds reciprocals.
        self._factors = registers(len(self._slots)) if space.unrolled else scratch(len(self._slots))

    def factor(self, shift: Value, jacobian: dict[tuple[int, int], Value]) -> None:
        """The factors are those of J - shift * I, which saves negating every entry."""
        factors, column = self._factors, self._column
        entries: Any = [jacobian.get(slot, constant(0)) for slot in self._slots]
        if not self._unrolled:
            entries = self._in_memory(entries)
        row: Any = {} if self._unrolled else scratch(self._size)
        for position in self._span(0, self._size):
            i = self._order[position]
            for slot in self._span(self._first[i], self._end[i]):
                row[column[slot]] = entries[slot]
            for slot in self._span(self._first[i], self._diagonal[i]):
                k = column[slot]
                factors[slot] = multiplier = row[k] * factors[self._diagonal[k]]
                for above in self._span(self._diagonal[k] + 1, self._end[k]):
                    row[column[above]] -= multiplier * factors[above]
            factors[self._diagonal[i]] = 1 / (row[i] - shift)
            for slot in self._span(self._diagonal[i] + 1, self._end[i]):
                factors[slot] = row[column[slot]]

    def solve(self, source: Array, result: Array) -> None:
        """Solve (shift * I - J) result = source. The source is overwritten."""
        factors, column = self._factors, self._column
        x: Any = {i: source[i] for i in self._order} if self._unrolled else source
        for position in self._span(0, self._size):
            i = self._order[position]
            for slot in self._span(self._first[i], self._diagonal[i]):
                x[i] -= factors[slot] * x[column[slot]]
        for position in self._span(0, self._size):
            i = self._order[self._size - 1 - position]
            for slot in self._span(self._diagonal[i] + 1, self._end[i]):
                x[i] += factors[slot] * x[column[slot]]
            result[i] = x[i] = -(x[i] * factors[self._diagonal[i]])

    def _in_memory(self, entries: list[Value]) -> Array:
        for slot in loop(0, len(entries)):
            self._factors[slot] = 0
        for position, entry in enumerate(entries):
            if not entry.is_constant(0):
                self._factors[position] = entry
        return self._factors

    def _numbers(self, numbers: list[int]) -> Any:
        return numbers if self._unrolled else table(numbers, "i32")

    def _span(self, start: Index, stop: Index) -> Iterable[Index]:
        return range(start, stop) if self._unrolled else loop(start, stop)
