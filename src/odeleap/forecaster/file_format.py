"""The `.forecaster` file, as docs/format.md describes it. Users' files hold every key here, so none may change."""

from typing import Any, NamedTuple

import numpy as np

from odeleap.data import container
from odeleap.forecaster.recurrence import Recurrence, require_sizes
from odeleap.forecaster.report import ForecastReport, Score
from odeleap.forecaster.scaling import FEATURES, Scaling
from odeleap.stepping.arguments import Floats, as_count, as_number
from odeleap.storage import PathLike

_KIND = "forecaster"


class Contents(NamedTuple):
    variables: tuple[str, ...]
    history: int
    interval: float | None
    scaling: Scaling
    gates: Floats
    head: Floats
    report: ForecastReport | None


def save(path: PathLike, contents: Contents) -> None:
    data = {
        "variables": contents.variables,
        "history": contents.history,
        "interval": contents.interval,
        "report": _report_to_data(contents.report) if contents.report else None,
    }
    arrays = {
        "gates": contents.gates,
        "head": contents.head,
        "knee": contents.scaling.knee,
        "centre": contents.scaling.centre,
        "spreads": contents.scaling.spreads,
        "reach": contents.scaling.reach,
        "floor": contents.scaling.floor,
    }
    container.save(path, _KIND, data, arrays)


def load(path: PathLike) -> Contents:
    return container.load(path, _KIND, _contents_from)


def _contents_from(data: dict[str, Any], arrays: dict[str, Floats]) -> Contents:
    contents = Contents(
        variables=tuple(map(str, data["variables"])),
        history=as_count(data["history"], "history", lowest=1),
        interval=None if data["interval"] is None else as_number(data["interval"], "interval", lowest=1e-300),
        scaling=Scaling(
            knee=arrays["knee"].astype(np.float64),
            centre=arrays["centre"].astype(np.float64),
            spreads=arrays["spreads"].astype(np.float64),
            reach=arrays["reach"].astype(np.float64),
            floor=arrays["floor"].astype(np.float64),
        ),
        gates=arrays["gates"],
        head=arrays["head"],
        report=_report_from(data["report"]) if data["report"] else None,
    )
    _check(contents)
    return contents


def _report_to_data(report: ForecastReport) -> dict[str, Any]:
    return {
        "variables": report.variables,
        "runs": report.runs,
        "too_short": report.too_short,
        "at_lookahead": _score_to_data(report.at_lookahead),
        "continued": _score_to_data(report.continued) if report.continued else None,
        "steps": report.steps,
        "seconds": report.seconds,
    }


def _report_from(data: dict[str, Any]) -> ForecastReport:
    return ForecastReport(
        variables=data["variables"],
        runs=data["runs"],
        too_short=data["too_short"],
        at_lookahead=_score_from(data["at_lookahead"]),
        continued=_score_from(data["continued"]) if data["continued"] else None,
        steps=data["steps"],
        seconds=data["seconds"],
    )


def _score_to_data(score: Score) -> dict[str, Any]:
    return {"ahead": score.ahead, "windows": score.windows, "errors": score.errors, "deviations": score.deviations}


def _score_from(data: dict[str, Any]) -> Score:
    return Score(data["ahead"], data["windows"], data["errors"], data["deviations"])


def _check(contents: Contents) -> None:
    """The kernel trusts these sizes, so each is checked."""
    scaling, variables = contents.scaling, len(contents.variables)
    scaling.check()
    require_sizes(contents.history, len(scaling.reach), variables)
    recipe = Recurrence(contents.history, contents.gates, contents.head).recipe
    if (len(scaling.knee), recipe.inputs, recipe.outputs) != (variables, FEATURES * variables, scaling.reach.size):
        raise ValueError("its network does not fit its variables")
