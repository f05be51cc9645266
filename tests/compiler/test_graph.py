"""Each operator and statement, compiled and run on each back end, against NumPy."""

import ctypes
import math
import operator
import platform
from functools import partial

import numpy as np
import pytest
from compilers import build, compile_with

from odeleap.compiler import tracing as tr
from odeleap.compiler import values as v
from odeleap.compiler.native import compile_program, host, load
from odeleap.compiler.operations import LIBM, Effect, Op
from odeleap.compiler.printers.c import SCALARS, lanes_header, print_c
from odeleap.compiler.program import statements_of
from odeleap.kernels.batch import column_array

CELLS = 96  # whole groups at every width
C_BUILDS = {
    "gcc": ["gcc", "-std=c99", "-O1", "-march=native"],
    "gcc scalar": ["gcc", "-std=c99", "-O0", "-DODELEAP_SCALAR"],
    "clang++ without intrinsics": ["clang++", "-xc++", "-std=c++11", "-O0", "-U__SSE2__"],
}
if "+avx2" in host().features and platform.machine() == "x86_64":
    C_BUILDS["clang AVX2"] = ["clang", "-std=c99", "-O0", "-mavx2", "-mfma"]
SHAPES = [("f32", 2), ("f64", 1)]  # the kind of reals, and how many vectors make a group
CASES = {}  # name -> (traced function of the arrays a, b and out; NumPy's answer; the kind of the arrays, or None)


def rows():
    for first in tr.loop(0, CELLS, v.lane_count()):
        yield v.lane_numbers() + first


def put(out, row, value):
    value = v.select(value, 1, 0) if value.type.kind == "bool" else value
    tr.write_rows(out, row, column_array([value], out.buffer.element.kind))


def elementwise(name, traced, expected=None, uniform=True):
    """The operator on lanes of either kind of reals, and on one number for all lanes."""

    def on_lanes(a, b, out):
        for row in rows():
            put(out, row, traced(a[row], b[row]))

    def on_numbers(a, b, out):
        for i in tr.loop(0, CELLS):
            value = traced(a[i], b[i])
            value = v.select(value, v.constant(1, v.INDEX), 0) if value.type.kind == "bool" else value
            out[i] = v.convert(value, out.buffer.element.kind)

    for kind in ("f32", "f64"):
        CASES[f"{name} {kind}"] = on_lanes, expected or traced, kind
    if uniform:
        CASES[f"{name} uniform"] = on_numbers, expected or traced, None


def whole(x):
    return v.convert(v.select(abs(x) < 100, x * 8, 0), "i32")


def np_whole(x):
    return np.where(abs(x) < 100, x * 8, 0).astype(np.int32)


for name in ("add", "sub", "mul", "truediv", "lt", "le"):
    elementwise(name, getattr(operator, name))
for name in ("add", "sub", "mul", "and_", "or_", "lt"):
    op = getattr(operator, name)
    elementwise(
        f"integer {name}", lambda a, b, op=op: op(whole(a), whole(b)), lambda a, b, op=op: op(np_whole(a), np_whole(b))
    )
elementwise("neg", lambda a, b: -a)
elementwise("abs", lambda a, b: abs(a))
elementwise("logic", lambda a, b: ((a < b) & ~(a < 0)) | (b > 2))
elementwise("constants", lambda a, b: (a * -0.5 - -3) + (b + 1e-30))
elementwise("eq", v.equal, np.equal)
elementwise("min", v.minimum, lambda a, b: np.where(a < b, a, b))
elementwise("max", v.maximum, lambda a, b: np.where(a > b, a, b))
elementwise("sqrt", lambda a, b: v.sqrt(a), lambda a, b: np.sqrt(a))
elementwise("floor", lambda a, b: v.floor(a), lambda a, b: np.floor(a))
elementwise("select", lambda a, b: v.select(a < b, a, -math.inf), lambda a, b: np.where(a < b, a, -np.inf))
elementwise("nan", lambda a, b: v.select(a < b, math.nan, b), lambda a, b: np.where(a < b, np.nan, b))
elementwise("integer min", lambda a, b: v.minimum(whole(a), 3), lambda a, b: np.minimum(np_whole(a), 3))
elementwise("shl", lambda a, b: whole(a) << 3, lambda a, b: np_whole(a) << 3)
elementwise("shr", lambda a, b: whole(a) >> 28, lambda a, b: np_whole(a).view(np.uint32) >> 28)
elementwise("bytes", lambda a, b: v.convert(whole(a), "i8"), lambda a, b: np_whole(a).astype(np.int8))
elementwise("bitcast", lambda a, b: v.bitcast((v.bitcast(a) << 1) >> 1), lambda a, b: abs(a))
elementwise("sin", lambda a, b: v.libm(Op.SIN, a), lambda a, b: np.sin(a), uniform=False)
elementwise("pow", partial(v.libm, Op.POW), np.power, uniform=False)
# Fused with the subtraction, the product would leave its rounding error behind.
elementwise(
    "strict_mul",
    lambda a, b: v.binary(Op.STRICT_MUL, a, b) - v.binary(Op.STRICT_MUL, -a, -b),
    lambda a, b: a * b - a * b,
)


