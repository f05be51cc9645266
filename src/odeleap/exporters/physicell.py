"""The PhysiCell export: one header that holds the C library and the add-on round it."""

from odeleap.errors import InputError
from odeleap.exporters.library import Library
from odeleap.exporters.text import render
from odeleap.solver.arguments import as_number
from odeleap.solver.model import Model

# A model that states no unit is taken to count minutes, as PhysiCell's libRoadRunner add-on takes every model to.
_IN_ONE_MINUTE = {"ms": 60_000, "s": 60, "min": 1, "h": 1 / 60, "d": 1 / 1440, "": 1}


def physicell_files(library: Library, time_scale: float | None) -> dict[str, str]:
    model = library.stepper.model
    scale = checked_time_scale(model, time_scale)
    fixed = [name for name in model.parameters if name not in library.varied]
    source = render("physicell/addon.h", time_scale=scale, fixed=fixed, **library.context(["f64"]))
    return {f"{library.name}_physicell.h": source}


def checked_time_scale(model: Model, time_scale: float | None) -> float:
    """The model's time in one of PhysiCell's minutes."""
    units = model.equations.time_units
    if time_scale is None and units not in _IN_ONE_MINUTE:
        raise InputError(
            f"{model.name} counts time in {units!r}, and PhysiCell in minutes. "
            "Say how many of those make a minute with time_scale (--time-scale)."
        )
    scale = as_number(_IN_ONE_MINUTE[units] if time_scale is None else time_scale, "time_scale")
    if scale <= 0:
        raise InputError(f"time_scale is the model's time in one minute, such as 60 for seconds, not {scale:g}.")
    return scale
