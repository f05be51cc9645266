"""Files of each format version stay as they were written, and every later odeleap must open them."""

from pathlib import Path

import numpy as np
from saved_files import written

from odeleap import Forecaster

SAVED = Path(__file__).parent / "saved"


def test_a_forecaster_of_format_1_still_predicts_a_decay():
    decay = np.exp(-np.array([0.05, 0.15])[:, None, None] * np.arange(7)[:, None])
    got = Forecaster.load(SAVED / "format1.forecaster").predict(decay[:, :4])
    np.testing.assert_allclose(got, decay[:, 6], rtol=0.05)


def test_what_is_written_is_format_1(tmp_path):
    Forecaster.load(SAVED / "format1.forecaster").save(tmp_path / "again.forecaster")
    assert written(tmp_path / "again.forecaster") == written(SAVED / "format1.forecaster")
