"""A change of a compartment's size keeps the amounts in it, whoever makes the change."""

from dataclasses import replace

import numpy as np
import pytest

import odeleap
from odeleap import InputError, Model, Population, Solver
from odeleap.model.formulas import symbol
from odeleap.scenarios.job import Job
from odeleap.scenarios.scenarios import draw_scenario

# States of three kinds, then species that may be parameters, with defaults that do and do not read the size.
CONTENTS = """
    species S in cell = 3, R in cell = 7; substanceOnly species N in cell = 2; S -> N; 0.1 * B * S * cell; R' = 0
    species $B in cell = 4, $C in cell = 6 / cell; const species K in cell = 8
    substanceOnly species $A in cell = 5 * cell
    compartment outside = 1; species O in outside = 9; O -> ; 0
"""
AMOUNTS = {f"amount({name})": amount for name, amount in zip("RBCKAO", (7, 4, 6, 8, 5, 9), strict=True)}
SIZES = {  # each is 1 at first, and 2 after the change
    "state": ("compartment cell = 1; cell' = 0", {"cell": 2}),
    "parameter": ("compartment cell = 1", {"cell": 2}),
    "rule of a parameter": ("compartment cell; cell := r / 3; r = 3", {"r": 6}),
    "rule of a state": ("compartment cell; cell := r / 3; r = 3; r' = 0", {"r": 6}),
    "default from a parameter": ("compartment cell = r / 3; r = 3", {"r": 6}),
}


@pytest.fixture(scope="module", params=SIZES)
def case(request):
    size, change = SIZES[request.param]
    return Solver(Model.load(size + CONTENTS), 1e-9, method="cash-karp"), change


def expected_at_two():
    """S decays at the rate 0.1 B, and B is halved at t = 1."""
    left = 3 * np.exp(-0.4 - 0.2)
    return AMOUNTS | {"amount(S)": left, "N": 5 - left, "S": left / 2, "cell": 2}


def test_a_schedule_keeps_the_amounts(case):
    (solver, change), expected = case, expected_at_two()
    run = solver.simulate([0, 2], schedule={1: change}, variables=[*expected])
    np.testing.assert_allclose(run[0, -1], [*expected.values()], rtol=1e-7)
    result = odeleap.sweep(solver, [0, 2], table={"O": [9, 9]}, schedule={1: change}, variables=[*expected])
    np.testing.assert_array_equal(result.data["final"][1], run[0, -1])


def test_a_population_keeps_the_amounts_of_the_cells_that_are_set(case):
    (solver, change), population = case, Population(case[0])
    untouched, resized = population.add(2)
    population.step(1)
    for _ in range(2):
        population.set(change, resized)
    population.step(1)
    for name, value in expected_at_two().items():
        assert population.get(name, resized) == pytest.approx(value, rel=1e-7), name
    assert population.get("S", untouched) == pytest.approx(3 * np.exp(-0.8), rel=1e-7)
    assert population.get("B", untouched) == solver.model.observe(solver.model.initial_state(), ["B"])[0, 0] == 4


def test_division_and_starting_values_keep_the_concentrations(case):
    (solver, change), population = case, Population(case[0])
    [name] = change
    mother = population.add()
    population.divide(mother, {name: 0.25})
    np.testing.assert_allclose(population.get("cell"), [0.75, 0.25])
    for species, concentration in {"S": 3, "B": 4, "C": 6}.items():
        np.testing.assert_array_equal(population.get(species), concentration)
    large = population.add(**{"initial" if name in solver.model.states else "parameters": change})
    assert [population.get(one, large) for one in ("cell", "S", "B")] == [2, 3, 4]


@pytest.mark.parametrize("order", [1, -1])
def test_a_concentration_that_is_set_with_the_size_is_set_first_as_in_an_event(order):
    names, text = ["S", "R", "B", "C", "K", "A", "N"], "compartment cell = 1" + CONTENTS
    by_event = Solver(Model.load(text + "at (time >= 1): cell = 4, S = 10, R = R + 1, B = 2"))
    change = dict([("cell", 4), ("S", 10), ("R", lambda old: old + 1), ("B", 2)][::order])
    by_schedule = Solver(Model.load(text)).simulate([0, 2], schedule={1: change}, variables=names)
    np.testing.assert_allclose(by_schedule, by_event.simulate([0, 2], variables=names), rtol=1e-5)


def test_a_size_may_follow_a_concentration_in_another_compartment():
    text = "compartment cell = 1, nucleus; nucleus := S; species S in cell = 4, D in nucleus = 1; S -> ; 0; D -> ; 0"
    run = Solver(Model.load(text)).simulate([0, 1], schedule={1: {"cell": [1, 2]}}, variables=["S", "D"])
    np.testing.assert_allclose(run[:, -1], [[4, 1], [2, 2]])


def test_a_concentration_that_sets_its_own_compartments_size_is_left_as_set():
    """Antimony refuses to write that, and SBML does not."""
    loose = Model.load("compartment cell; cell := 1; species $B in cell = 1, S in cell = 4; S -> ; 0").equations
    rules = tuple(replace(rule, formula=symbol("B")) if rule.name == "cell" else rule for rule in loose.rules)
    model = Model(replace(loose, rules=rules))
    run = Solver(model).simulate([0, 1], schedule={1: {"B": 2}}, variables=["B", "S"])
    np.testing.assert_allclose(run[0, -1], [2, 2])


def test_a_size_that_was_set_itself_no_longer_follows_its_default():
    population = Population(Solver(Model.load(SIZES["default from a parameter"][0] + CONTENTS)), dtype=np.float32)
    population.add(3)
    population.set({"cell": 4}, 1)
    population.set({"r": [6, 6, 3]})
    np.testing.assert_allclose(
        [population.get(name) for name in ("cell", "B", "C")], [[2, 4, 1], [2, 1, 4], [3, 1.5, 6]]
    )


def test_a_population_refuses_a_size_of_zero_and_changes_nothing():
    population = Population(Solver(Model.load("compartment cell = 1" + CONTENTS)))
    cell = population.add()
    with pytest.raises(InputError, match="size above 0"):
        population.set({"cell": 0})
    assert (population.get("cell", cell), population.get("S", cell)) == (1, 3)


def test_the_inputs_of_a_training_job_keep_the_amounts(case):
    solver, [name] = case
    job = Job.checked(solver.model, 1, 30, 0.01, inputs={name: (1, 5)})
    scenario = draw_scenario(job, solver, 20, np.random.default_rng(0))
    amounts = scenario.run(solver).after[..., solver.model.states.index("R")] * scenario.values[name]
    assert np.ptp(scenario.values[name], axis=0).max() > 1
    np.testing.assert_allclose(amounts / amounts[0], 1, rtol=1e-12)
