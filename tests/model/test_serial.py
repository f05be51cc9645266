"""A model as data, and back."""

import copy
import json
import math
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from odeleap.errors import ModelError
from odeleap.model.equations import Equations, Event, Parameter, Rule, State
from odeleap.model.formulas import TIME, add, apply, multiply, number, symbol
from odeleap.model.serial import from_data, to_data

x, k = symbol("x"), symbol("k")
WHOLE = Equations(
    "whole",
    (State("x", number(1), multiply(k, symbol("v")), volume=k, label="é", units="mol/l"),),
    (Parameter("k", number(0.1), "compartment"),),
    (Rule("v", add(x, TIME), "reaction"),),
    (Event("e", apply("less", x, k), (("x", number(2)),), priority=k, persistent=False),),
    "s",
)


def through_json(equations):
    return from_data(json.loads(json.dumps(to_data(equations), allow_nan=False)))


def test_every_field_survives():
    assert through_json(WHOLE) == WHOLE


@given(st.floats())
def test_every_double_survives(value):
    got = float(through_json(Equations("m", (), (Parameter("k", number(value)),))).parameters[0].default)
    assert got == value or (math.isnan(got) and math.isnan(value))


def test_shared_nodes_are_stored_once():
    formula = x
    for _ in range(3000):
        formula = add(formula, formula)
    assert len(to_data(through_json(Equations("m", (State("x", number(1), formula),))))["nodes"]) == 3002


def test_the_data_is_the_same_in_every_process():
    script = "from odeleap.model import reading, serial; print(serial.to_data(reading.read_model('egfr')))"
    outputs = {
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(outputs) == 1


def places(data, path=()):
    yield path
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(len(data)):
            yield from places(data[key], (*path, key))


@pytest.mark.parametrize("junk", [None, -1, 10**6, 1.5, [[]], {"a": 1}])
def test_junk_in_any_place_is_a_model_error(junk):
    data = {"root": to_data(WHOLE)}
    for *parents, key in list(places(data))[1:]:
        holder = damaged = copy.deepcopy(data)
        for parent in parents:
            holder = holder[parent]
        holder[key] = junk
        if junk is not None or key not in ("volume", "priority"):
            with pytest.raises(ModelError):
                from_data(damaged["root"])


@pytest.mark.parametrize("node", [["eval", 0], ["divide", 0], ["number", "1+1"], ["abs", 99]])
def test_a_malformed_node_is_a_model_error(node):
    data = to_data(WHOLE)
    data["nodes"].append(node)
    with pytest.raises(ModelError, match="malformed"):
        from_data(data)


def test_stored_models_are_validated():
    with pytest.raises(ModelError, match="the parameter 'k' reads a state or time"):
        through_json(Equations("m", (), (Parameter("k", symbol("r")),), (Rule("r", TIME),)))
