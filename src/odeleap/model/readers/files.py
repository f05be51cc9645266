"""A model file's text."""

from pathlib import Path

from odeleap.errors import ModelError
from odeleap.model.validation import FILE_SIZE


def read_text(path: Path) -> str:
    try:
        FILE_SIZE.enforce(path.stat().st_size, path.name)
        # Ids are ASCII, so a byte that is not UTF-8 can only spoil a comment or a label.
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}.") from None
