"""One small model for each way to misread SBML, with its known answer."""

import math as m

import numpy as np
import pytest
from sbml_text import (
    DECAY,
    body,
    compartment,
    composed,
    document,
    event,
    function,
    initial,
    math,
    parameter,
    rate,
    reaction,
    reference,
    rule,
    sbml,
    species,
    submodels,
    tag,
)

import odeleap
from odeleap.model.readers.sources import read_model

INFLOW = reaction("r", [], ["S"], "6")
RESERVED = ["lambda", "gamma", "default", "Pi", "time", "E", "I", "int"]
LEVEL_1 = """<model name="m">
  <listOfCompartments><compartment name="c"/></listOfCompartments>
  <listOfSpecies><species name="S" compartment="c" initialAmount="0"/></listOfSpecies>
  <listOfReactions><reaction name="r">
    <listOfProducts><speciesReference species="S" stoichiometry="3" denominator="2"/></listOfProducts>
    <kineticLaw formula="sqr(k) * log(exp(2)) + log10(100) + sqrt(4) + pow(k, 0)">
      <listOfParameters><parameter name="k" value="3"/></listOfParameters>
    </kineticLaw>
  </reaction></listOfReactions>
</model>"""
STOICHIOMETRY_MATH = tag("speciesReference", tag("stoichiometryMath", math("2 * time")), species="S")

