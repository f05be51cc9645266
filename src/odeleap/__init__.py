"""Verified LSTM steppers and a SIMD batch solver for ODE models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from odeleap.errors import (
    FileFormatError,
    InputError,
    ModelError,
    OdeleapError,
    SolverError,
    TrainingError,
    UnsupportedModelError,
)

if TYPE_CHECKING:
    from odeleap.exporters.export import export as export
    from odeleap.kernels.status import Status as Status
    from odeleap.sampling.range_tables import read_ranges as read_ranges
    from odeleap.sampling.recording_files import read_runs as read_runs
    from odeleap.sampling.sweeps.sweep import sweep as sweep
    from odeleap.solver.model import Model as Model
    from odeleap.solver.population import Population as Population
    from odeleap.solver.solver import Solver as Solver
    from odeleap.solver.threads import set_num_threads as set_num_threads
    from odeleap.surrogate.forecaster import Forecaster as Forecaster
    from odeleap.surrogate.surrogate import Surrogate as Surrogate
    from odeleap.training.learn import learn as learn
    from odeleap.training.train import train as train
    from odeleap.verification.report import verify as verify

# Each name is imported on first use, so that `odeleap --help` is quick and stepping never loads PyTorch.
_HOMES = {
    "Forecaster": "surrogate.forecaster",
    "Model": "solver.model",
    "Population": "solver.population",
    "Solver": "solver.solver",
    "Status": "kernels.status",
    "Surrogate": "surrogate.surrogate",
    "export": "exporters.export",
    "learn": "training.learn",
    "read_ranges": "sampling.range_tables",
    "read_runs": "sampling.recording_files",
    "set_num_threads": "solver.threads",
    "sweep": "sampling.sweeps.sweep",
    "train": "training.train",
    "verify": "verification.report",
}

__all__ = [
    "FileFormatError",
    "InputError",
    "ModelError",
    "OdeleapError",
    "SolverError",
    "TrainingError",
    "UnsupportedModelError",
    *_HOMES,
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"odeleap has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"odeleap.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
