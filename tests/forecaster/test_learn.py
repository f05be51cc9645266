import pickle
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
import xarray
from default_dtype import default_dtype

import odeleap
from odeleap import FileFormatError, InputError
from odeleap.data import container, recordings
from odeleap.forecaster.windows import Windows
from odeleap.training import clock

HISTORY, LOOKAHEAD, NAMES = 5, 6, ["swing", "pool", "constant"]


def waves(count, seed, samples=48):
    """A tiny signed variable, a huge positive one and a constant. Frequency and decay differ, and are not told."""
    frequency, decay, phase = (
        np.random.default_rng(seed).uniform([0.2, 0.02, 0], [0.4, 0.1, 6], (count, 3)).T[..., None]
    )
    t = np.arange(samples)
    return np.stack([1e-9 * np.sin(frequency * t + phase), 1e7 * np.exp(-decay * t), 0 * (t + phase) + 0.1], axis=2)


def labelled(runs, interval=0.5):
    coordinates = {"time": interval * np.arange(runs.shape[1]), "variable": NAMES}
    return xarray.DataArray(runs, coordinates, dims=("cell", "time", "variable"))


@pytest.fixture(scope="module", autouse=True)
def _stopped_clock():
    """So that each training takes its planned steps, however busy the machine is."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(clock, "perf_counter", lambda: 0.0)
        yield


@pytest.fixture(scope="module")
def forecaster(_stopped_clock):
    runs = [run[: 36 + k % 13] for k, run in enumerate(labelled(waves(120, 0)))]
    return odeleap.learn(runs, LOOKAHEAD, HISTORY, budget=2.5, hidden=16)


def test_history_reveals_hidden_parameters_at_any_scale(forecaster):
    fresh = waves(200, 1)
    truth = fresh[:, HISTORY - 1 + LOOKAHEAD]
    miss = abs(forecaster.predict(fresh[:, :HISTORY]) - truth).mean(axis=0)
    assert (miss[:2] < 0.05 * abs(fresh[:, HISTORY - 1] - truth).mean(axis=0)[:2]).all()
    assert miss[2] == 0


def test_the_report_compares_with_both_baselines_on_held_out_runs(forecaster):
    report, fresh = forecaster.report, waves(500, 2, samples=42)
    assert report.runs == {"training": 96, "validation": 12, "test": 12}
    last, earlier, truth = fresh[:, 4:-6, 0], fresh[:, 3:-7, 0], fresh[:, 10:, 0]
    errors = report.at_lookahead.errors
    assert errors["no change"][0] == pytest.approx(abs(last - truth).mean(), rel=0.15)
    assert errors["linear"][0] == pytest.approx(abs(last + 6 * (last - earlier) - truth).mean(), rel=0.3)
    assert report.at_lookahead.overall() < 0.1 * report.at_lookahead.overall("linear")
    assert report.continued.ahead == 24
    assert "does not beat" not in str(report)


def test_a_run_is_continued_past_the_lookahead(forecaster):
    fresh = waves(100, 3)
    continued, truth = forecaster.extend(fresh[:, :HISTORY], 20), fresh[:, HISTORY : HISTORY + 20]
    np.testing.assert_allclose(continued[:, LOOKAHEAD - 1], forecaster.predict(fresh[:, :HISTORY]), rtol=1e-5)
    np.testing.assert_allclose(continued[:, 2 * LOOKAHEAD - 1], forecaster.predict(continued[:, :LOOKAHEAD]), rtol=1e-5)
    assert abs(continued - truth)[..., 0].mean() < 0.25 * abs(truth[..., 0]).mean()
    assert continued[..., 1].min() >= 0


def test_windows_never_span_two_runs():
    windows = Windows([np.full((length, 1), length) for length in (6, 9, 7)], history=3)
    ends = windows.ends(3)
    assert len(ends) == 1 + 4 + 2
    assert (windows.values[windows.past(ends)] == windows.values[windows.future(ends, 3)]).all()


def test_labelled_input_is_matched_by_name_and_checked_for_its_interval(forecaster):
    recent = waves(4, 4)[:, :9]
    shuffled = labelled(recent).sel(variable=NAMES[::-1]).transpose("variable", "cell", "time")
    np.testing.assert_array_equal(forecaster.predict(shuffled), forecaster.predict(recent[:, -HISTORY:]))
    with pytest.raises(InputError, match=r"2 apart.*0\.5 apart"):
        forecaster.predict(labelled(recent, interval=2))


def test_predictions_keep_the_dtype_and_refuse_bad_input(forecaster):
    recent = waves(3, 5)[:, :HISTORY]
    assert forecaster.predict(recent.astype(np.float32)).dtype == np.float32
    assert forecaster.predict(recent[:0]).shape == (0, 3)
    with pytest.raises(InputError, match=r"must be \(cells, 5, 3\)"):
        forecaster.predict(recent[:, 1:])
    recent[2, 1, 0] = np.nan
    with pytest.raises(InputError, match=r"recent\[2, 1, 0\] is nan"):
        forecaster.predict(recent)


def test_a_saved_forecaster_predicts_the_same_without_pytorch(forecaster, tmp_path):
    recent, path = waves(40, 6)[:, :HISTORY], tmp_path / "waves.forecaster"
    forecaster.save(path)
    for copy in (odeleap.Forecaster.load(path), pickle.loads(pickle.dumps(forecaster))):
        np.testing.assert_array_equal(copy.extend(recent, 9), forecaster.extend(recent, 9))
        assert (copy.variables, copy.interval, copy.report) == (tuple(NAMES), 0.5, forecaster.report)
    script = "import sys, odeleap; odeleap.Forecaster.load(sys.argv[1]).predict([[[0, 1, 2]] * 5]); print(*sys.modules)"
    assert "torch" not in subprocess.check_output([sys.executable, "-c", script, path], text=True).split()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data, arrays: data.update(history=10**9),
        lambda data, arrays: data.update(variables=["one"]),
        lambda data, arrays: arrays.update(head=arrays["head"][:-1]),
        lambda data, arrays: arrays.update(gates=arrays["gates"][:, 1:].copy()),
        lambda data, arrays: arrays.update(knee=0 * arrays["knee"]),
        lambda data, arrays: arrays.pop("reach"),
    ],
)
def test_a_file_whose_sizes_disagree_is_refused(forecaster, tmp_path, spoil):
    path = tmp_path / "spoiled.forecaster"
    forecaster.save(path)
    data, arrays = container.load(path, "forecaster", lambda *parts: parts)
    spoil(data, arrays)
    container.save(path, "forecaster", data, arrays)
    with pytest.raises(FileFormatError, match="damaged"):
        odeleap.Forecaster.load(path)


def test_one_sample_of_history_is_repeatable_and_short_runs_are_named():
    runs = [*waves(20, 7, samples=12), waves(1, 8, samples=2)[0]]
    with pytest.warns(UserWarning, match=r"not used \(1\): run 20"):
        first, second = (odeleap.learn(runs, 2, history=1, budget=1, hidden=4) for _ in range(2))
    recent = waves(5, 9)[:, :1]
    np.testing.assert_array_equal(first.extend(recent, 5), second.extend(recent, 5))
    errors = first.report.at_lookahead.errors
    assert errors["forecaster"][1] < errors["no change"][1]


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16])
def test_pytorchs_default_dtype_changes_nothing_and_is_left_alone(dtype):
    runs, seen = waves(20, 7, samples=12), set()
    usual = odeleap.learn(runs, 2, 3, budget=1, hidden=4)
    with default_dtype(dtype):
        got = odeleap.learn(runs, 2, 3, budget=1, hidden=4, progress=lambda *_: seen.add(torch.get_default_dtype()))
        assert seen == {torch.get_default_dtype()} == {dtype}
    np.testing.assert_array_equal(got.extend(runs, 5), usual.extend(runs, 5))


def test_the_budget_limits_the_runs_that_are_prepared_but_not_those_that_are_checked(monkeypatch):
    runs, made, make = np.tile(waves(100, 11, samples=8), (2000, 1, 1)), [], recordings.Run
    monkeypatch.setattr(recordings, "Run", lambda *parts: made.append(1) or make(*parts))
    report = odeleap.learn(runs, 2, history=3, budget=1, hidden=4).report
    assert (sum(report.runs.values()), len(made) < 25_000) == (200_000, True)
    assert f"no time for {report.runs['spare']:,} more runs" in str(report)
    runs[[199_998, 199_999], [6, 0], 1] = np.inf
    with pytest.raises(InputError, match="run 199998, row 6: pool is inf"):
        odeleap.learn(labelled(runs).transpose("time", "variable", "cell"), 2, budget=1)


def test_a_stretch_stands_for_a_very_long_run():
    report = odeleap.learn(waves(4, 12, samples=200_000), 2, history=3, budget=1, hidden=4).report
    assert report.runs == {"training": 2, "validation": 1, "test": 1}


def test_ctrl_c_still_gives_a_tested_forecaster():
    interrupts = [signal.SIGINT]

    def progress(stage, share):
        if share > 0.002 and interrupts:
            signal.raise_signal(interrupts.pop())

    forecaster = odeleap.learn(waves(20, 10), 2, history=3, budget=100, hidden=4, progress=progress)
    assert forecaster.report.steps < 1000
    assert forecaster.report.at_lookahead.overall() < forecaster.report.at_lookahead.overall("no change")


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        (waves(2, 0), "needs 3 runs"),
        (waves(5, 0, samples=10), "the longest has 10"),
        (waves(5, 0)[0], r"\(runs, time, variables\)"),
        ([*waves(3, 0), waves(1, 0)[0, :, :2]], "run 3 has"),
        (np.where(np.arange(48)[:, None] == 7, np.nan, waves(5, 0)), "run 0, row 7: x1 is nan"),
        (np.ma.masked_less(waves(5, 0), 0), "x1 is nan"),
        (labelled(waves(5, 0)).drop_isel(time=9), "row 9: the time goes from 4 to 5"),
        (np.ones((5, 30, 2)), "nothing to learn"),
    ],
)
def test_runs_that_cannot_be_learned_get_a_reason(runs, message):
    with pytest.raises(InputError, match=message):
        odeleap.learn(runs, LOOKAHEAD, HISTORY, budget=1)
