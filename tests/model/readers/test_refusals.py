"""What is not simulated, not valid or too large is refused by name."""

import pytest
from sbml_text import (
    DECAY,
    body,
    compartment,
    composed,
    event,
    function,
    initial,
    math,
    parameter,
    rate,
    reaction,
    rule,
    sbml,
    species,
    submodels,
    tag,
)

from odeleap.errors import ModelError, UnsupportedModelError
from odeleap.model.readers.sources import read_model
from odeleap.model.serial import from_data, to_data
from odeleap.model.validation import FILE_SIZE, STATES

X = parameter("x", 1)
CELL = (compartment(), species("S", 1))
DRAW = '<distribution xmlns="http://sbml.org/annotations/distribution" definition="uniform"/>'


def package(name, required="true", version=1):
    return (
        f'xmlns:{name}="http://www.sbml.org/sbml/level3/version1/{name}/version{version}" {name}:required="{required}"'
    )


def coin(priority):
    heads = event("heads", "time > 1 && x == 1", {"x": "2"}, priority="1", persistent=False)
    return sbml(X, heads, event("tails", "time > 1 && x < 2", {"x": "3"}, priority=priority, persistent=False))


UNSUPPORTED = {
    "a delay in the rule for 'x'": sbml(X, rate("x", "-delay(x, 1)")),
    "a delay in event 'dose'": sbml(X, event("dose", "time > 1", {"x": "2"}, delay="0.5")),
    "an algebraic rule in '0 = x - 1'": sbml(X, tag("algebraicRule", math("x - 1"))),
    "a fast reaction in 'bind'": sbml(*CELL, reaction("bind", ["S"], [], "S", fast=True), version=1),
    "placeholder function 'f' in the rule for 'x'": sbml(X, function("f", "lambda(a, NaN)"), rate("x", "f(x)")),
    "random draw 'f' in the initial assignment": sbml(X, function("f", "lambda(a, a)", DRAW), initial("x", "f(1)")),
    "random draw 'normal'": "x' = -x; x = normal(0, 1)",
    "rate of change of 'y'": sbml(X, parameter("y"), rule("y", "time"), rate("x", "rateOf(y)")),
    "random choice between equal priorities in events 'heads' and 'tails'": coin("1"),
    "package 'qual'": sbml(X, version=1, packages=package("qual")),
    "package 'arrays'": sbml(X, version=1, packages=package("arrays")),
    "package 'fbc'": sbml(*CELL, reaction("r", ["S"], [], None), version=1, packages=package("fbc", "false")),
    "address https://example.invalid/m.xml in external model 'e'": composed(
        submodels(A="e"), externals={"e": "https://example.invalid/m.xml"}
    ),
}

INVALID = {
    "'x' reads 'kk', .* Did you mean 'k'": sbml(X, parameter("k", 1), rate("x", "kk")),
    "no value to 'k'": sbml(X, parameter("k"), rate("x", "k")),
    "no value to 'r'": sbml(*CELL, reaction("r", ["S"], [], None)),
    "defines 'x' more than once": sbml(X, X),
    "defines 'S' more than once": sbml(*CELL, reaction("S", ["S"], [], "1")),
    "two rules for 'x'": sbml(X, rate("x", "1"), rule("x", "1")),
    "both reactions and a rate rule": sbml(*CELL, reaction("r", ["S"], [], "1"), rate("S", "1")),
    "two initial assignments to 'x'": sbml(X, initial("x", "1"), initial("x", "2")),
    "a rule names 'y'": sbml(X, rate("y", "1")),
    "reaction 'r' names 'T'": sbml(*CELL, reaction("r", ["T"], [], "1")),
    "in the compartment 'c'": sbml(species("S", 1)),
    "event 'e' sets 'x', which is not a state": sbml(X, rule("x", "1"), event("e", "time > 1", {"x": "2"})),
    "circular definition: x -> x": sbml(X, rule("x", "x + 1")),
    "circular definition: . -> . -> .": sbml(X, parameter("y"), rule("y", "x"), initial("x", "y"), rate("x", "1")),
    "circular definition: [Sc] -> [Sc]": sbml(*CELL, rule("c", "S + time")),
    "function 'g', which is not defined": sbml(X, rate("x", "g(x)")),
    "function 'f' calls itself": sbml(X, function("f", "lambda(a, f(a))"), rate("x", "f(x)")),
    "gives 'f' the wrong number of operands": sbml(X, function("f", "lambda(a, a)"), rate("x", "f(x, x)")),
    "kinetic law of 'r' is empty": composed(
        submodels(A="a"), {"a": body(*CELL, tag("reaction", tag("kineticLaw"), id="r", reversible=False, fast=False))}
    ),
    "'a' includes itself": composed(submodels(A="a"), {"a": submodels(B="b"), "b": submodels(A="a")}),
    "model 'a', which is not defined": composed(submodels(A="a")),
    "file 'absent.xml', which is missing": composed(submodels(A="e"), externals={"e": "absent.xml"}),
}


