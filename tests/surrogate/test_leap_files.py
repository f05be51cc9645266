"""A .leap file gives the same steps back, or a clear refusal."""

import functools
import json
import operator
import pickle
import subprocess
import sys

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from trained import DT, draw_cells

from odeleap import FileFormatError, InputError, Surrogate
from odeleap.data import container

STATES, PARAMETERS = draw_cells(40, np.random.default_rng(0))


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    return tmp_path_factory.mktemp("copies") / "a cópy.leap"


def parts_of(path):
    with safetensors.safe_open(path, "numpy") as file:
        return file.metadata(), safetensors.numpy.load_file(path)


def test_saved_and_pickled_surrogates_take_the_same_steps(enzyme_surrogate, enzyme_file):
    expected = enzyme_surrogate.step(STATES, DT, PARAMETERS)
    for again in (Surrogate.load(enzyme_file), pickle.loads(pickle.dumps(enzyme_surrogate))):
        np.testing.assert_array_equal(again.step(STATES, DT, PARAMETERS), expected)
        assert again.job == enzyme_surrogate.job


def test_loading_and_stepping_never_import_pytorch(enzyme_file):
    code = """if True:
        import sys, numpy, odeleap
        surrogate, status = odeleap.Surrogate.load(sys.argv[1]), numpy.empty(2, "int8")
        surrogate.step([[1, 1, 0, 0], [5, 5, 5, 5]], surrogate.dt, status=status)
        print(status.tolist(), "torch" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", code, enzyme_file], text=True) == "[1, 0] False\n"


@given(st.floats(0, 1, exclude_max=True))
def test_a_truncated_file_is_refused(enzyme_file, copy, share):
    whole = enzyme_file.read_bytes()
    copy.write_bytes(whole[: min(int(share * len(whole)), len(whole) - 1)])
    with pytest.raises(FileFormatError, match="damaged"):
        Surrogate.load(copy)


def test_any_flipped_bit_is_refused(enzyme_file, copy):
    whole, random = enzyme_file.read_bytes(), np.random.default_rng(0)
    header_end = 8 + int.from_bytes(whole[:8], "little")
    for place in [*range(120), *range(header_end - 200, header_end), *random.integers(len(whole), size=300)]:
        altered = bytearray(whole)
        altered[place] ^= 1 << int(random.integers(8))
        copy.write_bytes(altered)
        with pytest.raises(FileFormatError):
            Surrogate.load(copy)


@pytest.mark.parametrize(
    ("change", "message"), [({"version": "99"}, "Upgrade odeleap"), ({"odeleap": "forecaster"}, "holds a 'forecaster'")]
)
def test_a_newer_file_or_another_kind_says_so(enzyme_file, copy, change, message):
    metadata, arrays = parts_of(enzyme_file)
    safetensors.numpy.save_file(arrays, copy, metadata | change)
    with pytest.raises(FileFormatError, match=message):
        Surrogate.load(copy)


def test_a_pickle_is_refused_unread(copy, capsys):
    class Talker:
        def __reduce__(self):
            return print, ("unpickled",)

    copy.write_bytes(pickle.dumps(Talker()))
    with pytest.raises(FileFormatError, match="not an odeleap surrogate"):
        Surrogate.load(copy)
    assert capsys.readouterr().out == ""


def places_in(data, path=()):
    children = data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ()
    return [place for key, child in children for place in [(*path, key), *places_in(child, (*path, key))]]


@settings(max_examples=120)
@given(st.data())
def test_an_edit_with_a_good_checksum_is_refused_or_steps_safely(enzyme_file, copy, draws):
    """As another program might write it. The kernels trust what loading lets through."""
    metadata, arrays = parts_of(enzyme_file)
    data = json.loads(metadata["data"])
    *path, key = draws.draw(st.sampled_from(places_in({name: data[name] for name in ("job", "network")})))
    parent = functools.reduce(operator.getitem, path, data)
    parent[key] = draws.draw(st.sampled_from([None, [], {}, "x", "S", -1, 0, 10**12, float("nan"), float("inf")]))
    container.save(copy, "surrogate", data, arrays)
    try:
        loaded = Surrogate.load(copy)
    except FileFormatError:
        return
    assert np.isfinite(loaded.step(STATES, DT, PARAMETERS)).all()


def test_too_few_weights_are_refused(enzyme_file, copy):
    metadata, arrays = parts_of(enzyme_file)
    container.save(copy, "surrogate", json.loads(metadata["data"]), {"weights": arrays["weights"][:-1]})
    with pytest.raises(FileFormatError, match="does not fit"):
        Surrogate.load(copy)


def test_a_missing_place_is_named_and_nothing_is_left_behind(enzyme_surrogate, tmp_path):
    with pytest.raises(FileFormatError, match="no file"):
        Surrogate.load(tmp_path / "absent.leap")
    (tmp_path / "folder").mkdir()
    for path in (tmp_path / "absent" / "x.leap", tmp_path / "folder"):
        with pytest.raises(InputError, match="Cannot write"):
            enzyme_surrogate.save(path)
    assert [path.name for path in tmp_path.rglob("*")] == ["folder"]
