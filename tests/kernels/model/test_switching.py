"""What the guard makes of a trigger's parts. The solver's use of them is tested with its events."""

import pytest

import odeleap
from odeleap.compiler.values import constant, new_graph
from odeleap.kernels.networks.guard import no_event_between


@pytest.mark.parametrize(
    ("trigger", "start", "finish", "was_true", "is_calm"),
    [
        ("x > 1", 0, 0.5, False, True),
        ("x > 1", 0, 2, False, False),
        ("x > 1", 2, 3, True, True),
        ("x > 1", 2, 3, False, False),
        ("x > 1 && x < 2", 0, 3, False, False),
        ("x == 1", 0, 0.5, False, True),
        ("x == 1", 3, 2, False, True),
        ("x == 1", 0, 2, False, False),
        ("x == 1", 2, 0, False, False),
        ("x - floor(x) > 0.9", 0.1, 0.2, False, True),
        ("x - floor(x) > 0.9", 0.1, 1.2, False, False),
    ],
)
def test_a_part_that_turns_shows_at_the_ends(trigger, start, finish, was_true, is_calm):
    equations = odeleap.Model.load(f"x' = 1; x = 0; at {trigger}: x = 0").equations
    with new_graph():
        ends = [
            (constant(t), dict(zip(equations.columns, map(constant, (x, was_true)), strict=True)))
            for t, x in enumerate((start, finish))
        ]
        assert no_event_between(equations, {}, ends).is_constant(is_calm)
