"""Formulas as values, however deep and however shared."""

import copy
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from odeleap.model.formulas import add, apply, multiply, number, symbol, walk

x, y = symbol("x"), symbol("y")


def doubled(formula, times):
    for _ in range(times):
        formula = add(formula, formula)
    return formula


def test_formulas_are_equal_if_written_alike():
    assert add(x, number(math.nan)) == add(x, number(math.nan))
    assert doubled(number(1), 1) == add(number(1), number(1))
    assert len({add(x, y), add(x, y), add(y, x), multiply(x, y), symbol("1.0"), number(1), 1.0}) == 6


def test_nothing_is_simplified():
    assert add(x, number(0), x).args == (x, number(0), x)
    assert apply("divide", number(1), number(0)).args == (number(1), number(0))


def test_a_formula_cannot_change():
    with pytest.raises(AttributeError):
        x.name = "y"


def test_only_a_number_has_a_value():
    with pytest.raises(TypeError, match="<add x, multiply> is not a number"):
        float(add(x, multiply(x, y)))


def test_a_deep_and_shared_formula_is_compared_hashed_shown_and_copied():
    formula, again, other = doubled(x, 5000), doubled(x, 5000), doubled(y, 5000)
    assert formula == again != other
    assert hash(formula) == hash(again)
    assert repr(formula) == "<add add, add>"
    for copied in (pickle.loads(pickle.dumps(formula)), copy.deepcopy(formula)):
        assert copied == formula
        assert len(list(walk([copied]))) == 5001


def test_a_deep_formula_is_freed_on_a_threads_stack():
    with ThreadPoolExecutor() as thread:
        assert thread.submit(lambda: doubled(x, 200_000).operator).result() == "add"
