"""Files of each format version stay as they were written, and every later odeleap must open them."""

from pathlib import Path

import numpy as np
from trained import DT, draw_cells, scipy_step

from odeleap import Status, Surrogate

SAVED = Path(__file__).parent / "saved"


def test_a_surrogate_of_format_1_still_leaps():
    states, parameters = draw_cells(200, np.random.default_rng(0))
    status = np.empty(200, np.int8)
    got = Surrogate.load(SAVED / "format1.leap").step(states, DT, parameters, t=0, status=status)
    assert np.mean(status == Status.LEAPED) > 0.5
    np.testing.assert_allclose(got, scipy_step(states, DT, parameters), atol=0.01)
