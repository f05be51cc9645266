"""Tables of measurements, and how they read."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field

type Row = dict[str, str | float]  # NaN: not measured


@dataclass(frozen=True)
class Point:
    """One setting of one stepper on one case."""

    case: str
    stepper: str
    setting: str
    error: float
    seconds: float  # for one cell and step


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[Row]
    notes: list[str] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)  # every setting that was tried

    def markdown(self) -> str:
        header = list(dict.fromkeys(name for row in self.rows for name in row))
        body = [[_text(row.get(name, "")) for name in header] for row in self.rows]
        lines = [f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *body)] if body else []
        return "\n\n".join(filter(None, [f"## {self.title}", "\n".join(lines), *self.notes])) + "\n"


def mean_ratios(rows: list[Row], columns: Iterable[str]) -> list[str]:
    notes = []
    for column in columns:
        ratios = [ratio for row in rows if math.isfinite(ratio := float(row.get(column, math.nan)))]
        if ratios:
            mean = _text(statistics.geometric_mean(ratios))
            notes.append(f"{column}: geometric mean {mean} over {len(ratios)} of {len(rows)}.")
    return notes


def _text(value: str | float) -> str:
    if isinstance(value, str):
        return value
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
