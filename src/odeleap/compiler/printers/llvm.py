"""Print a program as LLVM assembly, with one vector element for each lane."""

import struct
from itertools import count

import numpy as np

from odeleap.compiler.printers import llvm_lanes
from odeleap.compiler.printers.llvm_lanes import SCALARS
from odeleap.compiler.program import Block, Buffer, Function, Program, Statement, statements_of
from odeleap.compiler.values import BITS, Kind, Type, Value

# The instruction for reals, and the one for integers and truth values.
_INSTRUCTIONS = {
    "add": ("fadd contract", "add nsw"),
    "sub": ("fsub contract", "sub nsw"),
    "mul": ("fmul contract", "mul nsw"),
    "strict_mul": ("fmul", ""),
    "div": ("fdiv", ""),
    "lt": ("fcmp olt", "icmp slt"),
    "le": ("fcmp ole", "icmp sle"),
    "eq": ("fcmp oeq", "icmp eq"),
    "min": ("fcmp olt", "icmp slt"),
    "max": ("fcmp ogt", "icmp sgt"),
    "and": ("", "and"),
    "or": ("", "or"),
    "shl": ("", "shl"),
    "shr": ("", "lshr"),
}
_INTRINSICS = {"abs": "fabs", "sqrt": "sqrt", "floor": "floor"}
# Without the widths, LLVM splits 512-bit vectors in two on some processors. Tuning for a particular one
# turns on a scheduler whose time is quadratic in the size of a model.
_ATTRIBUTES = (
    'attributes #0 = { nounwind "prefer-vector-width"="512" "min-legal-vector-width"="512" "tune-cpu"="generic" }'
)


def print_llvm(program: Program, lanes: int, register_bits: int) -> str:
    return _Printer(program, lanes, register_bits).module()


def _literal(number: float, kind: Kind) -> str:
    if kind not in ("f32", "f64"):
        return str(int(number))
    with np.errstate(over="ignore"):
        return "0x" + struct.pack(">d", np.float32(number) if kind == "f32" else number).hex()


def _read_by_lane(function: Function) -> list[Value]:
    """These go to memory once. LLVM would store them again for each lane that a loop reads."""
    blocks = [function.body, *(statement.body for statement in statements_of(function.body))]
    values = [item for block in blocks for item in block if isinstance(item, Value)]
    read = {value.operands[0] for value in values if value.op == "lane" and not value.operands[1].is_constant()}
    return [value for value in values if value in read and value.type.kind != "bool"]