def case(expected, kind=None, name=None):
    def register(traced):
        CASES[name or traced.__name__] = traced, expected, kind
        return traced

    return register


@case(lambda a, b: a[::-1] + np.array([5, 6, 7, 8], a.dtype)[np.arange(CELLS) & 3])
def scattered_gathers_and_tables(a, b, out):
    table = tr.table([5, 6, 7, 8], v.real_type().kind)
    for row in rows():
        put(out, row, a[CELLS - 1 - row] + table[row & 3])


@case(lambda a, b: np.where(a < b, a, b[20]), "f32", "lanes of floats")
@case(lambda a, b: np.where(a < b, a, b[20]), "f64", "lanes of doubles")
def lanes_one_by_one(a, b, out):
    for row in rows():
        x, less = v.select(row >= 0, a[row], b[20]), a[row] < b[row]
        for lane in tr.loop(0, v.lane_count()):
            out[v.lane_of(row, lane)] = v.select(v.lane_of(less, lane), v.lane_of(x, lane), b[20])


@case(lambda a, b: np.ceil(np.log2(np.arange(CELLS) + 1)))
def each_lane_leaves_a_loop_in_its_own_turn(a, b, out):
    for row in rows():
        x, turns = tr.Variable(v.to_real(row + 1)), tr.Variable(0.0)
        with tr.repeat():
            running = x.value > 1
            with tr.when(~v.any_lane(running)):
                tr.leave_if(v.lane_count() > 0)
            x.value, turns.value = x.value * 0.5, turns.value + v.select(running, 1, 0)
        put(out, row, turns.value)


@case(lambda a, b: np.where(a > 0, a, 0))
def when_skips_its_body(a, b, out):
    for i in tr.loop(0, CELLS):
        with tr.when(a[i] > 0):
            out[i] = a[i]


@case(lambda a, b: a * 2 + a * b)
def routines_see_arguments_scratch_and_outer_values(a, b, out):
    for row in rows():
        outer, total = a[row], tr.scratch(2)

        def add(factor, place, outer=outer, total=total):
            total[place] = outer * factor

        call = tr.routine(add, v.real_type(), v.INDEX)
        call(2, 0)
        call(b[row], 1)
        put(out, row, total[0] + total[1])


@case(lambda a, b: np.arange(CELLS))
def scratch_for_each_lane(a, b, out):
    queue = tr.scratch(1, v.INDEX, per_lane=True)
    for row in rows():
        for lane in tr.loop(0, v.lane_count()):
            queue[lane] = v.lane_of(row, lane)
        put(out, row, queue[v.lane_numbers()])


def reverse_rows(a, b, out, width):
    """Reverse the order of rows and of columns, and leave the second row out."""
    count = CELLS // width
    for row in rows():
        row = v.minimum(row, count - 1)
        given = tr.read_rows(a, count - 1 - row, width)
        columns = column_array([given[width - 1 - k] for k in range(width)], out.buffer.element.kind)
        tr.write_rows(out, v.select(v.equal(row, 1), -1, row), columns)


def np_reverse_rows(a, b, width):
    used = CELLS // width * width
    result = np.concatenate([a[:used][::-1], np.zeros(CELLS - used)])
    result[width : 2 * width] = 0
    return result