@pytest.mark.parametrize("message", UNSUPPORTED)
def test_an_unsupported_construct_is_named_with_its_element(message):
    with pytest.raises(UnsupportedModelError, match=message):
        read_model(UNSUPPORTED[message])


@pytest.mark.parametrize("message", INVALID)
def test_an_invalid_model_is_explained(message):
    with pytest.raises(ModelError, match=message) as raised:
        read_model(INVALID[message])
    assert not isinstance(raised.value, UnsupportedModelError)


def test_what_leaves_the_mathematics_alone_is_not_refused():
    unused = function("f", "lambda(a, NaN)"), parameter("unset")
    assert read_model(sbml(*DECAY, *unused, version=1, packages=package("layout", "false"))).columns == ("x",)


@pytest.mark.parametrize("priority", ["2", "time"])
def test_rival_events_with_different_priorities_are_not_refused(priority):
    assert len(read_model(coin(priority)).events) == 2


def nested_calls(levels, formula):
    chain = [function(f"f{level + 1}", f"lambda(a, {formula.format(f=f'f{level}')})") for level in range(levels)]
    return sbml(X, function("f0", "lambda(a, a)"), *chain, rate("x", f"f{levels}(x)"))


def doubling_submodels(levels):
    definitions = {f"m{level + 1}": submodels(A=f"m{level}", B=f"m{level}") for level in range(levels)}
    return composed(submodels(A=f"m{levels}"), {"m0": body(*DECAY), **definitions})


def with_rate(mathml):
    return sbml(X, rate("x", mathml))


def many_states(count):
    return sbml(compartment(), *(species(f"S{index}", 1) for index in range(count)), rate("c", "1"))


@pytest.mark.parametrize(
    ("write", "limit"),
    [
        (lambda: nested_calls(40, "{f}({f}(a))"), "operations"),
        (lambda: nested_calls(1500, "{f}(a)"), "levels of functions"),
        (lambda: doubling_submodels(40), "with submodels expanded"),
        (lambda: with_rate("<apply><sin/>" * 50_000 + "<ci>x</ci>" + "</apply>" * 50_000), "nesting"),
        (lambda: with_rate(f"<apply><plus/>{'<ci>x</ci>' * 50_000}</apply>"), "nesting"),
        (lambda: many_states(STATES.most), "5,000 states"),
    ],
)
def test_a_model_past_a_limit_is_refused(write, limit):
    with pytest.raises(ModelError, match=f"past the limit of .*{limit}"):
        read_model(write())


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.xml").open("wb") as file:
        file.truncate(FILE_SIZE.most + 1)
    with pytest.raises(ModelError, match=r"past the limit of .* bytes"):
        read_model(tmp_path / "huge.xml")


def test_a_file_that_includes_itself_is_refused(tmp_path):
    (tmp_path / "loop.xml").write_text(composed(submodels(A="e"), externals={"e": "./loop.xml"}))
    with pytest.raises(ModelError, match="includes itself"):
        read_model(tmp_path / "loop.xml")


@pytest.mark.parametrize(
    "mathml",
    [
        f"<apply><plus/>{'<ci>x</ci>' * 9000}</apply>",
        "<apply><sin/>" * 1600 + "<ci>x</ci>" + "</apply>" * 1600,
        f"<piecewise>{'<piece><cn>1</cn><ci>x</ci></piece>' * 5000}</piecewise>",
    ],
    ids=["sum", "nest", "piecewise"],
)
def test_long_formulas_are_read_and_stored_without_recursion(mathml):
    data = to_data(read_model(with_rate(mathml)))
    assert to_data(from_data(data)) == data
