import numpy as np
import pytest
import torch

from odeleap.forecaster.recurrence import Recurrence


@pytest.mark.parametrize(("history", "cells", "reads_inputs"), [(1, 1, False), (5, 77, False), (8, 200, True)])
def test_the_kernel_agrees_with_pytorch(history, cells, reads_inputs):
    torch.manual_seed(0)
    lstm = torch.nn.LSTM(7, 11, batch_first=True).requires_grad_(False)
    linear = torch.nn.Linear(11 + 7 * reads_inputs, 9).requires_grad_(False)
    windows = 3 * torch.randn(cells, history, 7)
    units = lstm(windows)[0][:, -1]
    expected = linear(torch.cat([windows[:, -1], units], dim=1) if reads_inputs else units)

    gates = torch.column_stack([lstm.weight_ih_l0, lstm.weight_hh_l0, lstm.bias_ih_l0 + lstm.bias_hh_l0])
    recurrence = Recurrence(history, gates.numpy(), torch.column_stack([linear.weight, linear.bias]).numpy())
    np.testing.assert_allclose(recurrence(windows.numpy()), expected, atol=1e-4)


def test_sizes_that_the_kernel_would_overrun_are_refused():
    gates = np.zeros((8, 6))  # 2 units and 3 inputs
    with pytest.raises(ValueError, match="head does not fit"):
        Recurrence(2, gates, np.zeros((1, 4)))
    with pytest.raises(ValueError, match="not those of an LSTM"):
        Recurrence(2, gates[:7], np.zeros((1, 2)))
    with pytest.raises(ValueError, match="do not fit"):
        Recurrence(2, gates, np.zeros((1, 3)))(np.zeros((5, 1, 3)))
