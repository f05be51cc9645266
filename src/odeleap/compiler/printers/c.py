"""Print a program as C99 that is also C++11. It needs the definitions of `lanes_header` before it.

A group of lanes is `parts` hardware vectors, and each varying value is as many C variables. One wide vector would
be simpler, but GCC takes those apart, lane by lane. For the same reason, doubles among floats come in half parts.
"""

import math
from collections.abc import Callable, Sequence
from itertools import batched, count

import jinja2
import numpy as np

from odeleap.compiler.operations import COMPARISONS, LIBM, Effect, NoRuleError, Op
from odeleap.compiler.program import Block, Buffer, Function, Program, Statement
from odeleap.compiler.values import BITS, Kind, Type, Value

SCALARS: dict[Kind, str] = {
    "bool": "int",
    "i8": "int8_t",
    "i32": "int32_t",
    "i64": "int64_t",
    "f32": "float",
    "f64": "double",
}
_SIGNS = {Op.ADD: "+", Op.SUB: "-", Op.MUL: "*", Op.DIV: "/", Op.AND: "&", Op.OR: "|", Op.SHL: "<<", Op.SHR: ">>"}
_SIGNS |= {Op.LT: "<", Op.LE: "<=", Op.EQ: "==", Op.MIN: "<", Op.MAX: ">", Op.STRICT_MUL: "*"}
_IN_HEADER = frozenset({Op.MIN, Op.MAX, Op.ABS, Op.SQRT, Op.FLOOR})  # `lanes_header` has these for vectors of reals
_FUNCTIONS = {Op.ABS: "fabs", Op.SQRT: "sqrt", Op.FLOOR: "floor"} | {op: op.value for op in LIBM}
_NUMBERS_IN_A_LINE = 8


def lanes_header() -> str:
    """The vector types and helpers that every printed kernel uses."""
    loader = jinja2.PackageLoader("odeleap.compiler.printers", "")
    environment = jinja2.Environment(loader=loader, trim_blocks=True, lstrip_blocks=True)
    return environment.get_template("c_lanes.h.jinja").render(scalars=SCALARS, bits=BITS)


def print_c(program: Program, name: str, real: Kind, parts: int) -> str:
    """Define the static function `name`, which takes the entry's arguments and keeps its scratch on the stack."""
    return _Printer(program, name, real, parts).source()


def literal(number: float, kind: Kind) -> str:
    if kind not in ("f32", "f64"):
        return f"({SCALARS[kind]}){int(number)}" if kind in ("i8", "i64") else str(int(number))
    with np.errstate(over="ignore"):
        rounded = np.float32(number) if kind == "f32" else float(number)
    if math.isfinite(rounded):
        return f"{rounded!s}{'f' * (kind == 'f32')}"
    return f"({SCALARS[kind]}){'NAN' if math.isnan(rounded) else '-' * (number < 0) + 'INFINITY'}"


def constant_array(name: str, numbers: Sequence[float], kind: Kind) -> str:
    items = [literal(number, kind) for number in numbers] or ["0"]
    rows = ",\n".join("    " + ", ".join(row) for row in batched(items, _NUMBERS_IN_A_LINE, strict=False))
    return f"OL_STATIC const {SCALARS[kind]} {name}[] = {{\n{rows}\n}};"


