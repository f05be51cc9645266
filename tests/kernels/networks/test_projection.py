"""The return to the conservation laws, against a dense solve in NumPy."""

import numpy as np
import pytest
from traced import on_rows

from odeleap.compiler.values import convert, select
from odeleap.kernels.networks.encoding import ROOT_OFFSET, Bounds, Encoding, Feature
from odeleap.kernels.networks.projection import conserve

# States 0, 1 and 2 are in the same laws in the same proportions; state 6 has no sign to keep, and 7 is in no law.
LAWS = np.array([[1, 1, 2, 1, 0, 0, 0, 0], [2, 2, 4, 0, 1, -1, 0, 0], [0, 0, 0, 1, 0, 3, 0.5, 0]])
ROOTED = np.arange(8) != 6
SHARES = np.array([1, 0.3, 2, 0.7, 1.5, 0.2, 1, 4])
UNITS = {"ordinary": [1] * 8, "tiny": [1e-24] * 8, "huge": [6e23] * 8, "mixed": [1, 1e-9, 1e20, 1e6, 1e-6, 1, 1e-15, 1]}


def projected(laws, scales, before, shares):
    """`shares` are the predicted states over their scales. Return the new states, and whether each cell was modest."""
    names = [f"x{i}" for i in range(8)]
    features = [Feature(*one) for one in zip(names, np.where(ROOTED, "root", "linear"), scales.tolist(), strict=True)]
    totals = [Bounds(tuple((n, w) for n, w in zip(names, law, strict=True) if w), 0, 0) for law in laws.tolist()]

    def traced(row, _):
        after = {}
        predicted = {one.name: one.decode(convert(row[8 + i], "f32")) for i, one in enumerate(features)}
        encoding = Encoding(tuple(features), (1,) * 8, (), tuple(totals))
        modest = conserve(encoding, {name: row[i] for i, name in enumerate(names)}, predicted, after.__setitem__)
        return [*(after[name] for name in names), select(modest, 1, 0)]

    encoded = np.where(ROOTED, np.sqrt(shares + ROOT_OFFSET), shares)
    results = on_rows(traced, before.dtype, real="f32")(np.c_[before, encoded])
    return results[:, :8], results[:, 8] > 0


@pytest.mark.parametrize(("dtype", "drift"), [(np.float32, 5e-6), (np.float64, 2e-10)])
@pytest.mark.parametrize("units", UNITS)
def test_it_is_the_least_weighted_correction_in_any_units(units, dtype, drift):
    random, scales, laws = np.random.default_rng(0), SHARES * UNITS[units], LAWS / UNITS[units]
    before = (random.uniform(0.2, 1, (32, 8)) * scales).astype(dtype)
    shares = before / scales * random.uniform(0.97, 1.03, (32, 8))
    after, modest = projected(laws, scales, before, shares)
    assert modest.all()
    np.testing.assert_allclose(after @ laws.T, before @ laws.T, atol=drift, rtol=0)
    for start, share, got in zip(before / scales, shares, after / scales, strict=True):
        mobility, matrix = np.where(ROOTED, share, 1), laws * scales
        multipliers = np.linalg.solve(matrix * mobility @ matrix.T, matrix @ (start - share))
        np.testing.assert_allclose(got, share + mobility * (multipliers @ matrix), atol=2e-6)


def test_empty_pools_stay_empty_and_cannot_make_up_a_total():
    before, shares = np.zeros((2, 8), np.float32), np.full((2, 8), -0.01)
    before[1, 0], shares[:, 6] = 1, 0
    after, modest = projected(LAWS, SHARES, before, shares)
    assert (after[0].tolist(), modest.tolist()) == ([0] * 8, [True, False])
