"""Running the C and C++ compilers, and skipping a test where there is none."""

import shutil
import subprocess

import pytest

STRICT = ["-Wall", "-Wextra", "-Werror"]


def compile_with(compiler, *arguments, cwd=None):
    if shutil.which(compiler) is None:
        pytest.skip(f"{compiler} is not installed")
    return subprocess.run([compiler, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)


def build(compiler, *arguments, cwd=None):
    """Compile, and fail on any warning."""
    done = compile_with(compiler, *STRICT, *arguments, cwd=cwd)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr[:4000]
