import numpy as np
import pytest

import odeleap
from odeleap import InputError

RUNS = np.arange(24.0).reshape(3, 4, 2) ** 2
TIMES = 0.25 * np.arange(4)
MATRICES = [np.column_stack([TIMES, run]) for run in RUNS]


def read(tmp_path, text, **options):
    (tmp_path / "runs.csv").write_text(text)
    return odeleap.read_runs(tmp_path / "runs.csv", **options)


def values(recorded):
    return [run.values.tolist() for run in recorded.runs]


def test_a_folder_of_matrices_with_the_time_first(tmp_path):
    np.savetxt(tmp_path / "a.txt", MATRICES[0])
    np.savetxt(tmp_path / "b.csv", MATRICES[1], delimiter=",")
    np.save(tmp_path / "c.npy", MATRICES[2])
    (tmp_path / "README.md").write_text("remarks")
    recorded = odeleap.read_runs(tmp_path)
    assert (values(recorded), recorded.variables, recorded.interval) == (RUNS.tolist(), ("x1", "x2"), 0.25)
    assert "README.md" in recorded.notes[0]
    with pytest.raises(InputError, match="given twice"):
        odeleap.read_runs([tmp_path, tmp_path / "a.txt"])


def test_files_are_matched_by_their_columns_names(tmp_path):
    (tmp_path / "a.csv").write_text("time,x,T\n0,1,2\n1,3,4\n")
    (tmp_path / "b.csv").write_text("T,time,x\n6,0,5\n8,1,7\n")
    assert values(odeleap.read_runs(tmp_path)) == [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]


def test_a_long_table_with_interleaved_runs_of_different_lengths(tmp_path):
    recorded = read(tmp_path, "Cell;Time (min);x;remark\nb;0;1,5;\na;3;7;ok\nb;0,5;2;\na;3,5;8;\nb;1;3;\n")
    assert values(recorded) == [[[1.5], [2], [3]], [[7], [8]]]
    assert ([run.label for run in recorded.runs], recorded.interval) == (["b", "a"], 0.5)
    assert "'remark' holds no numbers" in recorded.notes[0]


def test_unusual_columns_can_be_named(tmp_path):
    text = "well,frame,x,y\nA,1,5,\nA,2,6,1\n"
    assert values(read(tmp_path, text, time="frame", run="well", variables=["x"])) == [[[5], [6]]]
    assert values(read(tmp_path, "1,2\n0,3\n", time=False)) == [[[1, 2], [0, 3]]]


def test_numpy_files(tmp_path):
    np.save(tmp_path / "stack.npy", RUNS)
    np.savez(tmp_path / "timed.npz", time=TIMES, runs=RUNS)
    np.savez(tmp_path / "ragged.npz", MATRICES[0], MATRICES[1][:3])
    stack, timed, ragged = (odeleap.read_runs(tmp_path / name) for name in ("stack.npy", "timed.npz", "ragged.npz"))
    assert (values(stack), stack.interval) == (RUNS.tolist(), None)
    assert (values(timed), timed.interval) == (RUNS.tolist(), 0.25)
    assert values(ragged) == [RUNS[0].tolist(), RUNS[1, :3].tolist()]


def test_pickles_and_damaged_arrays_are_refused(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([RUNS[0], RUNS[1, :2]], object))
    np.savez(tmp_path / "objects.npz", np.array([{}], object))
    np.savez(tmp_path / "cut.npz", RUNS)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "cut.npz").read_bytes()[:100])
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="damaged, or holds Python objects"):
            odeleap.read_runs(path)


def test_what_a_sweep_writes(tmp_path):
    model = odeleap.Model.load("model m\n x' = -k * x; x = 1; k = 1\nend")
    odeleap.sweep(model, TIMES, table={"k": [1, 2]}, keep="runs", out=tmp_path / "sweep.csv")
    recorded = odeleap.read_runs(tmp_path / "sweep.csv")
    assert recorded.variables == ("x", "k")
    np.testing.assert_allclose(recorded.runs[1].values[:, 0], np.exp(-2 * TIMES), rtol=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,x\n0,1\n1,2\n3,3\n4,4\n", r"runs.csv, line 4: the time goes from 1 to 3, and other samples are 1 apart"),
        ("time,x\n0,1\n1,2\n0,3\n1,4\n", r"runs.csv, line 4: .* must rise.*--run"),
        ("time,x\n0,1\n1,\n2,3\n", r"runs.csv, line 3: x is blank"),
        ("time,x\n0,1\n1,NaN\n2,3\n", r"runs.csv, line 3: x is 'NaN'"),
        ("run,time,x\n1,0,1\n1,1,2\n2,0,1\n2,2,2\n", r"runs.csv, line 5: the samples are 2 apart"),
        ("run,time,x\n1,0,1\n,1,2\n", r"runs.csv, line 3: run is blank"),
        ("run,cell,time,x\n1,1,0,1\n", "Choose one with --run"),
        ("x,y\n0,1\n1,2\n", "no column named time"),
        ("time,x\n0,a\n1,b\n", "no column of numbers"),
    ],
)
def test_a_flaw_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
