"""Files of each format version stay as they were written, and every later odeleap must open them."""

from pathlib import Path

import numpy as np
import pytest
from saved_files import written
from trained import DT, draw_cells, scipy_step

from odeleap import Status, Surrogate
from odeleap.verification.report import Report

SAVED = Path(__file__).parent / "saved"


def test_a_surrogate_of_format_1_still_leaps():
    states, parameters = draw_cells(200, np.random.default_rng(0))
    status = np.empty(200, np.int8)
    got = Surrogate.load(SAVED / "format1.leap").step(states, DT, parameters, t=0, status=status)
    assert np.mean(status == Status.LEAPED) > 0.5
    np.testing.assert_allclose(got, scipy_step(states, DT, parameters), atol=0.01)


@pytest.mark.parametrize(("name", "lasting_rtol"), [("format1.leap", 3e-6), ("format1-oscillator.leap", 3e-8)])
def test_what_is_written_is_format_1_with_its_later_keys(name, lasting_rtol, tmp_path):
    Surrogate.load(SAVED / name).save(tmp_path / name)
    header, data, arrays = written(SAVED / name)
    data["network"].pop("rounded", None)
    data["network"] |= {"horizons": 100, "early_rtol": None}
    data["fallback_rtol"] = lasting_rtol
    assert written(tmp_path / name) == (header, data, arrays)


@pytest.mark.parametrize("name", ["format1.leap", "format1-oscillator.leap"])
def test_a_saved_report_is_written_again_as_it_was(name):
    _, data, _ = written(SAVED / name)
    assert Report.from_data(data["record"]["report"]).to_data() == data["record"]["report"]


def test_a_new_training_records_what_format_1_does(enzyme_file):
    (_, old, _), (_, new, _) = written(SAVED / "format1.leap"), written(enzyme_file)
    assert new["job"] == new["record"]["report"]["job"] == old["job"]
    assert new["record"].keys() == old["record"].keys()
    assert new["record"]["report"]["evidence"].keys() == old["record"]["report"]["evidence"].keys()
