"""The built-in examples beside independent files of the same models."""

from pathlib import Path

import numpy as np
import pytest

import odeleap

REFERENCES = Path(__file__).parents[4] / "shared" / "reference" / "models"


def run(source, variables=None):
    return odeleap.Solver(odeleap.Model.load(source), rtol=1e-9).simulate([0, 1, 10, 120], variables=variables)


@pytest.mark.skipif(not REFERENCES.is_dir(), reason="the reference models in ../shared are absent")
@pytest.mark.parametrize(("name", "file"), [("cyanobacteria", "cyanobacteria.xml"), ("egfr", "BIOMD0000000048.xml")])
def test_an_example_agrees_with_its_reference(name, file):
    np.testing.assert_allclose(run(name), run(REFERENCES / file, odeleap.Model.load(name).states), rtol=1e-6)


def test_the_printed_circuit_differs_from_equation_3_on():
    printed, corrected = run("cyanobacteria-as-printed"), run("cyanobacteria")
    same = np.isclose(printed[0, 2], corrected[0, 2], rtol=1e-6)
    assert same.tolist() == [True, True, False, False, False, False]
