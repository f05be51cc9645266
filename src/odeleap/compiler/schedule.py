"""Place each value where it is first needed, outside every loop that it does not depend on."""

from typing import NamedTuple

from odeleap.compiler.operations import INPUTS, Effect, Op
from odeleap.compiler.program import Block, Buffer, Function, Statement, statements_of
from odeleap.compiler.transform import walk
from odeleap.compiler.values import Value


def schedule(function: Function) -> Block:
    """Return the body with its live values listed before their uses. Dead ones are dropped."""
    return _Scheduler(function).place_block(function.body, is_loop=False)


class _Enclosing(NamedTuple):
    placed: Block
    is_loop: bool


class _Scheduler:
    def __init__(self, function: Function) -> None:
        self._captures = function.captures
        roots = [operand for statement in statements_of(function.body) for operand in statement.operands]
        self._live = {*walk(roots, into=lambda value: value not in self._captures), *self._captures.values()}
        self._open: list[_Enclosing] = []  # outermost first; a level is a place in it
        self._level = {value: 0 for value in function.parameters.values() if isinstance(value, Value)}
        # A load waits for its first use, or until memory may change. That keeps few registers alive.
        self._waiting: dict[Buffer, dict[Value, None]] = {}

    def place_block(self, block: Block, is_loop: bool) -> Block:
        placed: Block = []
        self._open.append(_Enclosing(placed, is_loop))
        for item in block:
            if isinstance(item, Statement):
                self._place_statement(item, placed)
            elif item in self._live:
                self._waiting.setdefault(item.detail, {})[item] = None
        if any(self._waiting.values()):
            raise RuntimeError("a load is used outside the block that made it")
        self._open.pop()
        for item in placed:
            if isinstance(item, Value):
                del self._level[item]
        return placed

    def _place_statement(self, statement: Statement, placed: Block) -> None:
        self._place_values(list(statement.operands))
        for buffer in statement.buffers if statement.op is Effect.STORE else list(self._waiting):
            self._place_values(list(self._waiting.get(buffer, ())))
            self._waiting.pop(buffer, None)
        if statement.body:
            statement.body = self.place_block(statement.body, is_loop=statement.op is Effect.REPEAT)
        placed.append(statement)

    def _place_values(self, roots: list[Value]) -> None:
        for value in walk(roots, into=lambda one: one not in self._level and one not in self._captures):
            value = self._captures.get(value, value)
            if value not in self._level and value.op is not Op.CONSTANT:
                level = self._level[value] = self._level_for(value)
                self._open[level].placed.append(value)

    def _level_for(self, value: Value) -> int:
        innermost = len(self._open) - 1
        if value.op in INPUTS:
            if value not in self._waiting.get(value.detail, ()):
                raise RuntimeError(f"a {value.op} is used outside the block that made it")
            del self._waiting[value.detail][value]
            return innermost
        ready = max((self._level.get(self._captures.get(one, one), 0) for one in value.operands), default=0)
        return next((level for level in range(ready, innermost) if self._open[level + 1].is_loop), innermost)
