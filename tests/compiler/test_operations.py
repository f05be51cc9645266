"""Each walk of the graph handles each operation or refuses it by name. A new one fails here until all have decided."""

from enum import StrEnum

import pytest

from odeleap import Model
from odeleap.compiler import tracing as tr
from odeleap.compiler import values as v
from odeleap.compiler.derivatives import gradients, rounding_sample
from odeleap.compiler.intervals import Interval, enclose
from odeleap.compiler.operations import COMPARISONS, INPUTS, LIBM, LOGIC, PRODUCTS, Effect, NoRuleError, Op
from odeleap.compiler.printers.c import print_c
from odeleap.compiler.printers.llvm import print_llvm
from odeleap.compiler.program import Statement, statements_of
from odeleap.compiler.transform import substitute
from odeleap.kernels.integration.resolution import Resolution
from odeleap.kernels.model.dynamics import Dynamics
from odeleap.kernels.model.terms import signs_of

STRANGER = StrEnum("Stranger", ["erf"]).erf
REAL, WHOLE, TRUTH = (v.Type(kind, varying=True) for kind in ("f64", "i64", "bool"))
INDICES = v.Type("i32", varying=True)

# The type of the result, and those of the operands.
SIGNATURES = {
    **dict.fromkeys((Op.CONSTANT, Op.PLACEHOLDER), (REAL,)),
    Op.LOAD: (v.Type("f64", varying=False), v.INDEX),
    Op.GATHER: (REAL, INDICES),
    **dict.fromkeys((Op.NEG, Op.ABS, Op.SQRT, Op.FLOOR, *LIBM, STRANGER), (REAL, REAL)),
    **dict.fromkeys((Op.ADD, Op.SUB, *PRODUCTS, Op.DIV, Op.MIN, Op.MAX, Op.POW), (REAL, REAL, REAL)),
    **dict.fromkeys(COMPARISONS, (TRUTH, REAL, REAL)),
    **dict.fromkeys((Op.AND, Op.OR), (TRUTH, TRUTH, TRUTH)),
    Op.NOT: (TRUTH, TRUTH),
    Op.SELECT: (REAL, TRUTH, REAL, REAL),
    **dict.fromkeys((Op.SHL, Op.SHR), (WHOLE, WHOLE, WHOLE)),
    **dict.fromkeys((Op.BITCAST, Op.CONVERT), (WHOLE, REAL)),
    Op.SPLAT: (REAL, v.Type("f64", varying=False)),
    Op.ANY_LANE: (v.Type("bool", varying=False), TRUTH),
    Op.LANE_OF: (v.Type("f64", varying=False), REAL, v.INDEX),
    Op.LANE_COUNT: (v.INDEX,),
    Op.LANE_NUMBERS: (INDICES,),
}
# No formula of a model puts a state through these.
MACHINERY = {Op.LOAD, Op.GATHER, Op.SHL, Op.SHR, Op.BITCAST, Op.CONVERT, Op.SPLAT, Op.ANY_LANE, Op.LANE_OF}
PRINTERS = {
    "the LLVM printer": lambda program: print_llvm(program, 4, 256),
    "the C printer": lambda program: print_c(program, "kernel", "f64", 1),
}


def on_placeholders(op):
    result, *operands = SIGNATURES[op]
    return v.Value(op, result, tuple(map(v.placeholder, operands)), 1.0 if op is Op.CONSTANT else None)


def refusals(walk, name):
    """The operations at which it stops. Any other exception fails the test."""
    messages = {}
    for op in (*Op, STRANGER):
        with v.new_graph():
            try:
                walk(on_placeholders(op))
            except NoRuleError as error:
                messages[op] = str(error)
    assert messages == {op: f"{name} has no rule for the operation '{op}'" for op in messages}
    return set(messages)


def test_folding_knows_every_operation_that_is_computed():
    def fold(value):
        v.node(value.op, value.type, *(v.constant(1, one.type) for one in value.operands))

    assert refusals(fold, "constant folding") == {STRANGER, Op.CONSTANT, *INPUTS}


def test_substitution_rebuilds_all_but_a_read_of_memory():
    def rebuild(value):
        bindings = {one: lambda one=one: v.placeholder(one.type) for one in value.operands}
        [new] = substitute([value], bindings)
        assert new.op is value.op
        assert bindings.keys().isdisjoint(new.operands)

    assert refusals(rebuild, "constant folding") == {STRANGER, Op.LOAD, Op.GATHER}


def test_a_derivative_is_zero_only_at_a_step():
    flat = set()

    def differentiate(value):
        if gradients([value], value.operands) == [{}] and value.operands:
            flat.add(value.op)

    assert refusals(differentiate, "the derivative") == {STRANGER, *MACHINERY}
    assert flat == {Op.FLOOR, *COMPARISONS, *LOGIC}


def test_rounding_is_followed_wherever_a_derivative_is():
    assert refusals(lambda value: rounding_sample([value], value.operands), "the derivative") == {STRANGER, *MACHINERY}


def test_intervals_bound_whatever_a_formula_can_hold():
    def bound(value):
        enclose([value], {one: Interval(v.placeholder(one.type), v.placeholder(one.type)) for one in value.operands})

    assert refusals(bound, "interval arithmetic") == {STRANGER, *MACHINERY}


def test_signs_are_told_of_every_operation():
    assert refusals(lambda value: signs_of([value], []), "the analysis of signs") == {STRANGER}


def test_each_function_of_a_state_is_known_to_be_sharp_or_not():
    equations = Model.load("x' = -x; x = 1").equations

    def watch(value):
        if value.op is not STRANGER:  # the analysis of signs stops at it first
            dynamics = Dynamics(equations, {})
            dynamics.rates, dynamics.leaves = [value], [*dynamics.leaves, *value.operands]
            Resolution(dynamics)

    assert refusals(watch, "the search for sharp functions") == MACHINERY


def test_only_the_functions_of_the_c_library_are_called():
    assert refusals(lambda value: v.libm(value.op, v.placeholder()), "the C library") == {STRANGER, *Op} - LIBM


@pytest.mark.parametrize("printer", PRINTERS)
def test_a_printer_knows_every_value(printer):
    def show(value):
        def body():
            operands = tuple(tr.scratch(1, one.type)[0] for one in value.operands)
            if value.op in INPUTS:
                result = tr.table([1], "f64")[operands[0]] if operands else tr.scalar_argument("x", "f64")
            else:
                result = v.Value(value.op, value.type, operands, value.detail)
            tr.scratch(1, result.type)[0] = result

        PRINTERS[printer](tr.trace(body, "f64"))

    assert refusals(show, printer) == {STRANGER}


@pytest.mark.parametrize("printer", PRINTERS)
def test_a_printer_knows_every_statement(printer):
    def body():
        matrix = tr.array_argument("matrix", "f64")
        with tr.repeat():
            with tr.when(matrix[0] > 0):
                tr.write_rows(matrix, v.lane_numbers(), tr.read_rows(matrix, v.lane_numbers(), 1))
            tr.leave_if(matrix[0] > 1)
        tr.routine(lambda: None)()
        matrix[0] = 1

    program = tr.trace(body, "f64")
    assert {statement.op for statement in statements_of(program.entry.body)} == set(Effect)
    PRINTERS[printer](program)
    program.entry.body.append(Statement(STRANGER))
    with pytest.raises(NoRuleError, match=f"{printer} has no rule for the operation 'erf'"):
        PRINTERS[printer](program)
