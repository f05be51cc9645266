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

from odeleap import Model
from odeleap.errors import ModelError
from odeleap.model.equations import Equations, Event, Parameter, Rule, State
from odeleap.model.formulas import ARITY, TIME, add, apply, multiply, number, symbol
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

# What users' files hold, and what the digest in their sweeps is made from. It must never change.
RELEASED = (
    '{"name": "whole", "time_units": "s", "nodes": [["number", "1.0"], ["number", "0.1"], ["symbol", "x"], '
    '["symbol", "<time>"], ["add", 2, 3], ["symbol", "k"], ["symbol", "v"], ["multiply", 5, 6], ["less", 2, 5], '
    '["number", "2.0"]], '
    '"states": [{"name": "x", "initial": 0, "rate": 7, "volume": 5, "label": "\\u00e9", "units": "mol/l"}], '
    '"parameters": [{"name": "k", "default": 1, "kind": "compartment", "label": "", "units": ""}], '
    '"rules": [{"name": "v", "formula": 4, "kind": "reaction", "label": "", "units": ""}], '
    '"events": [{"name": "e", "trigger": 8, "assignments": [["x", 9]], "priority": 5, "true_before_start": true, '
    '"persistent": false, "values_from_trigger_time": true}]}'
)


def through_json(equations):
    return from_data(json.loads(json.dumps(to_data(equations), allow_nan=False)))


def test_every_field_survives():
    assert through_json(WHOLE) == WHOLE


def test_the_released_form_is_written_and_read():
    assert json.dumps(to_data(WHOLE)) == RELEASED
    assert Model(WHOLE).digest == "9aeee771815b7e065fc930844db7f330a5cec0d5eb463d7b50df825cf6d424fa"
    assert from_data(json.loads(RELEASED)) == WHOLE


def test_the_released_operators_keep_their_names():
    unary = "not abs floor exp log log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh gamma"
    binary = "divide power min max less less_equal equal and or"
    released = {**dict.fromkeys(unary.split(), 1), **dict.fromkeys(binary.split(), 2), "select": 3}
    assert released.items() <= ARITY.items()


def test_a_negative_zero_is_stored_as_zero():
    assert to_data(Equations("m", (), (Parameter("k", number(-0.0)),)))["nodes"] == [["number", "0.0"]]


@pytest.mark.parametrize("part", ["states", "parameters", "rules", "events"])
def test_an_unknown_key_is_a_model_error(part):
    data = to_data(WHOLE)
    data[part][0]["delay"] = 0
    with pytest.raises(ModelError, match="delay"):
        from_data(data)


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
    script = "import odeleap; print(odeleap.Model.load('egfr').to_data())"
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
