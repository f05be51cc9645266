"""Writing an export's files, all or none, without harming anybody else's."""

import hashlib
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from odeleap.errors import InputError
from odeleap.storage import PathLike, replacing


def write_all(folder: PathLike, sources: Mapping[str, str], overwrite: bool) -> list[Path]:
    texts = {Path(folder) / name: source.encode() for name, source in sources.items()}
    try:
        for path in texts:
            if path.is_dir():
                raise InputError(f"{path} is a folder. Move it, or export under another name.")
            if not overwrite and (path.is_symlink() or path.exists()) and not _is_untouched_export(path):
                raise InputError(
                    f"{path} exists, and odeleap did not write it as it is now. Choose another folder or name, "
                    "or pass overwrite=True (--overwrite)."
                )
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot export into {folder}: {error.strerror}. Choose another folder.") from error
    with ExitStack() as stack:
        for path, text in texts.items():
            stack.enter_context(replacing(path)).write_bytes(_stamp(text) + b"\n" + text)
    return list(texts)


def _stamp(text: bytes) -> bytes:
    return f"/* Written by odeleap export. Checksum of the rest: {hashlib.sha256(text).hexdigest()[:16]} */".encode()


def _is_untouched_export(path: Path) -> bool:
    if not path.is_file():
        return False
    first_line, _, text = path.read_bytes().replace(b"\r\n", b"\n").partition(b"\n")
    return first_line == _stamp(text)