for kind in ("f32", "f64"):
    for width in (1, 3, 4, 7, 9, 23):
        name = f"rows of {width} {kind}"
        case(partial(np_reverse_rows, width=width), kind, name)(partial(reverse_rows, width=width))


def program_of(name, real):
    traced, _, kind = CASES[name]
    return tr.trace(lambda: traced(*(tr.array_argument(one, kind or real) for one in ("a", "b", "out"))), real)


def run_in_process(name, real, parts, *pointers):
    lanes = parts * host().register_bits // (32 if real == "f32" else 64)
    code = compile_program(program_of(name, real), lanes, host())
    scratch = np.empty(code.scratch_bytes + 64, np.uint8)
    load(code)(*pointers, -(-scratch.ctypes.data // 64) * 64)


@pytest.fixture(scope="module")
def c_source():
    pieces = [lanes_header(), '#ifdef __cplusplus\nextern "C" {\n#endif']
    for k, name in enumerate(CASES):
        for real, parts in SHAPES:
            pieces.append(print_c(program_of(name, real), f"case{k}_{real}", real, parts))
            pointer = f"{SCALARS[CASES[name][2] or real]} *"
            pieces.append(f"void run{k}_{real}({pointer}a, {pointer}b, {pointer}c) {{ case{k}_{real}(a, b, c); }}")
    return "\n".join([*pieces, "#ifdef __cplusplus\n}\n#endif\n"])


@pytest.fixture(scope="module", params=["llvm", *C_BUILDS])
def run(request, c_source, tmp_path_factory):
    if request.param == "llvm":
        return run_in_process
    folder = tmp_path_factory.mktemp("graph")
    (folder / "cases.c").write_text(c_source)
    build(*C_BUILDS[request.param], "-shared", "-fPIC", "cases.c", "-o", "cases.so", "-lm", cwd=folder)
    library = ctypes.CDLL(str(folder / "cases.so"))
    return lambda name, real, parts, *at: library[f"run{[*CASES].index(name)}_{real}"](*map(ctypes.c_void_p, at))


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_numpy(run, name):
    _, expected, kind = CASES[name]
    special = [0.0, -1.5, np.inf, np.nan]
    for real, parts in SHAPES:
        a, b = np.random.default_rng(0).normal(0, 3, (2, CELLS)).astype(v.DTYPES[kind or real])
        a[:16], b[:16] = np.repeat(special, 4), np.tile(special, 4)
        out = np.zeros_like(a)
        run(name, real, parts, a.ctypes.data, b.ctypes.data, out.ctypes.data)
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(out, expected(a, b).astype(a.dtype), rtol=16 * np.finfo(a.dtype).eps)


def test_the_cases_hold_every_operation():
    programs = [program_of(name, "f64") for name in CASES]
    statements = [statement for program in programs for statement in statements_of(program.entry.body)]
    blocks = [*(program.entry.body for program in programs), *(statement.body for statement in statements)]
    # Constants and placeholders are in no block, and the C library's functions differ only in name and arity.
    assert {item.op for block in blocks for item in block} | LIBM | {Op.CONSTANT, Op.PLACEHOLDER} == {*Op, *Effect}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_products_fuse_in_strict_c99(compiler, tmp_path):
    if platform.machine() != "x86_64":
        pytest.skip("this reads x86 assembly")
    kernel = print_c(program_of("constants f32", "f32"), "fused", "f32", 1)
    (tmp_path / "fused.c").write_text(f"{lanes_header()}\n{kernel}\nvoid run(float *x) {{ fused(x, x, x); }}\n")
    build(compiler, "-std=c99", "-O2", "-mavx2", "-mfma", "-S", "fused.c", cwd=tmp_path)
    assert "vfm" in (tmp_path / "fused.s").read_text().replace("vfnm", "vfm")


@pytest.mark.parametrize("flag", ["-ffast-math", "-Ofast", "-ffinite-math-only"])
def test_fast_math_is_refused(flag, tmp_path):
    (tmp_path / "lanes.c").write_text(lanes_header())
    assert "without -ffast-math" in compile_with("cc", flag, "-E", "-DODELEAP_SCALAR", "lanes.c", cwd=tmp_path).stderr
