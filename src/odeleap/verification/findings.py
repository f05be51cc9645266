"""What a verification found, as plain values."""

from dataclasses import dataclass
from typing import Any

from odeleap.scenarios.job import PROMISED_HORIZONS

LONG_RUN = f"{PROMISED_HORIZONS} horizons"  # one of the trials in `outside`
_AS_FAST = 1.15  # a smaller gain than this is within the noise of a timing


@dataclass(frozen=True, repr=False)
class Findings:
    """Errors are those of docs/accuracy.md; times are seconds for one cell and step, in a large float32 batch."""

    model: str
    time_units: str
    job: dict[str, Any]
    cells: int  # those that the model itself could finish
    error: float
    worst: float
    no_change: float
    no_change_worst: float
    outside: dict[str, float]  # the error in each trial that is unlike the training
    leaped: float
    why_solved: dict[str, float]  # the share of the steps that each reason sent to the solver, the largest first
    latest: float  # the time after which the solver takes every step
    failed: float  # the share of the cells in which the model itself fails
    failed_within: dict[str, list[float]]  # intervals that hold all of those cells
    seconds: float
    solver_seconds: float  # at the loosest rtol that keeps the tolerance on ordinary cells
    solver_rtol: float
    threads: int
    training: dict[str, Any]  # "curve", "seconds", "interrupted" and "cut_short", as far as they are known
    evidence: dict[str, Any]  # what the page draws

    @property
    def tolerance(self) -> float:
        return self.job["tolerance"]

    @property
    def kept(self) -> bool:
        return all(error <= self.tolerance for error in (self.error, *self.outside.values()))

    @property
    def speed_up(self) -> float:
        return self.solver_seconds / self.seconds

    @property
    def verdict(self) -> str:
        """One of "promise broken", "use the solver" and "use the surrogate"."""
        if not self.kept:
            return "promise broken"
        return "use the surrogate" if self.leaped > 0 and self.speed_up > _AS_FAST else "use the solver"

    @property
    def break_even(self) -> float | None:
        """After how many cell steps the time saved equals the time that training took. None if never, or unknown."""
        if self.verdict != "use the surrogate" or "seconds" not in self.training:
            return None
        return self.training["seconds"] / (self.solver_seconds - self.seconds)
