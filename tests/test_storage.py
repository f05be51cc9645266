"""Replacing a file that another program holds open, as Windows refuses to."""

from pathlib import Path

import pytest

from odeleap import storage
from odeleap.errors import InputError


@pytest.fixture
def overwrite(tmp_path, monkeypatch):
    (tmp_path / "file").write_text("old")
    monkeypatch.setattr(storage, "_PAUSES", (0, 0))
    replace = Path.replace

    def overwrite(refusals):
        left = iter(range(refusals))

        def refusing(self, target):
            if next(left, None) is not None:
                raise PermissionError(13, "Access is denied")
            return replace(self, target)

        monkeypatch.setattr(Path, "replace", refusing)
        with storage.replacing(tmp_path / "file") as partial:
            partial.write_text("new")

    return overwrite


@pytest.mark.parametrize("refusals", [0, 1, 2])
def test_a_file_that_is_open_for_a_moment_is_replaced(overwrite, tmp_path, refusals):
    overwrite(refusals)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]


def test_a_file_that_stays_open_is_kept_and_named(overwrite, tmp_path):
    with pytest.raises(InputError, match=r"file: Access is denied.*close any program that has it open"):
        overwrite(refusals=3)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
