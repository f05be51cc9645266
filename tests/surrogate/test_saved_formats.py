"""Files of each format version stay as they were written, and every later odeleap must open them."""

from pathlib import Path

import numpy as np
from trained import DT, draw_cells, scipy_step

from odeleap import Forecaster, Status, Surrogate

SAVED = Path(__file__).parent / "saved"


def test_a_surrogate_of_format_1_still_leaps():
    states, parameters = draw_cells(200, np.random.default_rng(0))
    status = np.empty(200, np.int8)
    got = Surrogate.load(SAVED / "format1.leap").step(states, DT, parameters, t=0, status=status)
    assert np.mean(status == Status.LEAPED) > 0.5
    np.testing.assert_allclose(got, scipy_step(states, DT, parameters), atol=0.01)


def test_a_forecaster_of_format_1_still_predicts_a_decay():
    decay = np.exp(-np.array([0.05, 0.15])[:, None, None] * np.arange(7)[:, None])
    got = Forecaster.load(SAVED / "format1.forecaster").predict(decay[:, :4])
    np.testing.assert_allclose(got, decay[:, 6], rtol=0.05)