class _Printer:
    def __init__(self, program: Program, name: str, real: Kind, parts: int) -> None:
        self._program, self._name, self._real, self._parts = program, name, real, parts
        self._lanes = f"({parts} * OL_LANES_{real})"
        self._in_halves = False  # while an operation on doubles among floats is printed
        self._mask: Kind = "i32" if real == "f32" else "i64"
        self._lines: list[str] = []
        self._depth = 0
        self._names: dict[Value, list[str]] = {}
        self._captures: dict[Value, Value] = {}
        self._numbers = count()

    def source(self) -> str:
        program, name = self._program, self._name
        self._lines += [constant_array(self._base(one), one.contents, one.element.kind) for one in program.tables]
        self._lines += [f"struct {name}_scratch {{", *(f"    {self._member(one)};" for one in program.scratch)]
        self._lines.append("    char never_empty;\n};")
        for routine in program.routines:
            self._function(routine)
        parameters = self._function(program.entry)
        self._lines += [
            f"OL_KERNEL void {name}({', '.join(f'{type} {one}' for type, one in parameters) or 'void'}) {{",
            f"    struct {name}_scratch scratch;",
            f"    {name}_{program.entry.name}({', '.join([*(one for _, one in parameters), '&scratch'])});\n}}",
        ]
        return "\n".join(["OL_BEGIN", *self._lines, "OL_END"])

    def _member(self, buffer: Buffer) -> str:
        lanes = f"[{len(self._parts_of(buffer.element))}]" if buffer.element.varying else ""
        size = f"{max(buffer.size, 1)}{f' * {self._lanes}' * buffer.per_lane}"
        return f"{self._type(buffer.element)} {buffer.name}[{size}]{lanes}"

    def _function(self, function: Function) -> list[tuple[str, str]]:
        self._captures = function.captures
        parameters = []
        for name, one in function.parameters.items():
            if isinstance(one, Value):
                self._names[one] = [f"{name}_{part}" for part in self._parts_of(one.type)]
                parameters += [(self._type(one.type), part) for part in self._names[one]]
            else:
                parameters.append((f"{self._type(one.element)} *", name))
        signature = [*(f"{type} {name}" for type, name in parameters), f"struct {self._name}_scratch *OL_RESTRICT s"]
        self._line(f"OL_KERNEL void {self._name}_{function.name}({', '.join(signature)}) {{ OL_BODY")
        self._line("    " + " ".join(f"(void){name};" for name in [*(name for _, name in parameters), "s"]))
        for buffer in function.locals:
            zero = self._constant(0, buffer.element)
            for name in (f"{buffer.name}_{k}_{p}" for k in range(buffer.size) for p in self._parts_of(buffer.element)):
                self._line(f"    {self._type(buffer.element)} {name} = {zero}; (void){name};")
        self._block(function.body)
        return parameters

    def _block(self, block: Block) -> None:
        self._depth += 1
        for item in block:
            if isinstance(item, Statement):
                self._statement(item)
            else:
                self._names[item] = self._parts_of_value(item)
        self._depth -= 1
        self._line("}")

    def _statement(self, statement: Statement) -> None:
        operands = [self._all(operand) for operand in statement.operands]
        match statement.op:
            case Effect.STORE:
                for part, value in enumerate(operands[1]):
                    self._line(f"{self._element(statement.buffers[0], statement.operands[0], part)} = {value};")
            case Effect.READ_ROWS | Effect.WRITE_ROWS:
                matrix, columns = statement.buffers
                self._in_halves, rows = self._is_wide(columns.element), statement.operands[0]
                parts = self._operand(rows)
                arguments = f"{self._base(matrix)}, {self._array(rows.type, parts)}, {self._base(columns)}"
                lanes = f"{len(parts)} * {self._width(rows.type)}"
                self._line(f"ol_{statement.op}_{matrix.element.kind}({arguments}, {lanes}, {columns.size});")
                self._in_halves = False
            case Effect.REPEAT | Effect.WHEN:
                self._line("for (;;) {" if statement.op is Effect.REPEAT else f"if ({operands[0][0]}) {{")
                self._block(statement.body)
            case Effect.LEAVE:
                self._line(f"if ({operands[0][0]}) break;")
            case Effect.CALL:
                assert statement.callee
                arguments = ", ".join([*(part for operand in operands for part in operand), "s"])
                self._line(f"{self._name}_{statement.callee.name}({arguments});")
            case _:
                raise NoRuleError("the C printer", statement.op)

    def _parts_of_value(self, value: Value) -> list[str]:
        type = value.type
        halved = self._in_halves = type.varying and any(self._is_wide(one.type) for one in (value, *value.operands))
        operands = [self._operand(operand) for operand in value.operands]
        results = [self._value(value, [x[part % len(x)] for x in operands], part) for part in self._parts_of(type)]
        self._in_halves = False
        if not halved or self._is_wide(type):
            return results
        pairs = zip(results[::2], results[1::2], strict=True)
        return [self._define(type, f"ol_join_{self._stored(type.kind)}({low}, {high})") for low, high in pairs]

    def _operand(self, value: Value) -> list[str]:
        if not (self._in_halves and value.type.varying) or self._is_wide(value.type) or value.op is Op.CONSTANT:
            return self._all(value)
        return [f"ol_half_{self._stored(value.type.kind)}({part}, {k})" for part in self._all(value) for k in (0, 1)]

    def _value(self, value: Value, x: list[str], part: int) -> str:
        op, type = value.op, value.type
        if op in _IN_HEADER and type == Type(self._family(type), varying=True):
            return self._define(type, f"ol_{op}_{type.kind}({', '.join(x)})")
        if function := _FUNCTIONS.get(op):
            return self._each_lane(type, lambda at: f"({SCALARS[type.kind]}){function}({_doubles(at, x)})")
        if op is Op.STRICT_MUL:
            return self._define(type, self._define(type, f"{x[0]} * {x[1]}", "volatile"))
        if op is Op.BITCAST:
            source, result = self._define(value.operands[0].type, x[0]), self._define(type, None)
            self._line(f"memcpy(&{result}, &{source}, sizeof {result});")
            return result
        return self._define(type, self._expression(value, x, part))

    def _expression(self, value: Value, x: list[str], part: int) -> str:
        op, type = value.op, value.type
        if op in _SIGNS:
            return self._binary(op, value.operands[0].type, *x)
        match op:
            case Op.NEG:
                return f"-{x[0]}"
            case Op.NOT:
                return f"{'~' if type.varying else '!'}{x[0]}"
            case Op.SELECT:
                return self._select(type, *x)
            case Op.CONVERT:
                return f"OL_CONVERT({self._type(type)}, {x[0]})" if type.varying else f"({self._type(type)}){x[0]}"
            case Op.SPLAT:
                return self._splat(x[0], type)
            case Op.ANY_LANE:
                return f"ol_any_{self._real}({' | '.join(self._all(value.operands[0]))})"
            case Op.LANE_OF:
                source = value.operands[0]
                vector, width = self._array(source.type, self._all(source)), self._width(source.type)
                lane = f"(unsigned){x[1]}{' * OL_COPIES' * self._is_wide(source.type)}"
                element = f"OL_AT({vector}[{lane} / {width}], {lane} % {width})"
                return f"{element} != 0" if type.kind == "bool" else element
            case Op.LANE_COUNT:
                return self._lanes
            case Op.LANE_NUMBERS:
                return f"ol_count_{self._real}({part} * {self._width(type)})"
            case Op.LOAD:
                return self._element(value.detail, value.operands[0], part)
            case Op.GATHER:
                result = self._define(type, None)
                gather = f"ol_gather_{type.kind}_{self._family(type)}"
                self._line(f"{gather}(&{result}, {self._base(value.detail)}, {x[0]});")
                return result
            case _:
                raise NoRuleError("the C printer", op)

    def _binary(self, op: Op, type: Type, a: str, b: str) -> str:
        plain = f"{a} {_SIGNS[op]} {b}"
        if op in (*COMPARISONS, Op.MIN, Op.MAX):
            holds = f"OL_MASK({self._type(Type('bool', True))}, {plain})" if type.varying else plain
            return holds if op in COMPARISONS else self._select(type, holds, a, b)
        if op in (Op.SHL, Op.SHR) or (op in (Op.ADD, Op.SUB, Op.MUL) and type.varying and not type.is_real):
            # Lanes that a later select discards may overflow, which only unsigned integers may do.
            unsigned = f"ol_u{BITS[type.kind]}_{self._family(type)}" if type.varying else f"u{SCALARS[type.kind]}"
            return f"({self._type(type)})(({unsigned}){a} {_SIGNS[op]} ({unsigned}){b})"
        return plain

    def _select(self, type: Type, condition: str, a: str, b: str) -> str:
        if not type.varying:
            return f"{condition} ? {a} : {b}"
        integers = f"ol_i{BITS[self._stored(type.kind)]}_{self._family(type)}"
        return f"OL_SELECT({self._type(type)}, {integers}, {condition}, {a}, {b})"

    def _each_lane(self, type: Type, expression: Callable[[str], str]) -> str:
        """`expression` is given the format that picks this lane of an operand."""
        if not type.varying:
            return self._define(type, expression("{}"))
        result = self._define(type, self._constant(0, type), "")
        each = f"for (int l = 0; l < {self._width(type)}; l++)"
        self._line(f"{each} OL_AT({result}, l) = {expression('OL_AT({}, l)')};")
        return result

    def _element(self, buffer: Buffer, index: Value, part: int) -> str:
        if buffer.place == "local":
            return f"{buffer.name}_{int(index.detail)}_{part}"
        return f"{self._base(buffer)}[{self._all(index)[0]}]{f'[{part}]' * buffer.element.varying}"

    def _base(self, buffer: Buffer) -> str:
        return {"scratch": "s->", "table": f"{self._name}_"}.get(buffer.place, "") + buffer.name

    def _array(self, type: Type, parts: list[str]) -> str:
        name = f"v{next(self._numbers)}"
        self._line(f"const {self._type(type)} {name}[] = {{{', '.join(parts)}}};")
        return name

    def _define(self, type: Type, expression: str | None, qualifier: str = "const") -> str:
        name = f"v{next(self._numbers)}"
        declaration = f"{self._type(type)} {name}"
        self._line(f"{declaration};" if expression is None else f"{qualifier} {declaration} = {expression};".lstrip())
        return name

    def _line(self, text: str) -> None:
        self._lines.append("    " * self._depth + text)

    def _parts_of(self, type: Type) -> range:
        return range(self._parts * (1 + (self._family(type) != self._real)) if type.varying else 1)

    def _is_wide(self, type: Type) -> bool:
        return type.varying and BITS[type.kind] > BITS[self._real]

    def _family(self, type: Type) -> Kind:
        """The kind of real whose lanes in one register make a part."""
        return "f64" if self._in_halves or self._is_wide(type) else self._real

    def _width(self, type: Type) -> str:
        return f"OL_LANES_{self._family(type)}"

    def _stored(self, kind: Kind) -> Kind:
        """A varying truth value is an integer as wide as the reals, with all its bits set or none."""
        return self._mask if kind == "bool" else kind

    def _type(self, type: Type) -> str:
        return f"ol_{self._stored(type.kind)}_{self._family(type)}" if type.varying else SCALARS[type.kind]

    def _splat(self, scalar: str, type: Type) -> str:
        lane = f"-({SCALARS[self._mask]}){scalar}" if type.kind == "bool" else scalar
        return f"OL_SPLAT({self._type(type)}, {lane})"

    def _constant(self, number: float, type: Type) -> str:
        text = literal(number, type.kind)
        return self._splat(text, type) if type.varying else f"({text})" if text[0] == "-" else text

    def _all(self, value: Value) -> list[str]:
        if value.op is Op.CONSTANT:
            return [self._constant(value.detail, value.type)] * len(self._parts_of(value.type))
        return self._names[self._captures.get(value, value)]


def _doubles(pick: str, operands: list[str]) -> str:
    return ", ".join(f"(double){pick.format(operand)}" for operand in operands)
