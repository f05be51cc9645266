"""A stepper that is neither a `Solver` nor a `Surrogate` needs only what `Stepper` declares."""

import numpy as np
import pytest

import odeleap
from odeleap.cli.run_options import sample_times
from odeleap.stepping.stepper import Stepper, TrainedFor


class Third(Stepper):
    def __init__(self):
        model = odeleap.Model.load("x' = u - k * x; x = 1; k = 1; u = 0")
        super().__init__(model, 0.02, TrainedFor(0.25, ("k",), {"k": (1, 2), "x": (10, 20)}, latest=7))

    def links(self, layout):
        return odeleap.Solver(self.model, method="cash-karp").links(layout)

    def describe(self):
        return {"kind": "third"}


def test_it_steps_without_t_and_is_sampled_at_its_own_step():
    np.testing.assert_allclose(Third().step([[1]], 1), np.exp(-1), rtol=1e-5)
    assert sample_times(Third(), 0, 1, None, None, {}).tolist() == [0, 0.25, 0.5, 0.75, 1]


def test_its_export_holds_what_it_was_trained_for(tmp_path):
    header, source, _, self_test = (path.read_text() for path in odeleap.export(Third(), tmp_path, name="m"))
    assert "m_parameter_count = 1" in header
    assert "m_trained_dt = 0.25;" in source
    assert "m_latest_time = 7.0;" in source
    assert "worst <= 0.02;" in self_test
    with pytest.raises(odeleap.InputError, match="trained with 'u' fixed"):
        odeleap.export(Third(), tmp_path, vary="u")
