import math
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import odeleap
from odeleap import InputError, Population, Status

DECAY = odeleap.Solver(
    odeleap.Model.load("model decay\n x' = -k * x; x = 1; base = 0.5; k = 2 * base; flux := k * x\nend"), rtol=1e-9
)
NUMBERS = st.floats(0.1, 2)


class AgainstADictOfCells(RuleBasedStateMachine):
    """A cell's k is twice its base, until k itself is set."""

    def __init__(self):
        super().__init__()
        self.population, self.cells, self.seen = Population(DECAY), {}, set()

    def some(self, data):
        return data.draw(st.lists(st.sampled_from(sorted(self.cells)), unique=True, max_size=4))

    def born(self, cell, values):
        assert cell not in self.seen
        self.seen.add(cell)
        self.cells[cell] = dict(values)

    @rule(count=st.integers(0, 3), x=NUMBERS, given=st.dictionaries(st.sampled_from(["k", "base"]), NUMBERS))
    def add(self, count, x, given):
        for cell in self.population.add(count, given, {"x": x}):
            self.born(cell, {"x": x, "base": 0.5} | given)

    @precondition(lambda self: self.cells)
    @rule(data=st.data(), share=st.none() | st.floats(0, 1))
    def divide(self, data, share):
        mothers = self.some(data)
        daughters = self.population.divide(mothers, None if share is None else {"x": share})
        for mother, daughter in zip(mothers, daughters, strict=True):
            self.born(daughter, self.cells[mother])
            if share is not None:
                self.cells[daughter]["x"] *= share
                self.cells[mother]["x"] *= 1 - share

    @precondition(lambda self: self.cells)
    @rule(data=st.data())
    def remove(self, data):
        cells = self.some(data)
        self.population.remove(cells)
        for cell in cells:
            del self.cells[cell]

    @precondition(lambda self: self.cells)
    @rule(data=st.data(), name=st.sampled_from(["x", "k", "base"]))
    def assign(self, data, name):
        values = {cell: data.draw(NUMBERS) for cell in self.some(data)}
        self.population.set({name: list(values.values())}, list(values))
        for cell, value in values.items():
            self.cells[cell][name] = value

    @rule()
    def step(self):
        self.population.step(0.25)
        for values in self.cells.values():
            values["x"] *= math.exp(-0.25 * values.get("k", 2 * values["base"]))

    @invariant()
    def agree(self):
        assert sorted(self.population) == sorted(self.cells)
        cells = [self.cells[cell] for cell in self.population.ids]
        rates = np.array([values.get("k", 2 * values["base"]) for values in cells])
        x = np.array([values["x"] for values in cells])
        for name, expected in {"x": x, "k": rates, "flux": rates * x}.items():
            np.testing.assert_allclose(self.population.get(name), expected, rtol=1e-6, atol=1e-9)


TestAgainstADictOfCells = AgainstADictOfCells.TestCase
TestAgainstADictOfCells.settings = settings(derandomize=True, deadline=None, max_examples=40, stateful_step_count=25)


def test_one_id_in_gives_one_value_out():
    population = Population(DECAY, dtype=np.float32)
    cell = population.add(initial={"x": 3})
    daughter = population.divide(cell, {"x": 0.25})
    assert (type(cell), type(daughter)) == (int, int)
    assert (population.get("x", cell), population.get("x", daughter)) == (2.25, 0.75)
    population.remove(cell)
    assert (cell in population, daughter in population, len(population)) == (False, True, 1)


def test_a_daughter_inherits_the_memory_of_events_and_the_clock_runs():
    model = odeleap.Model.load("model pulse\n x' = 1; x = 0; n = 0; at (time > 10.5): n = n + 1\nend")
    population = Population(odeleap.Solver(model), t=10)
    mother = population.add()
    population.step(1)
    population.divide(mother)
    population.step(1)
    assert (population.t, population.get("n").tolist()) == (12, [1, 1])


def test_a_failure_changes_nothing_unless_it_is_allowed():
    population = Population(odeleap.Solver(odeleap.Model.load("model burst\n x' = x^2; x = 1\nend")))
    gone, calm, wild = population.add(3, initial={"x": [1, 0.5, 2]})
    population.remove(gone)
    with pytest.raises(odeleap.SolverError, match=f"with id {wild}"):
        population.step(1)
    assert (population.t, population.get("x", calm)) == (0, 0.5)
    assert population.step(1, allow_failures=True).tolist() == [wild]
    assert population.get("x", [calm, wild]) == pytest.approx([1, 2], rel=1e-5)
    assert population.ids[population.status == Status.SOLVED].tolist() == [calm]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda p: p.remove([0, 7]), "no cell 7"),
        (lambda p: p.remove([0, 0]), "twice"),
        (lambda p: p.remove(None), "by id"),
        (lambda p: p.remove(np.array([True, False])), "mask"),
        (lambda p: p.divide(0, {"x": 2}), "between 0 and 1"),
        (lambda p: p.divide(0, {"flux": 0.5}), "computed"),
        (lambda p: p.set({"x": 5, "K": 1}), "Did you mean 'k'"),
        (lambda p: p.set({"x": [1, 2, 3]}), "2 cells"),
        (lambda p: p.set({"x": np.nan}), "NaN"),
        (lambda p: p.add(initial={"x": [1, 2]}), "how many"),
        (lambda p: p.add(parameters={"x": 1}), "It is a state"),
        (lambda p: p.get("y"), "no variable"),
    ],
)
def test_a_mistake_is_refused_and_changes_nothing(mistake, message):
    population = Population(DECAY)
    population.add(2)
    with pytest.raises(InputError, match=message):
        mistake(population)
    assert (population.ids.tolist(), population.get("x").tolist()) == ([0, 1], [1, 1])


def test_a_checkpoint_goes_on_like_the_original():
    population = Population(DECAY)
    population.add(3, {"k": [1, 2, 3]})
    population.step(1)
    copy = pickle.loads(pickle.dumps(population))
    for one in (population, copy):
        one.divide(1)
        one.step(1)
    assert (copy.ids.tolist(), copy.get("x").tolist()) == (population.ids.tolist(), population.get("x").tolist())


def test_the_colony_example_shows_its_light(tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "colony.py"))
    solver = odeleap.Solver(odeleap.Model.load("cyanobacteria"))
    history = list(example["grow"](solver, 400, np.random.default_rng(0)))
    _, places, reporter = history[-1]
    assert np.corrcoef(example["blue_light"](places), reporter)[0, 1] > 0.8
    example["draw"](history, tmp_path / "colony.png")
    assert (tmp_path / "colony.png").read_bytes().startswith(b"\x89PNG")