# Each model, and values that it must have at time 1.
CASES = {
    "rates are amounts per time": (
        sbml(compartment(size=2), species("S", amount=4), INFLOW),
        {"S": 5, "[S]": 5, "amount(S)": 10, "r": 6},
    ),
    "a name can mean an amount": (
        sbml(compartment(size=2), species("S", 2, as_amount=True), INFLOW),
        {"S": 10, "[S]": 5, "amount(S)": 10},
    ),
    "a point holds amounts": (sbml(compartment(size=None, dimensions=0), species("S", amount=1), INFLOW), {"S": 7}),
    "a tiny volume": (
        sbml(compartment(size=1e-18), species("S", 1e-9, as_amount=True), reaction("r", ["S"], [], "S")),
        {"[S]": 1e-9 / m.e},
    ),
    "growth dilutes": (
        sbml(compartment(), rate("c", "1"), species("S", 2), species("B", 2, boundary=True), INFLOW),
        {"S": 4, "B": 1, "amount(B)": 2},
    ),
    "a size set by a rule dilutes": (sbml(compartment(), rule("c", "2 + 2 * time"), species("S", 2)), {"S": 1}),
    "a rate rule owns a concentration": (
        sbml(compartment(), rate("c", "1"), species("S", 2, boundary=True), rate("S", "1"), INFLOW),
        {"S": 3, "amount(S)": 6},
    ),
    "resizing keeps amounts": (
        sbml(compartment(), species("S", 2), species("T", 2), rate("T", "0"), event("e", "time > 0.5", {"c": "4"})),
        {"S": 0.5, "T": 0.5},
    ),
    "a concentration is set before its compartment is resized": (
        sbml(
            compartment(),
            species("S", 1),
            species("T", 1),
            rate("T", "0"),
            event("e", "time > 0.5", {"c": "4", "S": "2", "T": "2"}),
        ),
        {"S": 0.5, "T": 0.5},
    ),
    "a local parameter shadows": (
        sbml(compartment(), species("S", 0), parameter("k", 1), reaction("r", [], ["S"], "k", {"k": 5})),
        {"S": 5, "k": 1, "r.k": 5},
    ),
    "rules in any order": (
        sbml(*map(parameter, "abx"), rule("a", "2 * b"), rule("b", "time + 1"), initial("x", "a"), rate("x", "a")),
        {"a": 4, "x": 5},
    ),
    "ids that mean something elsewhere": (
        sbml(
            *(parameter(name, 2) for name in RESERVED),
            parameter("x", 0),
            rate("x", f"<apply><plus/>{''.join(tag('ci', name) for name in RESERVED)}</apply>"),
        ),
        {"x": 16, "time": 2},
    ),
    "a power of zero": (sbml(parameter("x", 0), parameter("y", 0), rate("x", "1"), rate("y", "x^1.5")), {"y": 0.4}),
    "a reactant listed twice": (
        sbml(compartment(), species("S", 9), reaction("r", ["S", "S", "S"], ["S"], "1")),
        {"S": 7},
    ),
    "stoichiometryMath": (
        sbml(compartment(), species("S", 0), reaction("r", [], [STOICHIOMETRY_MATH], "3"), level=2, version=4),
        {"S": 3},
    ),
    "a stoichiometry with a rule": (
        sbml(
            compartment(),
            species("S", 9),
            species("T", 0),
            reaction("r", [reference("S", id="n")], [reference("T", 2, id="fixed")], "fixed"),
            rate("n", "2"),
        ),
        {"S": 5, "T": 4, "n": 3, "fixed": 2},
    ),
    "conversion factors": (
        sbml(
            compartment(),
            species("S", 0),
            species("T", 0, conversionFactor="b"),
            parameter("a", 2),
            parameter("b", 3),
            reaction("r", [], ["S", "T"], "1"),
            conversionFactor="a",
        ),
        {"S": 2, "T": 3},
    ),
    "arguments shadow, and are not captured": (
        sbml(
            function("f", "lambda(x, k, x - k)"),
            function("g", "lambda(k, x, f(k, x))"),
            *DECAY,
            parameter("y"),
            rule("y", "g(x, k)"),
        ),
        {"y": m.exp(-2) - 2},
    ),
    "rateOf a diluted species": (
        sbml(compartment(), rate("c", "1"), species("S", 2), INFLOW, parameter("y"), rule("y", "rateOf(S)")),
        {"y": 1},
    ),
    "rateOf declared as a function": (
        sbml(
            function("rateOf", "lambda(a, NaN)"),
            *DECAY,
            parameter("y"),
            rule("y", "<apply><ci>rateOf</ci><ci>x</ci></apply>"),
            version=1,
        ),
        {"y": -2 * m.exp(-2)},
    ),
    "a delay of zero is none": (
        sbml(parameter("x", 0), rate("x", "delay(1, 0)"), event(None, "time >= 0.5", {"x": "5"}, delay="0")),
        {"x": 5.5},
    ),
    "priorities order events": (
        sbml(
            parameter("x", 1),
            event(None, "time > 0.5", {"x": "x + 1"}, priority="1", early=False),
            event("event1", "time > 0.5", {"x": "x * 10"}, priority="2", early=False),
        ),
        {"x": 11},
    ),
    "an event fires at the start only if it says so": (
        sbml(
            parameter("x", 0),
            parameter("y", 0),
            event("a", "time >= 0", {"x": "1"}, at_start=False),
            event("b", "time >= 0", {"y": "1"}),
        ),
        {"x": 1, "y": 0},
    ),
    "a trigger with == on time": (sbml(parameter("x", 0), event("e", "time == 0.3", {"x": "1"})), {"x": 1}),
    "a short pulse": (
        sbml(parameter("x", 0), rate("x", "piecewise(1000, time > 0.6 && time < 0.601, 0)")),
        {"x": 1},
    ),
    "values that are left out": (
        sbml(compartment(size=None), species("S"), parameter("unset"), reaction("r", [], [reference("S", None)], "6")),
        {"S": 6, "c": 1, "unset": m.nan},
    ),
    "level 1": (document(LEVEL_1, level=1), {"S": 1.5 * 23}),
    "submodels": (composed(submodels(A="d", B="d"), {"d": body(*DECAY)}), {"A__x": m.exp(-2), "B__k": 2}),
    "antimony": ("J: S -> P; k * S; S = 1; k = 2; at time > 0.5: k = 0", {"S": 1 / m.e, "P": 1 - 1 / m.e, "J": 0}),
}

# Formulas that read x = 2.
FORMULAS = {
    "ceil(x + 0.1) + 10 * floor(-x - 0.1)": -27,
    "quotient(-7, x) + 10 * rem(-7, x)": -13,
    "factorial(x + 2)": 24,
    "root(3, 4 * x) + sqrt(8 * x) + root(x, 9)": 9,
    "log(x, 8) + log10(50 * x) + ln(exponentiale)": 6,
    "min(3, x, 5) + max(x) + max(1, x, 7) + abs(-x)": 13,
    "sec(x) + 2 * csc(x) + 3 * cot(x)": 1 / m.cos(2) + 2 / m.sin(2) + 3 / m.tan(2),
    "sech(x) + 2 * csch(x) + 3 * coth(x)": 1 / m.cosh(2) + 2 / m.sinh(2) + 3 / m.tanh(2),
    "arcsec(x) + 3 * arccsc(x) + 5 * arccot(-x)": m.acos(0.5) + 3 * m.asin(0.5) - 5 * m.atan(0.5),
    "arcsech(1 / x) + 2 * arccsch(x) + 3 * arccoth(x)": m.acosh(2) + 2 * m.asinh(0.5) + 3 * m.atanh(0.5),
    "lt(1, x, 3) + 2 * gt(3, x, 2) + 4 * geq(x, 2, 1) + 8 * neq(x, 1) + 16 * eq(x, 2, 2)": 29,
    "xor(x, true, true) + 2 * and(x) + 4 * or() + 8 * and() + 16 * implies(x, false)": 11,
    "piecewise(1, x < 1, 2, x < 3, 3, x < 4, 4)": 2,
    "piecewise(1, x < 1)": m.nan,
    "plus() + times() + pi": 1 + m.pi,
    "avogadro": 6.02214179e23,
    "-INF": -m.inf,
    "1 / (x - 2)": m.inf,
    "<apply><eq/><cn type='e-notation'>3<sep/>-1</cn><cn>0.3</cn></apply>": 1,
    "<cn type='rational'>1<sep/>4</cn>": 0.25,
}


