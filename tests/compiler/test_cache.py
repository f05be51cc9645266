"""The kernel cache is only a shortcut: no state of it changes an answer."""

import math
import platform
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trained import DT, draw_cells

from odeleap import Model, Solver
from odeleap.compiler import cache
from odeleap.compiler.native import Target, compile_program, host
from odeleap.kernels.batch import Layout
from odeleap.kernels.descent.rollout import RolloutKernel


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ODELEAP_CACHE_DIR", str(tmp_path_factory.mktemp("cache") / "kernels"))
        yield cache.cache_folder()


def compilations(rate=1):
    """Step a model as a new process would, check the answer, and return how many kernels that compiled."""
    compiled = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cache, "_slot", cache._Slot)  # forgets what is in memory
        patch.setattr(cache, "compile_program", lambda *all: compiled.append(all) or compile_program(*all))
        got = Solver(Model.from_function(lambda t, y: [-rate * y[0]], [1]), method="cash-karp").step([[1]], 1)
    assert got[0, 0] == pytest.approx(math.exp(-rate), rel=1e-5)
    return len(compiled)


def only_kernel(folder, rate=1):
    shutil.rmtree(folder, ignore_errors=True)
    assert compilations(rate) == 1
    [path] = folder.iterdir()
    return path


def test_a_kernel_is_compiled_once_for_each_model(folder):
    only_kernel(folder)
    assert [compilations(), compilations(rate=2), compilations(rate=2)] == [0, 1, 0]


@settings(max_examples=8)
@given(st.floats(0, 0.999), st.booleans())
def test_a_damaged_kernel_is_replaced(folder, share, truncated):
    path = only_kernel(folder)
    stored = bytearray(path.read_bytes())
    place = int(share * len(stored))
    stored[place] ^= 0x10
    path.write_bytes(stored[:place] if truncated else stored)
    assert [compilations(), compilations()] == [1, 0]


@pytest.mark.parametrize("changed", ["model/formulas.py", "elsewhere/new.py"])
def test_a_change_anywhere_in_the_package_gives_new_kernels(changed, tmp_path, monkeypatch):
    package = shutil.copytree(Path(cache.__file__).parents[1], tmp_path / "odeleap")
    monkeypatch.setattr(cache, "__file__", package / "compiler" / "cache.py")
    before = cache._source_digest.__wrapped__()
    (package / changed).parent.mkdir(exist_ok=True)
    (package / changed).write_text("changed = True")
    assert cache._source_digest.__wrapped__() != before


def test_another_models_kernel_under_this_name_is_not_used(folder):
    other = only_kernel(folder, rate=2).read_bytes()
    only_kernel(folder).write_bytes(other)
    assert compilations() == 1


def test_another_processors_kernel_is_not_used(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(cache, "host", lambda: replace(host(), cpu="generic"))
        only_kernel(folder)
    assert compilations() == 1


def test_a_cache_that_cannot_be_written_is_harmless(folder, monkeypatch):
    """A folder in the kernel's place, and a file in the folder's, stop even the administrator."""
    path = only_kernel(folder)
    path.unlink()
    folder.chmod(0o500)
    assert compilations() == 1
    folder.chmod(0o700)
    path.unlink(missing_ok=True)
    path.mkdir()
    assert [compilations(), compilations()] == [1, 1]
    (folder / "file").touch()
    monkeypatch.setenv("ODELEAP_CACHE_DIR", str(folder / "file"))
    assert [compilations(), compilations()] == [1, 1]


STEP_IN_A_NEW_PROCESS = """if True:
    import sys, numpy, odeleap
    surrogate, states = odeleap.Surrogate.load(sys.argv[1]), numpy.load(sys.argv[2])
    print("ready", flush=True)
    sys.stdin.read()
    numpy.save(sys.argv[3], surrogate.step(states, surrogate.dt))"""


def in_new_processes(count, file, tmp_path):
    states, _ = draw_cells(100, np.random.default_rng(0))
    states[::3] *= 3
    np.save(tmp_path / "states.npy", states)
    results = [tmp_path / f"{k}.npy" for k in range(count)]
    command = [sys.executable, "-c", STEP_IN_A_NEW_PROCESS, file, tmp_path / "states.npy"]
    processes = [subprocess.Popen([*command, one], stdin=subprocess.PIPE, stdout=subprocess.PIPE) for one in results]
    assert all(process.stdout.readline() for process in processes)
    for process in processes:
        process.stdin.close()
    assert [process.wait() for process in processes] == [0] * count
    return states, [np.load(one) for one in results]


def test_two_processes_can_compile_at_once(enzyme_surrogate, enzyme_file, tmp_path, monkeypatch):
    monkeypatch.setenv("ODELEAP_CACHE_DIR", str(tmp_path / "kernels"))
    states, results = in_new_processes(2, enzyme_file, tmp_path)
    np.testing.assert_array_equal(results, [enzyme_surrogate.step(states, DT)] * 2)
    assert not list((tmp_path / "kernels").glob(".*"))


@pytest.mark.skipif(platform.machine() != "x86_64" or host().register_bits < 256, reason="there is no AVX2 here")
def test_avx2_alone_gives_the_same_steps(enzyme_surrogate, enzyme_file, tmp_path, monkeypatch):
    monkeypatch.setenv("ODELEAP_AVX2", "1")
    states, [got] = in_new_processes(1, enzyme_file, tmp_path)
    np.testing.assert_allclose(got, enzyme_surrogate.step(states, DT), atol=1e-5)


def test_every_kind_of_kernel_compiles_for_aarch64(enzyme_surrogate):
    busy = Model.load("x' = sin(time) - x^1.5 * exp(-x); x = 1; at x > 2: x = 1")
    leap = enzyme_surrogate.links(Layout(("k", "light"), "f32"))[0].recipe
    kernels = [(link.recipe, busy.equations) for link in Solver(busy, 1e-3).links(Layout((), "f32"))]
    kernels += [(leap, enzyme_surrogate.model.equations), (RolloutKernel(leap.critic.shape), None)]
    for recipe, equations in kernels:
        lanes = recipe.vectors * (4 if recipe.real == "f32" else 2)
        code = compile_program(recipe.trace(equations), lanes, Target("aarch64-unknown-linux-gnu", "apple-m1", "+neon"))
        assert code.object_file[:4] == b"\x7fELF"
        assert code.object_file[18] == 183  # the number of AArch64 in an ELF header
