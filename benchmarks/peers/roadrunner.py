"""libRoadRunner, stepping one cell after another as a tissue simulator does."""

from contextlib import suppress
from pathlib import Path

import libsbml
import numpy as np
import roadrunner

from benchmarks.peers import MOST_STEPS, Peer
from odeleap import Model
from odeleap.model.readers.antimony import antimony_to_sbml
from odeleap.stepping.arguments import Floats

roadrunner.Logger.disableLogging()


class Runner:
    """The model as libRoadRunner itself reads and compiles it, which all settings share."""

    def __init__(self, model: Model, source: Path) -> None:
        text = source.read_text(encoding="utf-8")
        sbml = text if text.lstrip().startswith("<") else antimony_to_sbml(text, source.name, source.parent)
        self.model, self._document = model, libsbml.readSBMLFromString(sbml)
        options = libsbml.ConversionProperties()
        options.addOption("promoteLocalParameters", True)  # it cannot set local ones
        self._document.convert(options)
        self.instance = roadrunner.RoadRunner(libsbml.writeSBMLToString(self._document))
        self.instance.selections = self.state_ids = [self.id_of(name) for name in model.states]

    def id_of(self, name: str) -> str:
        """To odeleap a species means what it does in formulas, and to libRoadRunner its amount."""
        species = self._document.getModel().getSpecies(name)
        if species is None:
            return name.replace(".", "_")
        return name if species.getHasOnlySubstanceUnits() else f"[{name}]"


class RoadRunner(Peer):
    def __init__(self, runner: Runner, method: str, atol_share: float, rtol: float) -> None:
        super().__init__(runner.model)
        self._runner = runner
        self._settings = {
            "stiff": method == "BDF",
            "relative_tolerance": rtol,
            "absolute_tolerance": rtol * atol_share,
            "maximum_num_steps": MOST_STEPS,
        }

    def advance(self, states: Floats, parameters: dict[str, Floats], t: float, dt: float) -> Floats:
        instance = self._runner.instance
        instance.resetAll()  # it scales the absolute tolerance by the present values
        for name, value in self._settings.items():
            setattr(instance.integrator, name, value)
        ids, set_value = [*map(self._runner.id_of, parameters), *self._runner.state_ids], instance.model.setValue
        result = np.full_like(states, np.nan)
        for cell, row in enumerate(np.column_stack([*parameters.values(), states]).tolist()):
            for name, value in zip(ids, row, strict=True):
                set_value(name, value)
            with suppress(RuntimeError):
                self.timed(instance.oneStep, t, dt, True)
                result[cell] = instance.getSelectedValues()
        return result
