"""A traced function must compute what the function itself does, however it is written."""

import inspect
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import right_hand_sides
from hypothesis import given, settings
from hypothesis import strategies as st
from right_hand_sides import CASES, NEED_SOURCE, A
from scipy import special
from scipy.integrate import solve_ivp

from odeleap import Model, Solver
from odeleap.errors import SolverError
from odeleap.model.formulas import names_in, walk
from odeleap.model.readers.python import from_function

START = [0.9, 0.4, 0.2]


def compiled(source, filename="<stdin>"):
    names = {"__name__": "typed"}
    exec(compile(source, filename, "exec"), names)
    return names


def assert_same_rates(model, f, states, times, *args):
    for t in times:
        expected = [np.array(f(np.float64(t), y.copy(), *args), float) for y in states]
        np.testing.assert_allclose(model.rates(states, t=t), expected, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("name", CASES)
def test_a_function_has_its_own_rates(name):
    states = np.random.default_rng(0).uniform(0.01, 1.3, (12, 3))
    model = Model.from_function(CASES[name], START, (0.7,))
    assert_same_rates(model, CASES[name], states, np.linspace(0.013, 0.987, 12), 0.7)


@pytest.mark.parametrize("name", ["linear_algebra", "branching", "early_returns", "tables", "splines", "handlers"])
def test_a_function_runs_as_it_does_in_scipy(name):
    got = Solver(Model.from_function(CASES[name], START, (0.7,)), rtol=1e-9).simulate([0, 1])
    expected = solve_ivp(CASES[name], (0, 1), START, args=(0.7,), rtol=1e-10, atol=1e-12, max_step=0.02).y[:, -1]
    np.testing.assert_allclose(got[0, -1], expected, rtol=1e-5)


@pytest.fixture(scope="module")
def typed_cases():
    return compiled(inspect.getsource(right_hand_sides))["CASES"]


@pytest.mark.parametrize("name", [name for name in CASES if name not in NEED_SOURCE])
def test_a_function_needs_no_source(name, typed_cases):
    states = np.random.default_rng(1).uniform(0.01, 1.3, (6, 3))
    model = Model.from_function(typed_cases[name], START, (0.7,))
    assert_same_rates(model, CASES[name], states, np.linspace(0.013, 0.987, 6), 0.7)


def test_a_file_that_was_edited_after_its_import_is_not_read(tmp_path):
    path = tmp_path / "rates.py"
    path.write_text("def f(t, y):\n    return [3 if t > 1 else 4]\n")
    f = compiled("def f(t, y):\n    return [1 if t > 1 else 2]\n", str(path))["f"]
    assert Model.from_function(f, [0]).rates([[0]], t=2) == 1


def test_lambdas_on_one_line_are_told_apart():
    pair = (lambda t, y: [math.exp(t) if t > 1 else 0], lambda t, y: [0 if t > 1 else math.exp(t)])
    assert [Model.from_function(f, [0]).rates([[0]]).item() for f in pair] == [0, 1]


def many_branches(t, y):
    def clamp(x):
        parts = []
        if x > 1:
            return 1.0
        parts.append(x)
        return parts[0]

    rates, listed, total = np.zeros(len(y)), [], 0
    for i, x in enumerate(y):
        if x < 0:
            raise ValueError("negative")
        if x > 0.5 and t > i / 30:
            rates[i] = -x
            total += x
            listed.append(1)
        else:
            listed.append(clamp(2 * x) if x > 0.1 else 0)
    return rates + listed + total


def test_independent_branches_do_not_multiply():
    model = Model.from_function(many_branches, np.ones(30))
    assert len(list(walk(state.rate for state in model.equations.states))) < 3000
    assert_same_rates(model, many_branches, np.random.default_rng(0).random((20, 30)), [0.1, 0.7])


def test_a_schedule_needs_no_source_however_long():
    source = "def f(t, y):\n return [sum(day for day in range(40) if day <= t < day + 0.5)]"
    f = compiled(source)["f"]
    assert_same_rates(Model.from_function(f, [0]), f, np.zeros((1, 1)), [0.2, 17, 17.5, 39.4, 41])


def test_a_long_table_is_a_shallow_tree():
    knots = np.linspace(0, 10, 1025)
    rate = from_function(lambda t, y: [np.interp(t, knots, np.sin(knots))], [0]).states[0].rate
    depths = {}
    for node in walk([rate]):
        depths[id(node)] = 1 + max((depths[id(operand)] for operand in node.args), default=0)
    assert depths[id(rate)] < 20


def test_zeros_in_a_matrix_leave_no_dependence():
    assert names_in(from_function(lambda t, y: A @ y, START).states[1].rate) == ["y1"]


def test_a_share_of_nothing_is_zero():
    model = Model.from_function(lambda t, y: 1 + np.nan_to_num(y / y.sum()), [0, 0])
    np.testing.assert_array_equal(model.rates([[0, 0], [1, 3]]), [[1, 1], [1.25, 1.75]])
    np.testing.assert_allclose(Solver(model).simulate([0, 2])[0, -1], 3, rtol=1e-6)


def test_a_run_fails_where_the_function_raises():
    def f(t, y):
        if t > 1:
            raise ValueError("no data")
        return [1]

    solver = Solver(Model.from_function(f, [0]))
    assert solver.step([[0]], 0.9) == pytest.approx(0.9)
    with pytest.raises(SolverError):
        solver.step([[0]], 2)


@pytest.mark.parametrize("function", [special.erf, special.erfc, special.ndtr, special.gammaln, special.log_expit])
def test_special_functions_keep_twelve_digits(function):
    x = np.concatenate([np.linspace(-25.03, 25.01, 200), np.geomspace(1e-12, 1e6, 50)])[:, None]
    got = Model.from_function(lambda t, y: function(y), [1]).rates(x)
    np.testing.assert_allclose(got, function(x), rtol=1e-12, atol=1e-300)


def test_tracing_leaves_nothing_behind_and_disturbs_no_other_thread():
    seen, times = set(), []

    def f(t, y):
        times.append(t)
        seen.add(pool.submit(eval, "math.exp, np.zeros", {"math": math, "np": np}).result())
        return [math.exp(-t) if y[0] > 0 else np.zeros(1)[0]]

    before = math.exp, np.zeros
    with ThreadPoolExecutor(1) as pool:
        from_function(f, [1])
    assert seen == {before}
    assert {type(t) for t in times} == {np.float64}


def test_threads_trace_at_the_same_time():
    def digest(name):
        return Model.from_function(CASES[name], START, (0.7,)).digest

    names = ["statements", "loops", "masks", "truths"] * 2
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(digest, names)) == list(map(digest, names))


