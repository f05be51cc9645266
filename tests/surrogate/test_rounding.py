"""The network in 16-bit integers, against NumPy's float64 and against the same network in float32."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from traced import on_rows
from trained import DT, draw_cells, scipy_step

from odeleap import Status, Surrogate
from odeleap.ir.tracing import scratch, table
from odeleap.kernels.encoding import Feature
from odeleap.kernels.network import Shape, forward_with
from odeleap.kernels.rounded import RoundedArithmetic, RoundedLayout
from odeleap.model.formulas import TIME
from odeleap.surrogate.rounding import round_weights

SHAPES = [Shape(3, 2, 5, 1), Shape(7, 4, 8, 2), Shape(4, 4, 13, 3), Shape(70, 9, 6, 2)]


def in_integers(shape, weights, bounds, inputs):
    layout = RoundedLayout(shape, shape.layers)

    def traced(row, _):
        activations, words = scratch(shape.activations), table(round_weights(layout, weights, bounds).tolist(), "i32")
        for i in range(shape.inputs):
            activations[i] = row[i]
        outputs = forward_with(RoundedArithmetic(layout, words, activations), shape)
        return [outputs[i] for i in range(shape.outputs)]

    return on_rows(traced, np.float32)(inputs)


def matrices_of(shape, weights):
    return [weights[one.matrix.offset : one.matrix.end].reshape(one.matrix.rows, -1) for one in shape.layers]


def in_numpy(shape, weights, inputs):
    *layers, head = matrices_of(shape, weights)
    units = inputs
    for k, matrix in enumerate(layers):
        input_, candidate, output = np.split(units @ matrix[:, :-1].T + matrix[:, -1], 3, axis=1)
        units = np.tanh(np.tanh(candidate) / (1 + np.exp(-input_))) / (1 + np.exp(-output)) + (units if k else 0)
    return np.c_[inputs, units] @ head[:, :-1].T + head[:, -1]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("saturated", [False, True])
def test_it_agrees_with_numpy_even_in_the_corners_where_each_sum_is_largest(shape, saturated):
    random = np.random.default_rng(0)
    weights, bounds = random.normal(0, 0.3, shape.weights), random.uniform([-3, 0.1], [-0.1, 3], (shape.inputs, 2))
    matrices = matrices_of(shape, weights)
    if saturated:  # every unit is at its highest, and adds to every output
        matrices[-1][:, shape.inputs :] = abs(matrices[-1][:, shape.inputs :])
        for matrix in matrices[:-1]:
            matrix[:, -1] = 100
    signs = np.concatenate([matrix[:, : shape.inputs] > 0 for matrix in (matrices[0], matrices[-1])])
    shares = np.concatenate([signs, ~signs, random.random((64, shape.inputs))])
    inputs = bounds[:, 0] + shares * np.ptp(bounds, axis=1)
    np.testing.assert_allclose(in_integers(shape, weights, bounds, inputs), in_numpy(shape, weights, inputs), atol=2e-3)


def test_rows_of_zeros_and_inputs_that_never_change_are_exact_enough():
    shape, bounds = SHAPES[0], np.array([[0.0, 0.0], [900.0, 900.0], [-1.0, 1.0]])
    weights, inputs = np.zeros(shape.weights), np.array([[0, 900, 0.3]])
    matrices_of(shape, weights)[-1][0] = 1
    np.testing.assert_allclose(in_integers(shape, weights, bounds, inputs), [[901.3, 0]], rtol=1e-4)


@pytest.mark.parametrize("transform", ["linear", "root", "log"])
@pytest.mark.parametrize("ends", [(1e-3, 40), (1e4, 1e4 + 1)])
def test_a_features_interval_holds_what_the_kernel_computes(transform, ends):
    feature, values = Feature("x", transform, 0.7, centre=3.3, spread=0.05), np.linspace(*ends, 64)[:, None]
    encoded = on_rows(lambda row, _: [feature.encode(row[0])], np.float32)(values)
    low, high = feature.interval(*ends)
    assert low < encoded.min() <= encoded.max() < high
    np.testing.assert_allclose([low, high], [encoded.min(), encoded.max()], atol=1e-4 * abs(encoded).max())


def saved_surrogate(**changes):
    saved = Surrogate.load(Path(__file__).parent / "saved" / "format1.leap")
    return Surrogate(saved.job, replace(saved.network, **changes), saved.fallback)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_it_takes_nearly_the_same_steps_and_leaves_the_same_strange_cells(dtype):
    states, parameters = draw_cells(200, np.random.default_rng(0))
    exact, states = scipy_step(states, DT, parameters), states.astype(dtype)
    states[:4, 1], parameters["k"][4:6] = [np.nan, np.inf, -1, 1e6], [np.nan, 50]
    plain, rounded = (saved_surrogate(threshold=math.inf, rounded=one) for one in (False, True))
    status, expected_status = np.empty((2, 200), np.int8)
    got, expected = (
        rounded.step(states, DT, parameters, status=status),
        plain.step(states, DT, parameters, 0, None, expected_status),
    )
    assert (status == Status.LEAPED).tolist() == [False] * 6 + [True] * 194
    assert (status.tolist(), rounded.why_solved()) == (expected_status.tolist(), plain.why_solved())
    assert 0 < abs(got[6:] - expected[6:]).max() < 3e-4
    np.testing.assert_allclose(got[6:], exact[6:], atol=0.01)


@pytest.mark.parametrize("number", [np.nan, np.inf])
def test_weights_that_are_not_finite_leave_every_cell_to_the_solver(number):
    broken = saved_surrogate(rounded=True, weights=np.full_like(saved_surrogate().network.weights, number))
    states, parameters = draw_cells(8, np.random.default_rng(0))
    np.testing.assert_array_equal(broken.step(states, DT, parameters), broken.fallback.step(states, DT, parameters))


def test_time_is_rounded_only_if_it_has_an_end():
    network = saved_surrogate(rounded=True).network
    timed = replace(network.encoding, features=(*network.encoding.features[:-1], Feature(TIME.name, "linear", 6)))
    kinds = [replace(network, encoding=timed, latest=latest).kernel_weights().dtype for latest in (6, math.inf)]
    assert kinds == [np.int32, np.float32]


def test_the_file_keeps_the_choice_and_the_float32_weights(tmp_path):
    assert not saved_surrogate().network.rounded  # it was written before there was a choice
    saved_surrogate(rounded=True).save(tmp_path / "rounded.leap")
    network = Surrogate.load(tmp_path / "rounded.leap").network
    assert network.rounded
    np.testing.assert_array_equal(network.weights, saved_surrogate().network.weights)
