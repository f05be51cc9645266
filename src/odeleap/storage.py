"""Writing a file so that it appears whole or not at all."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from odeleap.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same suffix. It becomes `path` if the block ends without an error."""
    target = Path(path).resolve()
    partial = target.with_name(f".{secrets.token_hex(6)}.partial{target.suffix}")
    try:
        yield partial
        partial.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place, or make room there.") from error
    finally:
        if partial.exists():
            partial.unlink()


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