def written(template, *parts):
    return st.tuples(*parts).map(lambda chosen: template.format(*chosen))


ATOMS = st.sampled_from(["t", "y[0]", "y[1]", "k", "a", "r[0]", "r[1]", "0.3", "1"])
COMPARISONS = written("{} {} {}", ATOMS, st.sampled_from(["<", ">=", "< 0.6 <="]), ATOMS)
TESTS = COMPARISONS | written("{} {} {}", COMPARISONS, st.sampled_from(["and", "or", "and not"]), COMPARISONS)
NUMBERS = st.recursive(
    ATOMS,
    lambda inner: (
        written("({} {} {})", inner, st.sampled_from("+-*"), inner)
        | written("{}({}, {})", st.sampled_from(["min", "max", "math.hypot"]), inner, inner)
        | written("({} if {} else {})", inner, TESTS, inner)
    ),
    max_leaves=3,
)
BLOCKS = st.recursive(
    written("{} {} {}", st.sampled_from(["a", "r[0]", "r[1]", "r[y > 0.5]"]), st.sampled_from(["=", "+="]), NUMBERS)
    | written("if {}: return [{}, a]", TESTS, NUMBERS),
    lambda inner: (
        written("{}\n{}", inner, inner)
        | written("if {}:\n {}\nelse:\n {}", TESTS, *[inner.map(lambda block: block.replace("\n", "\n "))] * 2)
    ),
    max_leaves=5,
)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(BLOCKS, min_size=2, max_size=3))
def test_random_programs_have_their_own_rates(tmp_path_factory, blocks):
    body = "\n".join(["a, r = 0.5, np.zeros(2)", *blocks, "return r + a"]).replace("\n", "\n ")
    path = tmp_path_factory.mktemp("program") / "program.py"
    path.write_text(f"import math\nimport numpy as np\ndef f(t, y, k):\n {body}\n")
    f = compiled(path.read_text(), str(path))["f"]
    states = np.random.default_rng(0).uniform(-0.5, 1.5, (16, 2))
    assert_same_rates(Model.from_function(f, [1, 1], (0.7,)), f, states, [0.1, 0.65, 1.2], 0.7)