class _Printer:
    def __init__(self, program: Program, lanes: int, register_bits: int) -> None:
        self._program, self._lanes, self._register_bits = program, lanes, register_bits
        self._offsets, _ = program.scratch_layout(lanes)
        self._preamble: dict[str, None] = {_ATTRIBUTES: None}
        self._lines: list[str] = []
        self._names: dict[Value, str] = {}
        self._captures: dict[Value, Value] = {}
        self._lane_memory: dict[Value, str] = {}
        self._numbers = count()
        self._exits: list[str] = []

    def module(self) -> str:
        for table in self._program.tables:
            scalar = SCALARS[table.element.kind]
            items = ", ".join(f"{scalar} {_literal(number, table.element.kind)}" for number in table.contents)
            self._lines.append(f"@{table.name} = private constant [{table.size} x {scalar}] [{items}]")
        for routine in self._program.routines:
            self._function(routine, "internal ")
        self._function(self._program.entry, "")
        return "\n".join([*self._preamble, *self._lines])

    def _function(self, function: Function, linkage: str) -> None:
        self._captures = function.captures
        parameters = []
        for name, parameter in function.parameters.items():
            if isinstance(parameter, Value):
                self._names[parameter] = f"%{name}"
            parameters.append(self._typed(parameter) if isinstance(parameter, Value) else f"ptr %{name}")
        signature = ", ".join([*parameters, "ptr noalias %scratch"])
        self._lines.append(f"define {linkage}void @{function.name}({signature}) #0 {{")
        self._lines += [f"%{b.name} = alloca [{b.size} x {self._type(b.element)}]" for b in function.locals]
        self._lane_memory = {value: self._emit(f"alloca {self._type(value.type)}") for value in _read_by_lane(function)}
        self._block(function.body)
        self._lines.append("ret void\n}")

    def _block(self, block: Block) -> None:
        for item in block:
            if isinstance(item, Statement):
                self._statement(item)
            else:
                self._names[item] = self._value(item)
                if item in self._lane_memory:
                    self._lines.append(f"store {self._typed(item)}, ptr {self._lane_memory[item]}")

    def _statement(self, statement: Statement) -> None:
        operands = [self._typed(operand) for operand in statement.operands]
        body, after = (f"b{next(self._numbers)}" for _ in range(2))
        match statement.op:
            case "store":
                address = self._address(statement.buffers[0], operands[0])
                self._lines.append(f"store {operands[1]}, ptr {address}, align {self._align(statement.buffers[0])}")
            case "read_rows" | "write_rows":
                self._transpose(statement.op == "write_rows", operands[0], *statement.buffers)
            case "repeat":
                self._lines.append(f"br label %{body}\n{body}:")
                self._exits.append(after)
                self._block(statement.body)
                self._lines.append(f"br label %{body}\n{self._exits.pop()}:")
            case "leave":
                self._lines.append(f"br {operands[0]}, label %{self._exits[-1]}, label %{after}\n{after}:")
            case "when":
                self._lines.append(f"br {operands[0]}, label %{body}, label %{after}\n{body}:")
                self._block(statement.body)
                self._lines.append(f"br label %{after}\n{after}:")
            case _:
                assert statement.callee
                self._lines.append(f"call void @{statement.callee.name}({', '.join([*operands, 'ptr %scratch'])})")

    def _value(self, value: Value) -> str:
        op, type = value.op, self._type(value.type)
        operands = [self._typed(operand) for operand in value.operands]
        if op in _INSTRUCTIONS:
            instruction = _INSTRUCTIONS[op][not value.operands[0].type.is_real]
            result = self._emit(f"{instruction} {operands[0]}, {self._name(value.operands[1])}")
            if op in ("min", "max"):
                mask = self._type(Type("bool", value.type.varying))
                return self._emit(f"select {mask} {result}, {', '.join(operands)}")
            return result
        if op in _INTRINSICS:
            name = f"@llvm.{_INTRINSICS[op]}.{f'v{self._lanes}' if value.type.varying else ''}{value.type.kind}"
            return self._call((name, f"declare {type} {name}({type})"), type, operands)
        match op:
            case "neg":
                return self._emit(f"fneg {operands[0]}")
            case "not":
                return self._emit(f"xor {operands[0]}, {self._constant(1, value.type)}")
            case "select":
                return self._emit(f"select {', '.join(operands)}")
            case "bitcast":
                return self._emit(f"bitcast {operands[0]} to {type}")
            case "convert":
                return self._emit(f"{_conversion(value.operands[0].type, value.type)} {operands[0]} to {type}")
            case "splat":
                first = self._emit(f"insertelement {type} poison, {operands[0]}, i32 0")
                return self._emit(f"shufflevector {type} {first}, {type} poison, <{self._lanes} x i32> zeroinitializer")
            case "any":
                bits = self._emit(f"bitcast {operands[0]} to i{self._lanes}")
                return self._emit(f"icmp ne i{self._lanes} {bits}, 0")
            case "lane" if value.operands[0] in self._lane_memory:
                address = self._emit(f"getelementptr {type}, ptr {self._lane_memory[value.operands[0]]}, {operands[1]}")
                return self._emit(f"load {type}, ptr {address}")
            case "lane":
                return self._emit(f"extractelement {', '.join(operands)}")
            case "lanes":
                return str(self._lanes)
            case "iota":
                return llvm_lanes.integers(range(self._lanes))
            case "load":
                address = self._address(value.detail, operands[0])
                return self._emit(f"load {type}, ptr {address}, align {self._align(value.detail)}")
            case "gather":
                helper = llvm_lanes.gather(value.type.kind, self._lanes)
                return self._call(helper, type, [f"ptr {self._base(value.detail)}", *operands])
            case _:
                arity = len(operands)
                self._preamble[f"declare double @{value.detail}({', '.join(['double'] * arity)})"] = None
                return self._call(llvm_lanes.libm(value.detail, arity, value.type.kind, self._lanes), type, operands)

    def _transpose(self, writes: bool, rows: str, matrix: Buffer, columns: Buffer) -> None:
        kind = matrix.element.kind
        tile = min(self._lanes, self._register_bits // BITS[kind])
        if columns.size:
            helper = llvm_lanes.transpose(writes, kind, self._lanes, tile, columns.size)
            self._preamble[llvm_lanes.masked_declarations(kind, tile)] = self._preamble[helper[1]] = None
            self._lines.append(f"call void {helper[0]}(ptr {self._base(matrix)}, {rows}, ptr {self._base(columns)})")

    def _call(self, helper: tuple[str, str], type: str, operands: list[str]) -> str:
        name, definition = helper
        self._preamble[definition] = None
        return self._emit(f"call {type} {name}({', '.join(operands)})")

    def _base(self, buffer: Buffer) -> str:
        if buffer.place == "scratch":
            return self._emit(f"getelementptr inbounds i8, ptr %scratch, i64 {self._offsets[buffer]}")
        return f"{'@' if buffer.place == 'table' else '%'}{buffer.name}"

    def _address(self, buffer: Buffer, index: str) -> str:
        return self._emit(f"getelementptr inbounds {self._type(buffer.element)}, ptr {self._base(buffer)}, {index}")

    def _align(self, buffer: Buffer) -> int:
        return max(1, min(64, BITS[buffer.element.kind] * (self._lanes if buffer.element.varying else 1) // 8))

    def _emit(self, instruction: str) -> str:
        name = f"%v{next(self._numbers)}"
        self._lines.append(f"{name} = {instruction}")
        return name

    def _type(self, type: Type) -> str:
        return f"<{self._lanes} x {SCALARS[type.kind]}>" if type.varying else SCALARS[type.kind]

    def _constant(self, number: float, type: Type) -> str:
        literal = _literal(number, type.kind)
        return f"splat ({SCALARS[type.kind]} {literal})" if type.varying else literal

    def _name(self, value: Value) -> str:
        if value.op == "const":
            return self._constant(value.detail, value.type)
        return self._names[self._captures.get(value, value)]

    def _typed(self, value: Value) -> str:
        return f"{self._type(value.type)} {self._name(value)}"


def _conversion(source: Type, target: Type) -> str:
    if source.is_real != target.is_real:
        return "fptosi" if source.is_real else "sitofp"
    widens = BITS[target.kind] > BITS[source.kind]
    return ("fpext" if widens else "fptrunc") if source.is_real else ("sext" if widens else "trunc")
