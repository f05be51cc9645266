"""Writing a report as a page and as JSON."""

import itertools
import json
import os
from pathlib import Path

from odeleap.storage import PathLike, replacing
from odeleap.verification.report import Report
lazy from odeleap.verification.page import render

# Each file opens with its mark, which tells an earlier report from somebody else's file of the same name.
_PAGE_MARK = "<!DOCTYPE html><!-- odeleap report -->"
_JSON_MARK = '{"odeleap": "report",'


def write_page(report: Report, path: PathLike) -> None:
    _write(path, f"{_PAGE_MARK}\n{render(report)}")


def write_json(report: Report, path: PathLike) -> None:
    _write(path, _JSON_MARK + json.dumps(report.to_data(), indent=1).removeprefix("{") + "\n")


def paths_beside(surrogate: Path) -> tuple[Path, Path]:
    """NAME.report.html and NAME.report.json, or NAME.report-2.* and so on while other files have those names."""
    stems = (f"{surrogate.stem}.report{f'-{k}' * (k > 1)}" for k in itertools.count(1))
    pairs = ((surrogate.with_name(f"{stem}.html"), surrogate.with_name(f"{stem}.json")) for stem in stems)
    return next((page, data) for page, data in pairs if _is_free(page, _PAGE_MARK) and _is_free(data, _JSON_MARK))


def _is_free(path: Path, mark: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return not os.path.lexists(path)
    with path.open("rb") as file:
        return file.read(len(mark)) == mark.encode()


def _write(path: PathLike, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="replace")
