"""What a trace produces and a back end prints: buffers, statements and functions."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from odeleap.compiler.operations import Effect
from odeleap.compiler.values import DTYPES, Type, Value

ALIGNMENT = 64  # bytes: the widest vector, AVX-512's


@dataclass(eq=False)
class Buffer:
    """Memory of `size` elements. A "local" one is indexed by constants only, so that it can live in registers."""

    name: str
    element: Type
    place: Literal["argument", "local", "scratch", "table"]
    size: int = 0
    contents: tuple[float, ...] = ()  # of a table
    per_lane: bool = False  # uniform elements, `size` of them for each lane


@dataclass(eq=False)
class Statement:
    op: Effect
    operands: tuple[Value, ...] = ()
    buffers: tuple[Buffer, ...] = ()
    body: Block = field(default_factory=list)
    callee: Function | None = None


# While tracing, the only values in a block are its loads. Once scheduled, it holds every value but the constants.
type Block = list[Statement | Value]


@dataclass(eq=False)
class Function:
    name: str
    parameters: dict[str, Value | Buffer] = field(default_factory=dict)
    body: Block = field(default_factory=list)
    locals: list[Buffer] = field(default_factory=list)
    captures: dict[Value, Value] = field(default_factory=dict)  # a value of the caller -> the load that stands for it


@dataclass(eq=False)
class Program:
    """One kernel. Every function takes the scratch memory as a last, implicit argument."""

    entry: Function
    routines: list[Function] = field(default_factory=list)
    scratch: list[Buffer] = field(default_factory=list)
    tables: list[Buffer] = field(default_factory=list)

    def scratch_layout(self, lanes: int) -> tuple[dict[Buffer, int], int]:
        """Return the offset of each scratch buffer and the total, in bytes."""
        offsets, total = {}, 0
        for buffer in self.scratch:
            offsets[buffer] = total
            copies = lanes if buffer.element.varying or buffer.per_lane else 1
            size = buffer.size * copies * np.dtype(DTYPES.get(buffer.element.kind, np.int64)).itemsize
            total += -(-size // ALIGNMENT) * ALIGNMENT
        return offsets, total


def statements_of(block: Block) -> Iterator[Statement]:
    for item in block:
        if isinstance(item, Statement):
            yield item
            yield from statements_of(item.body)
