import numpy as np

import odeleap
from odeleap.kernels.model.jacobian import JacobianKernel, sparsity


def test_each_cell_gets_the_entries_that_are_listed():
    model = odeleap.Model.load("u' = 0; x' = -k * x^2 + u * y; y' = time * sin(x); u = 1; x = 1; y = 1; k = 1")
    u, x, y = (model.states.index(name) for name in "uxy")
    states, k = np.random.default_rng(0).uniform(1, 2, (5, 3)), np.arange(5.0)
    expected = {(x, x): -2 * k * states[:, x], (x, y): states[:, u], (y, x): 3 * np.cos(states[:, x])}
    places = sparsity(model.equations, ["k"])
    assert set(places) == set(expected)
    entries = model.tabulate(JacobianKernel, len(places), states, {"k": k}, 3)
    np.testing.assert_allclose(entries.T, [expected[place] for place in places], rtol=1e-14)
