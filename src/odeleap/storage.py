"""Writing a file so that it appears whole or not at all."""

import json
import os
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from odeleap.errors import InputError

PathLike = str | os.PathLike[str]

# Windows replaces no file that is open, and a virus scanner opens each new one for a moment. So try for about a second.
_PAUSES = (0.01, 0.03, 0.1, 0.3, 0.6) if sys.platform == "win32" else ()


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same suffix. It becomes `path` if the block ends without an error."""
    target = Path(path).resolve()
    partial = target.with_name(f".{secrets.token_hex(6)}.partial{target.suffix}")
    try:
        yield partial
        _replace(partial, target)
    except OSError as error:
        remedy = "close any program that has it open" if isinstance(error, PermissionError) else "make room there"
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place, or {remedy}.") from error
    finally:
        if partial.exists():
            partial.unlink()


def _replace(partial: Path, target: Path) -> None:
    for pause in _PAUSES:
        try:
            partial.replace(target)
            return
        except PermissionError:
            time.sleep(pause)
    partial.replace(target)


def require_writable(path: PathLike) -> None:
    """Fail now, and not after the long job whose result is to go there."""
    target = Path(path).resolve()
    if target.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if not os.access(target.parent, os.W_OK) or not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: its folder is missing or read-only. Create it, or choose another.")


def strict_json(data: Any) -> Any:
    """Return a copy that any JSON parser reads: "Infinity", "-Infinity" and "NaN" become text, which `float` undoes."""
    return json.loads(json.dumps(data), parse_constant=str)
