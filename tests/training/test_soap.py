import numpy as np
import pytest
import torch

from odeleap.compiler.cache import kernel_for
from odeleap.kernels.descent.soap import DECAY, MOMENTUM, DescentKernel
from odeleap.training.soap import Soap


@pytest.mark.parametrize(("rows", "columns"), [(1, 13), (36, 7), (72, 25)])
def test_a_step_is_adams_in_the_rotated_basis(rows, columns):
    random = np.random.default_rng(rows)
    left, right = (np.linalg.qr(random.normal(size=(size, size)))[0] for size in (rows, columns))
    gradient, mean, root = random.normal(size=(3, rows, columns))
    given = (gradient, left, left.T, right, mean, root**2, 0 * mean, 0 * mean)
    arrays = [np.ascontiguousarray(one, np.float32) for one in given]
    kernel_for(DescentKernel(rows, columns))(*(one.ctypes.data for one in arrays), 0.1)

    rotated = left.T @ gradient @ right
    mean = MOMENTUM * mean + (1 - MOMENTUM) * rotated
    square = DECAY * root**2 + (1 - DECAY) * rotated**2
    step = 0.1 * left @ ((MOMENTUM * mean + (1 - MOMENTUM) * rotated) / np.sqrt(square)) @ right.T
    np.testing.assert_allclose([arrays[4], arrays[5], arrays[7]], [mean, square, step], atol=1e-4)


def test_a_block_of_a_matrix_reaches_the_least_squares_solution_of_a_badly_scaled_problem():
    random = np.random.default_rng(0)
    inputs = np.linalg.qr(random.normal(size=(8, 8)))[0] @ np.diag(np.logspace(0, -2, 8)) @ random.normal(size=(8, 50))
    targets = random.normal(size=(5, 8)) @ inputs + random.normal(0, 0.01, (5, 50))
    x, y, whole = torch.tensor(inputs).float(), torch.tensor(targets).float(), torch.zeros(5, 12)
    block = whole[:, 2:10]
    optimiser = Soap([block])
    for step in range(1500):
        optimiser.step([(block @ x - y) @ x.T], 0.05 * (1 - step / 1500))
    np.testing.assert_allclose(block, np.linalg.lstsq(inputs.T, targets.T)[0].T, atol=5e-3)
    assert not whole[:, :2].any()
