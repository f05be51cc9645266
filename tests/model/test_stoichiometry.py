"""A model's reactions and stoichiometry, against libRoadRunner's and against its own rates."""

import pickle

import numpy as np
import pytest
from sbml_text import compartment, event, parameter, rate, reaction, reference, rule, sbml, species

from odeleap import Model
from odeleap.compiler.values import new_graph
from odeleap.kernels.model.evaluation import starting_scope
from odeleap.model.formulas import add, multiply, negate, number, symbol
from odeleap.model.stoichiometry import Balance

MIXED = sbml(
    compartment("c", 2),
    compartment("nucleus", 0.25),
    compartment("growing", 3),
    species("A", 1),
    species("B", 2, compartment="nucleus"),
    species("amount", amount=3, as_amount=True),
    species("diluted", 4, compartment="growing"),
    species("enzyme", 5),
    species("food", 6, boundary=True),
    species("fed", 7, boundary=True),
    species("varied", 8),
    parameter("k", 0.5),
    rate("growing", "0.1 * growing"),
    rate("fed", "-k * fed"),
    rule("n", "3 + time"),
    reaction("bind", [reference("A", 2), "enzyme", "food"], ["B", "enzyme"], "k * A * enzyme"),
    reaction("split", ["B", "fed", "amount"], [reference("amount", 2.5), "diluted", "A", "A"], "k * B"),
    # libRoadRunner's matrix holds the stated count, and not the rule's, so the two start alike.
    reaction("grow", ["varied"], [reference("varied", 3, id="n")], "k * varied"),
    event("refill", "time > 1", {"food": "6"}),
)
CONVERTED = sbml(
    compartment("c", 2),
    *(species(name, 1) for name in "ABC"),
    species("own", 1, conversionFactor="half"),
    parameter("triple", 3),
    parameter("half", 0.5),
    reaction("first", ["A"], ["B", reference("own", 4)], "A"),
    reaction("second", [reference("B", 2)], ["C"], "B"),
    conversionFactor="triple",
)


def at_start(equations, formulas):
    with new_graph():
        scope = starting_scope(equations, {})
        return np.array([scope.number(formula).detail for formula in formulas])


def matrix_of(equations, names):
    rows = [equations.stoichiometry[name].coefficients if name in equations.stoichiometry else {} for name in names]
    entries = [row.get(name, number(0)) for row in rows for name in equations.reactions]
    return at_start(equations, entries).reshape(len(names), -1)


def assert_as_in_libroadrunner(source, factors=1):
    peer, equations = pytest.importorskip("roadrunner").RoadRunner(source), Model.load(source).equations
    expected = peer.getFullStoichiometryMatrix()
    assert list(equations.reactions) == expected.colnames
    assert equations.stoichiometry.keys() <= set(expected.rownames)
    np.testing.assert_array_equal(matrix_of(equations, expected.rownames), np.reshape(factors, (-1, 1)) * expected)


@pytest.mark.parametrize("model", ["048", "064", "226", "255"])
def test_a_published_model_has_the_matrix_of_libroadrunner(shared, model):
    assert_as_in_libroadrunner(str(shared / f"reference/models/BIOMD0000000{model}.xml"))


def test_compartments_boundaries_and_varying_counts_give_the_matrix_of_libroadrunner():
    assert_as_in_libroadrunner(MIXED)


def test_coefficients_include_the_conversion_factors_that_libroadrunner_keeps_apart():
    assert_as_in_libroadrunner(CONVERTED, factors=[3, 3, 3, 0.5])


@pytest.mark.parametrize("source", [MIXED, CONVERTED], ids=["mixed", "converted"])
def test_the_matrix_times_the_reactions_gives_the_rates(source):
    model = Model.load(source)
    equations, rows = model.equations, model.equations.stoichiometry
    amounts = matrix_of(equations, rows) @ at_start(equations, equations.reactions.values())
    sizes = at_start(equations, [row.size for row in rows.values()])
    expected = at_start(equations, [state.rate for state in equations.states if state.name in rows])
    np.testing.assert_allclose(amounts / sizes, expected, rtol=1e-14)


def test_each_kind_of_species_has_its_row():
    assert Model.load(MIXED).equations.stoichiometry == {
        "A": Balance(frozendict(bind=number(-2), split=number(2)), symbol("c")),
        "B": Balance(frozendict(bind=number(1), split=number(-1)), symbol("nucleus")),
        "amount": Balance(frozendict(split=number(1.5)), number(1)),
        "diluted": Balance(frozendict(split=number(1)), number(1)),
        "varied": Balance(frozendict(grow=add(symbol("n"), number(-1))), symbol("c")),
    }


def test_a_count_that_varies_is_negative_for_a_reactant():
    used = reaction("use", [reference("A", id="n")], [], "A")
    text = sbml(compartment(), species("A", 1), parameter("f", 2), rule("n", "time"), used, conversionFactor="f")
    [row] = Model.load(text).equations.stoichiometry.values()
    assert row.coefficients == {"use": multiply(symbol("f"), negate(symbol("n")))}


def test_a_stored_model_has_the_same_reactions():
    model = Model.load(MIXED)
    stored = pickle.loads(pickle.dumps(model)).equations
    assert (stored.reactions, stored.stoichiometry) == (model.equations.reactions, model.equations.stoichiometry)


def test_a_python_function_has_no_reactions():
    equations = Model.from_function(lambda t, y, k: [-k * y[0], k * y[0], 0], [1, 0, 0], {"k": 1}).equations
    assert equations.reactions == equations.stoichiometry == {}