def final_values(text, names, **settings):
    solver = odeleap.Solver(odeleap.Model.load(text), rtol=1e-9)
    return np.asarray(solver.simulate([0, 1], variables=list(names), **settings))[:, -1]


@pytest.mark.parametrize("case", CASES)
def test_a_model_is_read(case):
    equations = read_model(CASES[case][0])
    assert {one.name for one in (*equations.states, *equations.parameters, *equations.rules)} >= set(CASES[case][1])


@pytest.mark.parametrize("case", CASES)
def test_a_model_has_its_known_answer(case):
    text, expected = CASES[case]
    np.testing.assert_allclose(final_values(text, expected)[0], list(expected.values()), rtol=1e-6)


def test_every_operator_has_its_known_answer():
    rules = {f"y{index}": formula for index, formula in enumerate(FORMULAS)}
    text = sbml(parameter("x", 2), *map(parameter, rules), *map(rule, rules, rules.values(), strict=True))
    got = dict(zip(FORMULAS, final_values(text, rules)[0], strict=True))
    assert got == pytest.approx(FORMULAS, rel=1e-12, nan_ok=True)


FOLLOWERS = sbml(*DECAY, *map(parameter, ["twice", "start"]), initial("twice", "2 * k"), initial("start", "x + twice"))


def test_starting_values_follow_each_cell():
    got = final_values(FOLLOWERS, ["twice", "start"], parameters={"k": [1, 2]}, initial={"x": [10, 20]})
    np.testing.assert_allclose(got, [[2, 12], [4, 24]])


def test_only_a_constant_that_starts_from_a_state_is_a_state():
    assert read_model(FOLLOWERS).columns == ("x", "start")


def test_species_are_states_only_if_something_can_change_them():
    idle = species("idle", 1), species("B", 1, boundary=True), species("catalyst", 1)
    turnover = reaction("r", ["B", "catalyst"], ["S", "catalyst"], "1")
    equations = read_model(sbml(compartment(), parameter("k", 2), rule("c", "k"), species("S", 1), *idle, turnover))
    assert [(state.name, state.volume) for state in equations.states] == [("S", None), ("catalyst", None)]
    assert {one.name: one.kind for one in equations.parameters} == {"idle": "species", "B": "species", "k": "constant"}


def test_units_are_shown_as_text():
    units = [("mole", -1, -6, 1), ("litre", 1, 0, 1), ("second", -1, 0, 60)]
    listed = "".join(tag("unit", kind=kind, exponent=e, scale=s, multiplier=x) for kind, e, s, x in units)
    equations = read_model(
        sbml(tag("unitDefinition", tag("listOfUnits", listed), id="u"), parameter("k", 1, units="u"))
    )
    assert equations.parameters[0].units == "l/(umol*min)"


@pytest.mark.parametrize(
    ("kind", "multiplier", "scale", "text"),
    [
        ("second", 3.6, 3, "h"),
        ("second", 6, 1, "min"),
        ("second", 8.64, 4, "d"),
        ("second", 0.001, 0, "ms"),
        ("second", 1000, -3, "s"),
        ("second", 1.8, 3, "(1800 s)"),
        ("mole", 1e-6, -3, "nmol"),
        ("item", 1, 3, "(1000 item)"),
    ],
)
def test_a_unit_is_named_by_its_size_however_that_is_written(kind, multiplier, scale, text):
    listed = tag("listOfUnits", tag("unit", kind=kind, exponent=1, scale=scale, multiplier=multiplier))
    equations = read_model(sbml(tag("unitDefinition", listed, id="u"), parameter("k", 1, units="u")))
    assert equations.parameters[0].units == text
