import pytest

import odeleap
from odeleap.cli.range_options import gather_ranges
from odeleap.data.range_tables import read_ranges
from odeleap.data.ranges import Range

MODEL = odeleap.Model.load("cyanobacteria")


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "ranges.csv").write_text(text)
        return tmp_path / "ranges.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        "name,low,high,scale\nV_m,0.1,2,log\nA,0,1.5,\n",
        "My ranges\n\nMax;Parameter;Min;Scale\n2;V_m;0,1;LOG\n1,5;A;0;lin\n",
        "V_m 0.1 2 log\nA 0 1.5 lin\n",
        ",lower,upper,scale\nV_m,0.1,2,log10\nA,0,1.5,linear\n",
    ],
)
def test_rows_become_parameters_and_starting_values(saved, text):
    found = read_ranges(saved(text), MODEL)
    assert (found.parameters, found.initial) == ({"V_m": Range(0.1, 2, log=True)}, {"A": Range(0, 1.5)})
    assert not found.notes


def test_petab_fixes_what_is_not_estimated_and_tells_what_it_leaves_out(saved):
    rows = [
        "parameterId\tparameterScale\tlowerBound\tupperBound\tnominalValue\testimate",
        "V_m\tlog10\t1E-03\t100\t\t1",
        "V_B\tlog10\t\t\t0\t0",
        "noise\tlin\t0\tinf\t1\t1",
    ]
    found = read_ranges(saved("\n".join(rows)), MODEL)
    assert found.parameters == {"V_m": Range(0.001, 100, log=True), "V_B": Range(0, 0)}
    assert "noise" in found.notes[0]


def test_typed_ranges_replace_those_of_the_file(saved, capsys):
    file = saved("name,low,high,input,units\nV_m,0,1,yes,lux\nV_B,0,1,yes,lux\nA,0,1,no,nM\n")
    assert gather_ranges(MODEL, file, ["V_B=2:3"], None) == {
        "parameters": {"V_B": (2, 3)},
        "initial": {"A": Range(0, 1)},
        "inputs": {"V_m": Range(0, 1)},
    }
    assert "units" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,low,high\nV_m,0,1\nv_b,0,1\n", "line 3: .*Did you mean 'V_B'"),
        ("name,low,high\nV_m,2,1\n", "line 2: .*reversed"),
        ("name,low,high\nV_m,0,1\nV_m,0,2\n", "line 3: V_m has a range already"),
        ("name,low,high,scale\nV_m,0,1,log\n", "line 2: .*above 0"),
        ("name,low,high,scale\nV_m,0,1,sqrt\n", "line 2: scale is 'sqrt'"),
        ("name,from,to\nV_m,0,1\n", "needs name, low and high"),
        ("name,low,min,high\nV_m,0,0,1\n", "Keep one"),
        ("parameterId,lowerBound,upperBound\nk9,0,1\n", "names no parameter"),
    ],
)
def test_bad_tables_are_refused(saved, text, message):
    with pytest.raises(odeleap.InputError, match=message):
        read_ranges(saved(text), MODEL)
